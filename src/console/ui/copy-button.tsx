import { Check, Copy } from "lucide";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { IconButton } from "./icon.tsx";
import { attempt } from "./toasts.tsx";

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }): VNode {
  const [isDone, setDone] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text);
    setDone(true);
    setTimeout(() => setDone(false), 1500);
  }
  return (
    <IconButton
      of={isDone ? Check : Copy}
      label={isDone ? "Copied" : label}
      onClick={() => attempt(copy)}
    />
  );
}
