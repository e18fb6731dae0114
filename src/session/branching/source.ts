import { operation } from "../../platform/operation.ts";
import { type Body, bodyOf } from "../../platform/reply.ts";
import { noMessage, TurnlogError } from "../../protocol/errors.ts";
import { isForStaff } from "../../transcript/customer/messages.ts";
import { filesNamedIn } from "../files/sharing.ts";
import type { SessionView } from "../reads/view.ts";
import type { SessionSlot } from "../session-slot.ts";
import type { Cut } from "../store/checkpoint.ts";
import type { FileRow } from "../store/files.ts";
import type { Journal } from "../store/journal.ts";
import { parsed } from "../store/messages.ts";
import { piecesNamedIn } from "./store-pieces.ts";

// The parent's side of a branch.

const COPY_LENGTH = 1024 * 1024;

/** The messages up to `through`, for as long as the parent has not been rewritten. */
interface BranchRange {
  through: number;
  lastId: string | null;
  /** What was meant for staff is copied up to here, which for a customer is past the cut. */
  staffThrough: number;
  epoch: string;
  rewrites: number;
}

export interface BranchPage {
  /** A JSON array of messages. */
  json: Body;
  /** The files that they name. */
  files: FileRow[];
  /** The `seq`s of the stores' pieces that they name. */
  pieces: number[];
  /** Where the next page starts; null after the last. */
  next: number | null;
}

function positionOf(view: SessionView, id: string): number {
  const position = view.messages.positionOf(id);
  if (position === undefined) throw noMessage(id);
  return position;
}

/** The position before which the copy ends. */
function endOf(view: SessionView, { messageId, beforeMessageId }: Cut): number | undefined {
  if (messageId !== undefined) return positionOf(view, messageId) + 1;
  return beforeMessageId === undefined ? undefined : positionOf(view, beforeMessageId);
}

function rangeOf(view: SessionView, cut: Cut): BranchRange {
  const [last] = view.messages.scan({ order: "desc", after: endOf(view, cut) });
  if (!last && cut.beforeMessageId === undefined) {
    throw new TurnlogError("badParams", "there is no message to branch from");
  }
  const { epoch, rewrites, counters } = view.current;
  const through = last?.position ?? 0;
  const staffThrough = cut.keepsForStaff ? counters.seq : through;
  return { through, lastId: last?.id ?? null, staffThrough, epoch, rewrites };
}

/** Null if the range no longer holds. */
function pageOf(view: Journal, range: BranchRange, after: number): BranchPage | null {
  const { epoch, rewrites } = view.current;
  if (epoch !== range.epoch || rewrites !== range.rewrites) return null;
  const bodies: string[] = [];
  let [length, last] = [0, after];
  let next: number | null = null;
  for (const row of view.messages.scan({ after })) {
    if (row.position > range.staffThrough) break;
    length += row.body.length;
    if (last > after && length > COPY_LENGTH) {
      next = last;
      break;
    }
    if (row.position <= range.through || isForStaff(parsed(row))) bodies.push(row.body);
    last = row.position;
  }
  const json = `[${bodies.join(",")}]`;
  const [files, pieces] = [filesNamedIn(view.files, json), piecesNamedIn(view.log, json)];
  return { json: bodyOf(json), files, pieces, next };
}

export const branchRange = operation(
  "branchRange",
  (slot: SessionSlot, cut: Cut, profile: string) => rangeOf(slot.require({ profile }).journal, cut),
);

export const branchPage = operation(
  "branchPage",
  (slot: SessionSlot, range: BranchRange, after: number) =>
    slot.reading(() => pageOf(slot.require({}).journal, range, after)),
);
