import { operation, perform } from "../../platform/operation.ts";
import { bodyOf } from "../../platform/reply.ts";
import type { StorageEvent } from "../../protocol/events.ts";
import type { LiveSession } from "../live-session.ts";
import type { SessionSlot } from "../session-slot.ts";
import type { Log } from "../store/log.ts";
import { writeStorageEvents } from "../turn/caller-events.ts";

// The stores of version 0.1.0 put an oversized item in `store.piece` events, with the ids `<digest>:0`,
// `<digest>:1` and so on, and its message holds only the digest. A branch takes those events along.

const REFERENCE = /"digest":"([0-9a-f]{32})","pieces":/g;
const PAGE_LENGTH = 1024 * 1024;

/** The `seq`s of the pieces that some JSON names, in order. */
export function piecesNamedIn(log: Log, json: string): number[] {
  const seqs: number[] = [];
  for (const digest of new Set(Array.from(json.matchAll(REFERENCE), (match) => match[1]))) {
    for (let n = 0; ; n++) {
      const [piece] = log.seqsOf([`${digest}:${n}`]);
      if (!piece) break;
      seqs.push(piece.seq);
    }
  }
  return seqs.sort((a, b) => a - b);
}

/** A JSON array of the first of these events. */
function pageOf(log: Log, seqs: number[]): string {
  const events: string[] = [];
  let length = 0;
  for (const { json } of log.at(seqs)) {
    events.push(json);
    length += json.length;
    if (length > PAGE_LENGTH) break;
  }
  return `[${events.join(",")}]`;
}

export const branchPieces = operation("branchPieces", (slot: SessionSlot, seqs: number[]) =>
  slot.reading(() => bodyOf(pageOf(slot.require({}).journal.log, seqs))),
);

/** False if the parent's log was erased on the way. */
export async function copyPieces(
  child: LiveSession,
  parent: ReturnType<LiveSession["peer"]>,
  seqs: number[],
): Promise<boolean> {
  for (let copied = 0; copied < seqs.length; ) {
    const page = await perform(parent, branchPieces, seqs.slice(copied));
    const events: StorageEvent[] = await new Response(page).json();
    if (events.length === 0) return false;
    copied += events.length;
    const pieces = events
      .filter(({ type }) => type === "store.piece")
      .map((event) => ({ ...event, sessionId: child.id }));
    const stored = child.journal.log.seqsOf(pieces.map(({ eventId }) => eventId));
    child.commit((draft) => writeStorageEvents(draft, pieces, new Set(stored.map(({ id }) => id))));
  }
  return true;
}
