import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { useAccess } from "./access.ts";
import { HOME, NEW_SESSION, sessionIdOf, sessionPath, USAGE } from "./paths.ts";
import { SessionPage } from "./session/session-page.tsx";
import { Home } from "./sessions/home.tsx";
import { Sidebar } from "./sessions/sidebar.tsx";
import { Boundary } from "./ui/boundary.tsx";
import { Missing } from "./ui/states.tsx";
import { UsagePage } from "./usage/usage-page.tsx";

function pageAt(path: string): VNode {
  const id = sessionIdOf(path);
  if (id !== undefined) return <SessionPage id={id} />;
  if (path === USAGE) return <UsagePage />;
  if (path === HOME || path === NEW_SESSION) return <Home />;
  return <Missing title="There is no such page" />;
}

/** The session list beside a page. A narrow screen shows one of the two: the list, at home. */
export function Shell(): VNode {
  const { path, route } = useLocation();
  const only = useAccess().credential.session_id;
  useEffect(() => {
    if (only !== null && path === HOME) route(sessionPath(only), true);
  }, [only, path, route]);
  return (
    <div class="shell" data-home={path === HOME}>
      <Sidebar />
      <main id="main" tabIndex={-1}>
        <Boundary key={path}>{pageAt(path)}</Boundary>
      </main>
    </div>
  );
}
