import { ArrowUp, Paperclip, Square, X } from "lucide";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { CallOptions } from "../../client/index.ts";
import { checkFileSize } from "../../protocol/upload-refusals.ts";
import { Icon, IconButton } from "../ui/icon.tsx";
import { Spinner } from "../ui/states.tsx";
import { useSettled } from "../ui/time.ts";
import { attempt } from "../ui/toasts.tsx";
import { cancelSending, type Draft, deliver, type EditDraft } from "./draft.ts";

/** A message that takes longer than this to send says so. */
const SLOW_MS = 1000;

/** On a phone, Enter makes a new line, and focus would raise the keyboard over the transcript. */
const hasKeyboard = (): boolean => !matchMedia("(pointer: coarse)").matches;

interface Props {
  draft: Draft;
  edit: EditDraft;
  onSend(draft: Draft, options: CallOptions, steers: boolean): Promise<unknown>;
  /** Given while a turn is in progress. */
  onStop?: (() => Promise<unknown>) | undefined;
  children?: ComponentChildren;
}

export function Composer({ draft, edit, onSend, onStop, children }: Props): VNode {
  const input = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const { sending, problem } = draft;
  const slow = useSettled(sending, SLOW_MS);
  const isEmpty = draft.text.trim() === "" && draft.files.length === 0;
  const canSteer = onStop !== undefined && draft.files.length === 0;

  // An effect runs after the paint, by when someone who came through the tabs may have tabbed on.
  const cameByTabs = useRef(Boolean(document.activeElement?.closest(".tabs")));
  useEffect(() => {
    if (cameByTabs.current || document.activeElement?.closest("input, .tabs")) return;
    if (hasKeyboard()) input.current?.focus();
  }, []);

  function send(steers: boolean): void {
    if (isEmpty) return;
    if (hasKeyboard()) input.current?.focus();
    void deliver(draft, edit, (options) => onSend(draft, options, steers));
  }

  function attach(chosen: FileList | null | undefined, event: Event): void {
    if (!chosen?.length) return;
    event.preventDefault();
    for (const file of chosen) {
      void attempt(() => {
        checkFileSize(file.size, file.name);
        edit(({ files }) => ({ files: [...files, file] }));
      });
    }
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    send(canSteer && (event.ctrlKey || event.metaKey));
  }

  return (
    <div class="composer">
      {problem && (
        <p class="notice danger" role="alert">
          {problem}
        </p>
      )}
      {sending && sending === slow && (
        <p class="notice warning" role="status">
          <span class="clip spacer">
            Still sending: {sending.text.slice(0, 200) || "your files"}
          </span>
          <button type="button" class="link" onClick={() => cancelSending(edit)}>
            Cancel
          </button>
        </p>
      )}
      {draft.files.length > 0 && (
        <div class="files">
          {draft.files.map((file, index) => (
            <span key={index} class="chip">
              {file instanceof File ? file.name : (file.name ?? file.mime)}
              <IconButton
                of={X}
                label={`Remove ${file.name ?? "file"}`}
                onClick={() =>
                  edit(({ files }) => ({ files: files.filter((other) => other !== file) }))
                }
              />
            </span>
          ))}
        </div>
      )}
      <textarea
        ref={input}
        aria-label="Message"
        dir="auto"
        rows={1}
        placeholder={onStop ? "Steer this turn, or queue the next…" : "Send a message…"}
        value={draft.text}
        onInput={({ currentTarget: { value } }) => edit(() => ({ text: value }))}
        onKeyDown={onKeyDown}
        onPaste={(event) =>
          event.clipboardData?.getData("text") || attach(event.clipboardData?.files, event)
        }
        onDrop={(event) => attach(event.dataTransfer?.files, event)}
      />
      <div class="composer-bar">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event.currentTarget.files, event);
            event.currentTarget.value = "";
          }}
        />
        <IconButton of={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        {children}
        <span class="spacer" />
        {onStop && (
          <>
            <button type="button" class="button" onClick={() => attempt(onStop)}>
              <Icon of={Square} class="solid" /> Stop
            </button>
            <button
              type="button"
              class="button"
              title="Correct the running turn (Ctrl+Enter)"
              disabled={isEmpty || !canSteer}
              onClick={() => send(true)}
            >
              Steer
            </button>
          </>
        )}
        <button type="button" class="button primary" disabled={isEmpty} onClick={() => send(false)}>
          {sending ? <Spinner /> : <Icon of={ArrowUp} />} {onStop ? "Queue" : "Send"}
        </button>
      </div>
    </div>
  );
}
