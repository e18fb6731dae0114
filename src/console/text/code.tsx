import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { json, plural } from "../format.ts";
import { CopyButton } from "../ui/copy-button.tsx";

/** Longer code is left plain: colouring it would hold up the page. */
const HIGHLIGHT_LENGTH = 20_000;
/** A tool can return megabytes, which a browser lays out slowly. */
const SHOWN_LENGTH = 50_000;

let highlighter: typeof import("./highlight.ts") | undefined;

interface Props {
  text: string;
  language?: string | undefined;
  label?: string;
}

export function Code({ text, language, label = language }: Props): VNode {
  const [loaded, setLoaded] = useState(highlighter);
  const [showsAll, setShowsAll] = useState(false);
  const wanted = text.length <= HIGHLIGHT_LENGTH ? language : undefined;
  useEffect(() => {
    if (!wanted || loaded) return;
    // If it cannot be fetched, the code stays readable without colours.
    import("./highlight.ts").then(
      (module) => {
        highlighter = module;
        setLoaded(module);
      },
      () => {},
    );
  }, [wanted, loaded]);
  const shown = showsAll ? text : text.slice(0, SHOWN_LENGTH);
  const content = useMemo(
    () => (wanted && loaded ? loaded.highlight(shown, wanted) : shown),
    [shown, wanted, loaded],
  );
  return (
    <div class="code">
      <div class="code-head">
        <span class="clip">{label}</span>
        <CopyButton text={text} />
      </div>
      <pre tabIndex={0}>
        <code>{content}</code>
      </pre>
      {shown.length < text.length && (
        <button type="button" class="button quiet more" onClick={() => setShowsAll(true)}>
          Show all {plural(text.length, "character")}
        </button>
      )}
    </div>
  );
}

export function Json({ value, label = "JSON" }: { value: unknown; label?: string }): VNode {
  return <Code text={json(value)} language="json" label={label} />;
}
