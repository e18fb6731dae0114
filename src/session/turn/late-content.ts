import type { AdmittedEvent } from "../../protocol/events.ts";
import { toolParts } from "../../transcript/parts.ts";
import { NO_TOKENS } from "../../transcript/usage.ts";
import type { Draft, Lease } from "../draft.ts";
import { currentTurn } from "./current.ts";
import { assistantMessage, hasAllResults, isUnbilled, openStep } from "./steps.ts";
import { openCall } from "./tools.ts";

// An agent may end a model call, and only then record its tool calls or attach a file. Those need a
// step, which is no model call and must not be estimated as one. So the lease gives it a spend of
// nothing, until something shows that a model was called. Events that name their step, as those of
// adapters do, change nothing here.

/** The step holds late content, and a tool call that follows is late too. */
const LATE_CALLS = { cost: 0 };
/** The step holds only files, and a tool call that follows is a model's. */
const LATE_FILES = { cost: 0, tokens: NO_TOKENS };

const MODEL_OUTPUT = /^session\.(text|reasoning|tool\.input)\./;

function setSpend(draft: Draft, stepSpend: Lease["stepSpend"]): void {
  draft.lease &&= { ...draft.lease, stepSpend };
}

/** Whether the agent has ended its last model call, and has given no sign of another. */
function isBetweenCalls(draft: Draft): boolean {
  const { step } = currentTurn(draft);
  return !draft.lease?.awaitedStep && (step?.ended === true || isUnbilled(draft));
}

/** A model that called no tool is not called again, unless by the next worker or with a new message. */
function awaitsLateCalls(draft: Draft): boolean {
  const { step } = currentTurn(draft);
  if (!step || step.followed || !draft.lease?.hasProgress || !isBetweenCalls(draft)) return false;
  if (isUnbilled(draft)) return !draft.lease.stepSpend?.tokens;
  const message = assistantMessage(draft, step.message_id);
  return !message.error && toolParts(message).length === 0;
}

/** Has `write` write the event, and keeps track of whether its step is a model call. */
export function writeMindingLateness(draft: Draft, event: AdmittedEvent, write: () => void): void {
  const { type, payload } = event;
  let late: Lease["stepSpend"];
  let isOutput = false;
  if ("assistantMessageID" in payload && payload.assistantMessageID !== undefined) {
    // The agent knows its steps.
  } else if (type === "session.step.ended") {
    const step = openStep(draft);
    if (step && isUnbilled(draft)) {
      // It ends a further model call. If that wrote nothing, its tool calls are still to come.
      if (hasAllResults(assistantMessage(draft, step.message_id))) late = LATE_CALLS;
      setSpend(draft, undefined);
    }
  } else if (type === "session.tool.called") {
    isOutput = !openCall(draft, payload.id);
    if (isOutput && awaitsLateCalls(draft)) late = LATE_CALLS;
  } else if (type === "session.text.started" || type === "session.text.ended") {
    isOutput = "text" in payload && Boolean(payload.text);
    if (!isOutput && payload.native?.file && isBetweenCalls(draft))
      late = awaitsLateCalls(draft) ? LATE_CALLS : LATE_FILES;
  } else {
    isOutput = MODEL_OUTPUT.test(type);
  }
  write();
  if (late || (isOutput && isUnbilled(draft))) setSpend(draft, late);
}
