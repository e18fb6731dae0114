import type { ComponentChildren, VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { messageOf } from "../../client/failures.ts";

/** Keeps what cannot be drawn from taking the rest of the page with it. */
export function Boundary(props: { children: ComponentChildren; fallback?: VNode }): VNode {
  const [error] = useErrorBoundary();
  if (!error) return <>{props.children}</>;
  return (
    props.fallback ?? (
      <p class="notice danger" role="alert">
        This could not be shown: {messageOf(error)}
      </p>
    )
  );
}
