import { ChevronRight } from "lucide";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "./icon.tsx";

interface Props {
  class?: string;
  summary: ComponentChildren;
  /** Called only while it is open. */
  children: () => ComponentChildren;
}

export function Fold({ class: name = "", summary, children }: Props): VNode {
  const [isOpen, setOpen] = useState(false);
  const fold = useRef<HTMLDetailsElement>(null);
  useLayoutEffect(() => {
    if (isOpen) fold.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen]);
  return (
    <details
      ref={fold}
      class={`fold ${name}`}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        {summary}
        <Icon of={ChevronRight} class="chevron" />
      </summary>
      {isOpen && <div class="fold-body">{children()}</div>}
    </details>
  );
}
