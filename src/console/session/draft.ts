import { useCallback, useState } from "preact/hooks";
import type { FileAttachment } from "../../client/index.ts";
import { mintId } from "../../protocol/ids.ts";

/** A browser stores a few megabytes for a page, and throws past that. */
const KEPT_LENGTH = 200_000;

/** A prompt being written. Its id lasts until it changes, so sending it again cannot double it. */
export interface Draft {
  id: string;
  text: string;
  files: FileAttachment[];
}

export type EditDraft = (change: (draft: Draft) => Partial<Omit<Draft, "id">>) => void;

/** Its text outlasts a reload. */
export function useDraft(name: string): [Draft, EditDraft] {
  const item = `turnlog.draft.${name}`;
  const [draft, setDraft] = useState<Draft>(() => ({
    id: mintId("msg"),
    text: sessionStorage.getItem(item) ?? "",
    files: [],
  }));
  const edit = useCallback<EditDraft>(
    (change) =>
      setDraft((before) => {
        const after = { ...before, ...change(before), id: mintId("msg") };
        if (after.text && after.text.length < KEPT_LENGTH) sessionStorage.setItem(item, after.text);
        else sessionStorage.removeItem(item);
        return after;
      }),
    [item],
  );
  return [draft, edit];
}

/** Puts prompts that were taken back before whatever is being written. */
export function restore(
  edit: EditDraft,
  prompts: { text: string; files?: FileAttachment[] | undefined }[],
): void {
  edit(({ text, files }) => ({
    text: [...prompts.map((prompt) => prompt.text), text].filter(Boolean).join("\n\n"),
    files: [...prompts.flatMap((prompt) => prompt.files ?? []), ...files],
  }));
}

export function attachmentOf(file: File): Promise<FileAttachment> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () =>
      resolve({
        data: String(reader.result).replace(/^[^,]*,?/, ""),
        mime: file.type || "application/octet-stream",
        name: file.name,
        source: { type: "inline" },
      });
    reader.readAsDataURL(file);
  });
}
