import type { ContentInputs } from "../../protocol/content-events.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { PartKind, Step } from "../../protocol/state.ts";
import { proseParts } from "../../transcript/parts.ts";
import type { Draft } from "../draft.ts";
import { assistantMessage, contentStep, endPart, endParts, openStep } from "./steps.ts";

// Text and reasoning parts. An event that names an ordinal keeps its parts open side by side;
// one that names none continues the newest part or ends it and starts another.

type Started = ContentInputs["session.text.started"];

function isOpen(step: Step, kind: PartKind, ordinal: number): boolean {
  return step.open_parts.some((part) => part.kind === kind && part.ordinal === ordinal);
}

function start(
  draft: Draft,
  step: Step,
  kind: PartKind,
  given: Started,
  extra?: JsonObject,
): number {
  const ordinal = proseParts(assistantMessage(draft, step.message_id), kind).length;
  const expected = ordinal - step.first_ordinal[kind];
  if (given.ordinal === undefined) {
    endParts(draft);
  } else if (given.ordinal !== expected) {
    throw new TurnlogError("badParams", `ordinal: expected ${expected} for the next ${kind} part`);
  }
  draft.emit(
    `session.${kind}.started`,
    { ...given, assistantMessageID: step.message_id, ordinal },
    extra,
  );
  return ordinal;
}

/** The part that a delta or an ending is about, started if need be. */
function partOf(draft: Draft, step: Step, kind: PartKind, named: number | undefined): number {
  const message = assistantMessage(draft, step.message_id);
  const count = proseParts(message, kind).length;
  if (named !== undefined) {
    const ordinal = step.first_ordinal[kind] + named;
    return ordinal < count ? ordinal : start(draft, step, kind, { ordinal: named });
  }
  const continues = message.content.at(-1)?.type === kind && isOpen(step, kind, count - 1);
  return continues ? count - 1 : start(draft, step, kind, {});
}

export function startProse(draft: Draft, kind: PartKind, given: Started, extra?: JsonObject): void {
  start(draft, contentStep(draft, given.assistantMessageID), kind, given, extra);
}

export function appendProse(
  draft: Draft,
  kind: PartKind,
  given: ContentInputs["session.text.delta"],
  extra?: JsonObject,
): void {
  if (given.delta === "") return;
  const step = contentStep(draft, given.assistantMessageID);
  const ordinal = partOf(draft, step, kind, given.ordinal);
  draft.emit(
    `session.${kind}.delta`,
    { ...given, assistantMessageID: step.message_id, ordinal },
    extra,
  );
  // Deltas are dropped later, so text added to an ended part needs a new ending.
  if (!isOpen(openStep(draft) ?? step, kind, ordinal))
    endPart(draft, step.message_id, kind, ordinal);
}

/** The part that an ending without an ordinal means, if the open step has it. */
function partToEnd(draft: Draft, kind: PartKind, text: string | undefined): number | undefined {
  const step = openStep(draft);
  if (!step) return undefined;
  const open = step.open_parts.findLast((part) => part.kind === kind);
  if (open) return open.ordinal;
  const message = assistantMessage(draft, step.message_id);
  const parts = proseParts(message, kind);
  const last = parts.at(-1);
  const wasEndedForIt = last !== message.content.at(-1) && text === last?.text;
  return last && (text === undefined || wasEndedForIt) ? parts.length - 1 : undefined;
}

export function endProse(
  draft: Draft,
  kind: PartKind,
  given: ContentInputs["session.text.ended"],
  extra?: JsonObject,
): void {
  const open = openStep(draft);
  const inOpenStep = (given.assistantMessageID ?? open?.message_id) === open?.message_id;
  const implied =
    inOpenStep && given.ordinal === undefined ? partToEnd(draft, kind, given.text) : undefined;
  const step = open && implied !== undefined ? open : contentStep(draft, given.assistantMessageID);
  const ordinal = implied ?? partOf(draft, step, kind, given.ordinal);
  const sent = proseParts(assistantMessage(draft, step.message_id), kind)[ordinal]?.text ?? "";
  const { text = sent, streamed: _serviceOwned, ...payload } = given;
  const added = text.length > sent.length && text.startsWith(sent) && { streamed: sent.length };
  draft.emit(
    `session.${kind}.ended`,
    { ...payload, assistantMessageID: step.message_id, ordinal, text, ...added },
    extra,
  );
}
