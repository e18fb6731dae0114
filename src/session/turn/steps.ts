import type { AdmittedPayloads } from "../../protocol/content-events.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { mintId } from "../../protocol/ids.ts";
import { type JsonObject, present } from "../../protocol/json.ts";
import type { AssistantMessage, ModelRef, StructuredError } from "../../protocol/messages.ts";
import type { PartKind, Step } from "../../protocol/state.ts";
import { isOpenTool, proseOf, proseParts, toolParts } from "../../transcript/parts.ts";
import { NO_TOKENS, tokenCount, totalsOf } from "../../transcript/usage.ts";
import type { Draft } from "../draft.ts";
import { estimateCall } from "./call-estimate.ts";
import { currentStep, currentTurn } from "./current.ts";

// Opens and closes steps, filling in what an agent left out.

export function assistantMessage(draft: Draft, id: string): AssistantMessage {
  const message = draft.find(id)?.message;
  if (message?.type === "assistant") return message;
  throw new TurnlogError("notFound", `there is no assistant message "${id}"`);
}

export function openStep(draft: Draft): Step | undefined {
  const step = draft.turn.current?.step;
  return step && !step.ended ? step : undefined;
}

/** How much reply text the turn has. Each step notes what came before it, so this reads only from the last one on. */
export function replyLength(draft: Draft): number {
  const { step, from_seq } = currentTurn(draft);
  const position =
    step?.text_before === undefined ? undefined : draft.find(step.message_id)?.position;
  const before = position === undefined ? 0 : (step?.text_before ?? 0);
  return draft
    .from(position ?? from_seq)
    .map((message) => (message.type === "assistant" ? proseOf(message, "text").length : 0))
    .reduce((sum, length) => sum + length, before);
}

function defaultModel(draft: Draft): ModelRef {
  const { session } = draft.state;
  const model = currentTurn(draft).model ?? session.selected.model ?? (session.model || "unknown");
  if (typeof model !== "string") return model;
  return {
    id: model,
    providerID: session.provider || (/^([^/]+)\//.exec(model)?.[1] ?? "unknown"),
  };
}

export function endPart(draft: Draft, messageId: string, kind: PartKind, ordinal: number): void {
  const text = proseParts(assistantMessage(draft, messageId), kind)[ordinal]?.text ?? "";
  draft.emit(`session.${kind}.ended`, { assistantMessageID: messageId, ordinal, text });
}

export function endParts(draft: Draft): void {
  const step = openStep(draft);
  if (!step) return;
  for (const { kind, ordinal } of step.open_parts) endPart(draft, step.message_id, kind, ordinal);
}

/** Whether the lease has a spend of nothing that no agent reported: see `late-content.ts`. */
export function isUnbilled(draft: Draft): boolean {
  const spend = draft.lease?.stepSpend;
  const step = draft.turn.current?.step;
  if (!step || spend?.cost !== 0 || tokenCount(totalsOf(spend)) > 0) return false;
  return assistantMessage(draft, step.message_id).time.streamed === undefined;
}

/** Ends the open step, if any; with an `error`, as failed. Its tool calls stay open. */
export function endStep(
  draft: Draft,
  given: AdmittedPayloads["session.step.ended"] & { error?: StructuredError } = {},
  extra?: JsonObject,
): void {
  const step = openStep(draft);
  if (!step) return;
  endParts(draft);
  const message = assistantMessage(draft, step.message_id);
  const { agent = message.agent, model = message.model, error } = given;
  const { stepSpend, isStepCounted } = draft.lease ?? {};
  const isSilent = (given.tokens ?? given.cost) === undefined;
  // Calls that only looked late may be a model's, whose count the agent had no chance to give.
  const isInDoubt = error !== undefined && !stepSpend?.tokens && isUnbilled(draft);
  const { cost, tokens } = (isSilent && !isStepCounted && !isInDoubt && stepSpend) || given;
  if (draft.lease && stepSpend) draft.lease = { ...draft.lease, stepSpend: undefined };
  const gaveCount = (tokens ?? cost) !== undefined || isStepCounted;
  const estimate = gaveCount ? undefined : estimateCall(draft, message, error);
  const payload = {
    ...given,
    ...present({ cost, tokens }),
    assistantMessageID: message.id,
    agent,
    model,
    estimate,
  };
  if (error) {
    draft.emit("session.step.failed", { ...payload, error }, extra);
  } else {
    const finish = toolParts(message).length > 0 ? "tool-calls" : "stop";
    draft.emit("session.step.ended", { finish, cost: 0, tokens: NO_TOKENS, ...payload }, extra);
  }
}

/**
 * Notes a model call on the lease, so that it is counted if the lease ends before its step starts.
 * Starting the step at once would leave an empty message whenever no output follows.
 */
export function awaitStep(draft: Draft, given: AdmittedPayloads["session.step.awaited"]): void {
  const { assistantMessageID: id, model = defaultModel(draft) } = given;
  draft.lease &&= { ...draft.lease, awaitedStep: id === undefined ? undefined : { id, model } };
}

/** Starts a step. Naming the turn's latest step again is a retry, which keeps its content. */
export function startStep(
  draft: Draft,
  given: AdmittedPayloads["session.step.started"],
  extra?: JsonObject,
): Step {
  const { step, agent: turnAgent } = currentTurn(draft);
  const { firstOrdinal: _ordinals, textBefore: _text, ...payload } = given;
  const { assistantMessageID = mintId("msg"), started = draft.now } = given;
  const { agent = turnAgent, model = defaultModel(draft) } = given;
  const filled = { ...payload, assistantMessageID, agent, model, started };
  if (step?.message_id === assistantMessageID) {
    endParts(draft);
    const message = assistantMessage(draft, assistantMessageID);
    const kept = (kind: PartKind): number => proseParts(message, kind).length;
    const firstOrdinal = { text: kept("text"), reasoning: kept("reasoning") };
    draft.emit(
      "session.step.started",
      { ...filled, firstOrdinal, textBefore: step.text_before },
      extra,
    );
  } else {
    endStep(draft);
    draft.emit(
      "session.step.started",
      { ...filled, textBefore: step ? replyLength(draft) : undefined },
      extra,
    );
    draft.lease &&= {
      ...draft.lease,
      stepLength: 0,
      stepExtraBytes: undefined,
      isStepCounted: false,
      stepSpend: undefined,
      awaitedStep: undefined,
    };
  }
  return currentStep(draft);
}

/** The step that an event is about, started if need be. */
export function namedStep(draft: Draft, named: string | undefined): Step {
  const step = openStep(draft);
  if (step && (named ?? step.message_id) === step.message_id) return step;
  if (named !== undefined && draft.find(named)) {
    throw new TurnlogError("badParams", `assistantMessageID: the step "${named}" has ended`);
  }
  return startStep(draft, { assistantMessageID: named });
}

/** The model has been given this step's tool results, so what it says next is another call. */
export function hasAllResults(message: AssistantMessage): boolean {
  const calls = toolParts(message).filter(({ executed }) => !executed);
  return calls.length > 0 && !calls.some(isOpenTool);
}

/** The step that new content belongs to. */
export function contentStep(draft: Draft, named: string | undefined): Step {
  const step = namedStep(draft, named);
  const isOver =
    named === undefined &&
    (step.followed || hasAllResults(assistantMessage(draft, step.message_id)));
  return isOver ? startStep(draft, {}) : step;
}
