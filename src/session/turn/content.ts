import { jsonPieces } from "../../platform/long-json.ts";
import type { ContentInputs } from "../../protocol/content-events.ts";
import { badParam, overLimit, TurnlogError } from "../../protocol/errors.ts";
import { isDelta, JOINABLE_TYPES } from "../../protocol/event-kinds.ts";
import { type AdmittedEvent, isContentEvent, type TurnEvent } from "../../protocol/events.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { proseKind } from "../../transcript/fold-assistant.ts";
import { isOpenTool } from "../../transcript/parts.ts";
import type { Draft } from "../draft.ts";
import { checkUnicodeLength, sizeOf } from "../store/message-size.ts";
import { respellEvent } from "../transfer/respell.ts";
import { extraFields, writeCustom } from "./caller-events.ts";
import { writeCompactionEvent } from "./compaction.ts";
import { checkWaiting, currentTurn } from "./current.ts";
import { writeMindingLateness } from "./late-content.ts";
import { appendProse, endProse, startProse } from "./prose.ts";
import {
  assistantMessage,
  awaitStep,
  endParts,
  endStep,
  namedStep,
  openStep,
  startStep,
} from "./steps.ts";
import { writeToolEvent } from "./tools.ts";

// Turns what an agent sends into the whole events that the log holds.

export function updateContent(
  draft: Draft,
  payload: ContentInputs["session.message.content.updated"],
  extra?: JsonObject,
): void {
  assistantMessage(draft, payload.messageID);
  if (openStep(draft)?.message_id === payload.messageID) endParts(draft);
  if (draft.turn.current && payload.content.filter(isOpenTool).length > LIMITS.openToolCalls)
    throw overLimit("openToolCalls", LIMITS.openToolCalls, "the number of open tool calls");
  draft.emit("session.message.content.updated", payload, extra);
}

function write(draft: Draft, event: AdmittedEvent, extra: JsonObject | undefined): void {
  switch (event.type) {
    case "session.text.delta":
    case "session.reasoning.delta":
      appendProse(draft, proseKind(event.type), event.payload, extra);
      break;
    case "session.text.started":
    case "session.reasoning.started":
      startProse(draft, proseKind(event.type), event.payload, extra);
      break;
    case "session.text.ended":
    case "session.reasoning.ended":
      endProse(draft, proseKind(event.type), event.payload, extra);
      break;
    case "session.step.awaited":
      awaitStep(draft, event.payload);
      break;
    case "session.step.started":
      startStep(draft, event.payload, extra);
      break;
    case "session.step.streamed": {
      const assistantMessageID = namedStep(draft, event.payload.assistantMessageID).message_id;
      const { cost, tokens } = event.payload;
      draft.emit(event.type, { ...event.payload, assistantMessageID }, extra);
      draft.lease &&= { ...draft.lease, stepSpend: { cost, tokens } };
      break;
    }
    case "session.step.first-token": {
      const assistantMessageID = namedStep(draft, event.payload.assistantMessageID).message_id;
      draft.emit(event.type, { ...event.payload, assistantMessageID }, extra);
      break;
    }
    case "session.step.ended":
    case "session.step.failed": {
      namedStep(draft, event.payload.assistantMessageID);
      const error = event.type === "session.step.failed" ? event.payload.error : undefined;
      endStep(draft, { ...event.payload, error }, extra);
      break;
    }
    case "session.retry.scheduled": {
      const latest = currentTurn(draft).step?.message_id;
      const { assistantMessageID: named = latest } = event.payload;
      const assistantMessageID =
        named !== undefined && named === latest ? named : namedStep(draft, named).message_id;
      draft.emit(event.type, { ...event.payload, assistantMessageID }, extra);
      break;
    }
    case "session.tool.input.started":
    case "session.tool.input.delta":
    case "session.tool.input.ended":
    case "session.tool.called":
    case "session.tool.progress":
    case "session.tool.durable":
    case "session.tool.success":
    case "session.tool.failed":
      writeToolEvent(draft, event, extra);
      break;
    case "session.compaction.started":
    case "session.compaction.delta":
    case "session.compaction.ended":
    case "session.compaction.failed":
      writeCompactionEvent(draft, event, extra);
      break;
    case "session.message.content.updated":
      updateContent(draft, event.payload, extra);
      break;
    case "session.todo.updated":
      draft.emit(event.type, { ...event.payload, revision: draft.turn.todo_revision + 1 }, extra);
      checkWaiting(draft);
      break;
    case "session.request.updated": {
      const request = draft.turn.requests.find(({ id }) => id === event.payload.id);
      draft.emit(event.type, event.payload, extra);
      // One that has closed may have been for staff too.
      if (!request || request.approver) draft.withholdLast();
      checkWaiting(draft);
      break;
    }
    case "session.usage.recorded":
      // Only the service corrects the ledger, or the count of a message.
      draft.emit(
        event.type,
        { ...event.payload, correction: undefined, extended: undefined },
        extra,
      );
      if (draft.lease && openStep(draft) && event.payload.source === undefined) {
        draft.lease = { ...draft.lease, isStepCounted: true };
      }
      break;
    default:
      draft.emit(event.type, event.payload, extra);
  }
}

function countTowardsStep(draft: Draft, { type, payload }: AdmittedEvent): void {
  if (!draft.lease || !/^session\.(text|reasoning|tool)\.(?!progress)/.test(type)) return;
  const { stepLength, stepExtraBytes = 0 } = draft.lease;
  const before = { bytes: stepLength, characters: stepLength - stepExtraBytes };
  const size = sizeOf(jsonPieces(isDelta(type) ? payload.delta : payload), before);
  const { bytes, characters } = size;
  draft.lease = {
    ...draft.lease,
    stepLength: bytes,
    stepExtraBytes: bytes - characters || undefined,
  };
  if (bytes > LIMITS.stepLength)
    throw overLimit("stepLength", LIMITS.stepLength, "the content of one step");
  checkUnicodeLength(size, "the content of one step");
}

const PROGRESS =
  /^session\.(text\.(delta|ended)|tool\.(success|failed)|step\.ended|compaction\.ended)$/;

function noteProgress(draft: Draft, { type }: AdmittedEvent): void {
  const { lease } = draft;
  if (lease && !lease.hasProgress && PROGRESS.test(type))
    draft.lease = { ...lease, hasProgress: true };
}

const DELTA_KEYS: ReadonlySet<string> = new Set([
  "delta",
  "assistantMessageID",
  "ordinal",
  "id",
  "sessionID",
]);

/** A delta that holds nothing but its text and its address. */
function isPlainDelta(event: TurnEvent): boolean {
  return (
    JOINABLE_TYPES.has(event.type) &&
    Object.keys(event).length === 2 &&
    Object.keys(event.payload).every((key) => DELTA_KEYS.has(key))
  );
}

function continues(a: TurnEvent, b: TurnEvent | undefined): b is TurnEvent {
  return (
    a.type === b?.type &&
    a.payload.assistantMessageID === b.payload.assistantMessageID &&
    a.payload.ordinal === b.payload.ordinal &&
    a.payload.id === b.payload.id &&
    isPlainDelta(b)
  );
}

/** Neighbouring deltas of one part become one event. Each comes with its index in `events`. */
function* joined(events: TurnEvent[], first: number): Iterable<[TurnEvent, number]> {
  let next = first;
  for (const [index, event] of events.entries()) {
    if (index < next) continue;
    next = index + 1;
    if (!isPlainDelta(event)) {
      yield [respellEvent(event), index];
      continue;
    }
    let delta = String(event.payload.delta);
    for (; continues(event, events[next]); next++) delta += events[next]?.payload.delta;
    yield [{ type: event.type, payload: { ...event.payload, delta } }, index];
  }
}

/** Writes `events` from index `first` on. An error names the event at fault. */
export function writeEvents(draft: Draft, events: TurnEvent[], first: number): void {
  for (const [event, index] of joined(events, first)) {
    try {
      if (isContentEvent(event)) {
        if (event.hidden) throw badParam("hidden", "expected only on an event of your own type");
        writeMindingLateness(draft, event, () => write(draft, event, extraFields(event)));
        countTowardsStep(draft, event);
        noteProgress(draft, event);
      } else {
        writeCustom(draft, event);
      }
    } catch (error) {
      if (!(error instanceof TurnlogError)) throw error;
      throw new TurnlogError(error.kind, `events[${index}]: ${error.message}`, {
        ...error.data,
        index,
      });
    }
  }
}
