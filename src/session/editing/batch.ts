import { jsonPieces } from "../../platform/long-json.ts";
import type { Principal } from "../../protocol/access.ts";
import { noSession, overLimit, TurnlogError } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { BatchChange } from "../../protocol/methods/batch.ts";
import type { CoreParams, CoreResult } from "../../protocol/methods/core.ts";
import { fitTitle } from "../../transcript/title.ts";
import { newInfo } from "../creation/new-session.ts";
import { checkNotSquatted } from "../creation/repeat.ts";
import type { Draft } from "../draft.ts";
import { once } from "../idempotency.ts";
import type { SessionSlot } from "../session-slot.ts";
import { checkUnicodeLength, sizeOf } from "../store/message-size.ts";
import { seqOfEventId, writeStorageEvents } from "../turn/caller-events.ts";
import { updateContent } from "../turn/content.ts";
import { requireWriter } from "../turn/lease.ts";
import { extend, settle } from "./amendments.ts";
import { appendMessage } from "./append.ts";
import { rewind } from "./rewind.ts";

type Batch = CoreParams<"message.batch">;

/** How often the transcript has been cleared. Operations are remembered within one such span. */
function clearings(draft: Draft): number {
  let count = 0;
  while (draft.recall(`cleared:${count}`)) count += 1;
  return count;
}

function apply(draft: Draft, change: BatchChange, lease: Batch["lease"]): unknown {
  switch (change.op) {
    case "append":
      return appendMessage(draft, { message: change.message, lease });
    case "extend":
      return extend(draft, change);
    case "settle":
      return settle(draft, change);
    case "update":
      return updateContent(draft, { messageID: change.message_id, content: change.content });
    case "rewind":
      return rewind(draft, change.message_id);
    case "clear": {
      const [firstId] = draft.from(1).map(({ id }) => id);
      draft.receipts.set(`cleared:${clearings(draft)}`, true);
      return firstId && rewind(draft, firstId);
    }
    case "event": {
      const { event_id: eventId, type, payload } = change;
      const extra = present({ hidden: change.hidden });
      if (eventId === undefined) return draft.mint(type, payload, extra);
      const event = { sessionId: draft.sessionId, eventId, timestamp: draft.now, type, payload };
      return writeStorageEvents(draft, [{ ...event, ...extra }], new Set());
    }
    case "set": {
      const changes = present({ title: fitTitle(change.title), metadata: change.metadata });
      return Object.keys(changes).length > 0 && draft.emit("session.updated", { changes });
    }
  }
}

function checkEventIds(draft: Draft, ids: string[], stored: Set<string>): void {
  const seen = new Set(stored);
  const taken = ids.filter(
    (id) => seen.size === seen.add(id).size || seqOfEventId(draft.base.epoch, id) !== undefined,
  );
  if (taken.length > 0) {
    throw new TurnlogError("conflict", `the event id "${taken[0]}" is taken`, { taken });
  }
}

/** Only a message that grows over several requests can pass the limit. */
function checkGrowth(draft: Draft): void {
  for (const { position, message } of draft.changes.values()) {
    if (position > draft.base.seq) continue;
    const size = sizeOf(jsonPieces(message));
    const what = `the message "${message.id}"`;
    if (size.characters > LIMITS.stepLength) throw overLimit("stepLength", LIMITS.stepLength, what);
    checkUnicodeLength(size, what);
  }
}

const eventIds = ({ changes }: Batch): string[] =>
  changes.flatMap((change) => (change.op === "event" && change.event_id) || []);

function run(draft: Draft, batch: Batch, storedIds: Set<string>): CoreResult<"message.batch"> {
  return once(draft, "batch", batch, () => {
    const { changes, operation, expected_seq, expected_epoch, lease } = batch;
    const { seq, epoch } = draft.base;
    const receipt = operation && `operation:${clearings(draft)}:${operation.id}`;
    const digest = receipt ? draft.recall<string>(receipt) : undefined;
    if (digest !== undefined) {
      if (digest === operation?.digest) return { seq, epoch, repeated: true };
      throw new TurnlogError("conflict", "operation: this id was used for other changes");
    }
    if ((expected_seq ?? seq) !== seq || (expected_epoch ?? epoch) !== epoch) {
      throw new TurnlogError("conflict", "the session has changed since it was read", { seq });
    }
    checkEventIds(draft, eventIds(batch), storedIds);
    requireWriter(draft, lease);
    for (const change of changes) apply(draft, change, lease);
    checkGrowth(draft);
    if (receipt && changes.length > 0) draft.receipts.set(receipt, operation.digest);
    return { seq: draft.seq, epoch, repeated: false };
  });
}

export async function applyBatch(
  slot: SessionSlot,
  batch: Batch,
  principal: Principal,
): Promise<CoreResult<"message.batch">> {
  const session = slot.visible(principal);
  if (session) {
    if (batch.create) checkNotSquatted(session, principal);
    const stored = new Set(session.journal.log.seqsOf(eventIds(batch)).map(({ id }) => id));
    return session.write(principal, (draft) => run(draft, batch, stored));
  }
  const { session_id, create } = batch;
  if (!create) throw noSession(session_id);
  const info = newInfo(session_id, principal, {
    ...create,
    title: fitTitle(create.title),
    kind: create.parent_session_id == null ? null : "subagent",
  });

  let result!: CoreResult<"message.batch">;
  const created = slot.createForWrite(principal, info, (draft) => {
    result = run(draft, batch, new Set());
  });
  await created.awaitVisible();
  return result;
}
