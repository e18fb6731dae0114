import { ChartColumn, LogOut, SquarePen, Upload } from "lucide";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { useAccess } from "../access.ts";
import { HOME, NEW_SESSION, USAGE } from "../paths.ts";
import { signOut } from "../secret.ts";
import { Icon, IconButton, Logo } from "../ui/icon.tsx";
import { ThemeButton } from "../ui/theme.tsx";
import { Browser } from "./browser.tsx";
import { ImportDialog } from "./import-dialog.tsx";

export function Sidebar(): VNode {
  const { may, credential } = useAccess();
  const { path } = useLocation();
  const [isImporting, setImporting] = useState(false);
  return (
    <aside class="sidebar" aria-label="Sidebar">
      <a class="skip button" href="#main">
        Skip to the page
      </a>
      <div class="sidebar-line">
        <a class="brand" href={HOME}>
          <Logo /> Turnlog
        </a>
        {!may.chat && <span class="status">Read only</span>}
        <span class="spacer" />
        {(may.create || may.import) && (
          <IconButton of={Upload} label="Import a session" onClick={() => setImporting(true)} />
        )}
        {may.create && (
          <a class="icon-button" href={NEW_SESSION} aria-label="New session" title="New session">
            <Icon of={SquarePen} />
          </a>
        )}
      </div>
      <Browser />
      <div class="sidebar-line sidebar-foot">
        <a class="button quiet" href={USAGE} aria-current={path === USAGE ? "page" : undefined}>
          <Icon of={ChartColumn} /> Usage
        </a>
        <span class="tenant clip" title="Tenant">
          {credential.tenant !== "default" && credential.tenant}
        </span>
        <ThemeButton />
        <IconButton of={LogOut} label="Sign out" onClick={signOut} />
      </div>
      {isImporting && <ImportDialog onClose={() => setImporting(false)} />}
    </aside>
  );
}
