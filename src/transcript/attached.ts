import { isObject } from "../protocol/json.ts";
import type { Part } from "../protocol/messages.ts";

/** What a reply holds besides words and calls. */
export type Attached =
  | { kind: "file"; uri: string; mime: string }
  | { kind: "source"; title: string; url: string | undefined };

const textOf = (value: unknown): string | undefined =>
  typeof value === "string" && value !== "" ? value : undefined;

/**
 * A file that a model made, or a source that it cited. opencode's format has no part for either, so
 * the AI SDK adapter keeps each in the `native` of an empty text part.
 */
export function attachedTo(part: Part): Attached | undefined {
  const kept = part.type === "text" ? part.native?.aiSdk : undefined;
  if (!isObject(kept) || !isObject(kept.extra)) return undefined;
  const { type, mediaType, title, filename } = kept.extra;
  const url = textOf(kept.extra.url);
  if ((type === "file" || type === "reasoning-file") && url) {
    return { kind: "file", uri: url, mime: textOf(mediaType) ?? "application/octet-stream" };
  }
  if (type !== "source-url" && type !== "source-document") return undefined;
  return { kind: "source", title: textOf(title) ?? textOf(filename) ?? url ?? "Untitled", url };
}
