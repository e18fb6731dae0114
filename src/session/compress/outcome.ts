import { present } from "../../protocol/json.ts";
import type { CompressOutcome } from "../../protocol/methods/summaries.ts";
import { type Entry, sum } from "./plan.ts";

// How `session.compress` reports what it did.

export interface Size {
  rows: number;
  tokens: number;
}

export const sizeOf = (entries: Entry[]): Size => ({
  rows: sum(entries, "rows"),
  tokens: sum(entries, "tokens"),
});

function outcome(
  status: CompressOutcome["status"],
  headline: string,
  [before, after]: [Size, Size],
  flags: Partial<CompressOutcome["summary"]>,
): CompressOutcome {
  return {
    status,
    compressed: before !== after,
    lock_held: false,
    message: flags.note ? `${headline}: ${flags.note}` : headline,
    removed: before.rows - after.rows,
    before_messages: before.rows,
    after_messages: after.rows,
    before_tokens: before.tokens,
    after_tokens: after.tokens,
    summary: {
      noop: false,
      aborted: status === "aborted",
      refused_would_grow: false,
      fallback_used: false,
      headline,
      token_line: `About ${before.tokens} → ${after.tokens} tokens`,
      ...flags,
    },
  };
}

export const nothingToDo = (size: Size): CompressOutcome =>
  outcome("compressed", "Nothing to compress", [size, size], { noop: true });

export const planned = (size: Size): CompressOutcome =>
  outcome("planned", "A dry run: nothing changed", [size, size], {});

export const aborted = (size: Size, note: string, refused_would_grow = false): CompressOutcome =>
  outcome("aborted", "Not compressed", [size, size], { note, refused_would_grow });

/** `fallback` says why excerpts stand in for a summary, if they do. */
export function compressed(before: Size, after: Size, fallback?: string): CompressOutcome {
  const headline = `Compressed ${before.rows} messages to ${after.rows}`;
  const flags = { fallback_used: fallback !== undefined, ...present({ note: fallback }) };
  return outcome("compressed", headline, [before, after], flags);
}
