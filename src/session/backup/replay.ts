import { z } from "zod";
import { isLongerThan } from "../../platform/long-json.ts";
import type { SessionHeader } from "../../protocol/backup-records.ts";
import { sessionRecord } from "../../protocol/backup-records.ts";
import { badParam, overLimit, TurnlogError } from "../../protocol/errors.ts";
import { interpreted } from "../../protocol/event-kinds.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { count, id, jsonObject } from "../../protocol/fields.ts";
import { judged, parseLine } from "../../protocol/json-lines.ts";
import { lifecycleEvents } from "../../protocol/lifecycle-events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { loggedEvents } from "../../protocol/logged-events.ts";
import { fillLogged } from "../../protocol/token-defaults.ts";
import type { Draft } from "../draft.ts";
import type { Journal } from "../store/journal.ts";
import { subagentKey } from "../turn/busy-subagents.ts";
import { seqOfEventId } from "../turn/caller-events.ts";

// Folds a backup's records into a session. Anyone may have written them, so each is judged first.

const LOGGED = new Map<string, z.ZodType>(Object.entries(loggedEvents));
const CALLERS = new Map<string, z.ZodType>(Object.entries(lifecycleEvents));

const firstResult = z.looseObject({ message_id: id });
/** What a lasting receipt holds, by the start of its key. */
const USED = new Map<string, z.ZodType>([
  ["removed", count],
  ["prompt", jsonObject],
  ["start-prompt", firstResult],
  ["cancelled", z.literal(true)],
  ["cleared", z.literal(true)],
  ["child", jsonObject],
  ["operation", z.string()],
  ["subagent", count],
  ["subagents", z.object({ busy: z.array(id), stopping: z.array(id) })],
  ["delegation", z.union([id, count])],
]);

/** Runs the turn's own code on a log from outside, which may be in an order that it never expects. */
export function unlessImpossible(what: string, run: () => void): void {
  try {
    run();
  } catch (error) {
    const cause = error instanceof TurnlogError ? `: ${error.message}` : "";
    throw new TurnlogError("badParams", `${what}${cause}`);
  }
}

function takeEvent(draft: Draft, header: SessionHeader, event: SessionEvent): void {
  const { seq, type, eventId, sessionId, payload } = event;
  if (seq <= draft.seq || seq > header.seq) {
    throw badParam("event.seq", `expected more than ${draft.seq}, and at most ${header.seq}`);
  }
  if (sessionId !== draft.sessionId) throw badParam("event.sessionId", "it names another session");
  const spelled = seqOfEventId(header.epoch, eventId);
  if (spelled === undefined) draft.ownIds.push([eventId, seq]);
  else if (spelled !== seq) throw badParam("event.eventId", "it belongs to another `seq`");
  const known = interpreted(event);
  const schema = (known ? LOGGED : CALLERS).get(type);
  if (schema) judged(schema, payload, "event.payload");
  if (known) {
    judged(jsonObject.optional(), event.metadata, "event.metadata");
    fillLogged(known);
  }
  unlessImpossible("this event cannot follow those before it", () => draft.apply(event));
  // The header has the settings, and no event may move the session to another owner.
  const { session, turn } = draft.state;
  if (type === "session.updated") {
    draft.state = { turn, session: { ...header.session, selected: session.selected } };
  }
}

export function takeRecord(draft: Draft, header: SessionHeader, line: string): void {
  const record = judged(sessionRecord, parseLine(line));
  if (record.kind === "event") {
    takeEvent(draft, header, record.event);
    return;
  }
  const schema = USED.get(record.key.slice(0, record.key.indexOf(":")));
  if (!schema) throw badParam("key", "expected a kind of id that a session keeps");
  const value = judged(schema, record.value, "value");
  // A restored subagent numbers its reports afresh.
  draft.receipts.set(record.key, record.key.startsWith(subagentKey("")) ? 0 : value);
}

/** Refuses what no live session could have come to hold. Call on a page before it is committed. */
export function checkPage({ messages }: Journal, draft: Draft): void {
  for (const [id, { position, message }] of draft.changes) {
    const stored = messages.positionOf(id);
    if (stored !== undefined && stored !== position && stored < draft.removedFrom) {
      throw new TurnlogError("badParams", `the message id "${id}" appears twice`);
    }
    if (stored === position && isLongerThan(message, LIMITS.lineLength)) {
      throw overLimit("lineLength", LIMITS.lineLength, `the message "${id}"`);
    }
  }
  // Timeouts add a little to what waits, and nothing checks that.
  const max = 2 * LIMITS.waitingLength;
  if (JSON.stringify({ ...draft.turn, last: null }).length > max) {
    throw overLimit("waitingLength", max, "the text of waiting prompts, requests and todos");
  }
}
