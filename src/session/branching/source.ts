import { type Body, bodyOf } from "../../platform/reply.ts";
import { noMessage, TurnlogError } from "../../protocol/errors.ts";
import { spokenText } from "../../transcript/parts.ts";
import type { Cut } from "../store/checkpoint.ts";
import type { Journal } from "../store/journal.ts";
import { parsed } from "../store/messages.ts";

// The parent's side of a branch.

const COPY_LENGTH = 1024 * 1024;

/** The messages up to `through`, for as long as the parent has not been rewritten. */
export interface BranchRange {
  through: number;
  lastId: string;
  epoch: string;
  rewrites: number;
}

export interface BranchPage {
  /** A JSON array of messages. */
  json: Body;
  /** Where the next page starts; null after the last. */
  next: number | null;
}

function positionOf(journal: Journal, id: string): number {
  const position = journal.messages.positionOf(id);
  if (position === undefined) throw noMessage(id);
  return position;
}

/** The position before which the copy ends. */
function endOf(journal: Journal, { messageId, beforeMessageId, count }: Cut): number | undefined {
  if (messageId !== undefined) return positionOf(journal, messageId) + 1;
  if (beforeMessageId !== undefined) return positionOf(journal, beforeMessageId);
  if (count === undefined) return undefined;
  let left = count;
  for (const row of journal.messages.scan()) {
    if (spokenText(parsed(row)).trim() && --left === 0) return row.position + 1;
  }
  return undefined;
}

export function branchRange(journal: Journal, cut: Cut): BranchRange {
  const [last] = journal.messages.scan({ order: "desc", after: endOf(journal, cut) });
  if (!last) throw new TurnlogError("nothingToBranch", "there is no message to branch from");
  const { epoch, rewrites } = journal.now;
  return { through: last.position, lastId: last.id, epoch, rewrites };
}

/** Null if the range no longer holds. */
export function branchPage(journal: Journal, range: BranchRange, after: number): BranchPage | null {
  const { epoch, rewrites } = journal.now;
  if (epoch !== range.epoch || rewrites !== range.rewrites) return null;
  const bodies: string[] = [];
  let [length, last] = [0, after];
  for (const { position, body } of journal.messages.scan({ after })) {
    length += body.length;
    if (position > range.through || (bodies.length > 0 && length > COPY_LENGTH)) break;
    bodies.push(body);
    last = position;
  }
  return { json: bodyOf(`[${bodies.join(",")}]`), next: last < range.through ? last : null };
}
