import type { Payload } from "../../protocol/events.ts";
import { present } from "../../protocol/json.ts";
import type { StructuredError } from "../../protocol/messages.ts";
import type { CoreResult } from "../../protocol/methods/core.ts";
import type { Draft } from "../draft.ts";
import { stopAwaited, stopSubagents } from "./busy-subagents.ts";
import { failCompaction } from "./compaction.ts";
import { currentTurn, turnKeys } from "./current.ts";
import { type LeaseEnd, lastHeardAt, release } from "./lease.ts";
import { cancelQueued, requeueCorrections, startQueued } from "./prompts.ts";
import { withdrawAll } from "./requests.ts";
import { endParts, endStep } from "./steps.ts";
import { failCalls, openCall } from "./tools.ts";
import { countAwaitedStep } from "./totals.ts";

// Every way in which an agent stops working on a turn. Each leaves a transcript that a model accepts.

/** A turn fails once this many leases in a row have run out with no progress. */
const MAX_STALLS = 3;
/** Or this many in all: it may be what kills its agents, each time a little later. */
const MAX_ATTEMPTS = 25;

const aborted = (message: string): StructuredError => ({ type: "aborted", message });
const EXPIRED: StructuredError = {
  type: "lease.expired",
  message: "The agent stopped responding.",
};

/** Keeps partial text, and gives an error to each open tool call that `keeps` does not spare. */
function closeWork(
  draft: Draft,
  stepError: StructuredError | undefined,
  toolError: StructuredError,
  keeps: (toolCallId: string) => boolean = () => false,
): void {
  endParts(draft);
  failCalls(draft, toolError, keeps);
  endStep(draft, { error: stepError });
  failCompaction(draft, stepError ?? aborted("The agent did not finish it."));
}

interface Ending {
  outcome: Payload<"turn.completed">["outcome"];
  prompt: Payload<"user_message.completed">["outcome"];
  lease: LeaseEnd;
  error?: StructuredError;
  silentSince?: number | undefined;
}

function finish(draft: Draft, { outcome, prompt, lease, error, silentSince }: Ending): void {
  const stepError = outcome === "interrupted" ? aborted("Step interrupted") : error;
  const toolError =
    outcome === "interrupted"
      ? "Tool execution interrupted"
      : "The turn ended before the tool call had a result.";
  stopAwaited(draft);
  withdrawAll(draft, "interrupted");
  closeWork(draft, stepError, aborted(toolError));
  if (lease !== "completed") countAwaitedStep(draft);
  requeueCorrections(draft);
  const { message_id: messageId, agent: agentId } = currentTurn(draft);
  const about = { ...turnKeys(draft), ...present({ error: error?.message }) };
  draft.emit("user_message.completed", { ...about, messageId, agentId, outcome: prompt });
  const success = outcome === "succeeded";
  draft.emit("turn.completed", {
    ...about,
    success,
    outcome,
    ...present({ cause: error, silentSince }),
  });
  release(draft, lease);
  draft.secrets = {};
}

/** Ends the turn as its agent asks, starts the next if one is queued, and gives the ending's `seq`. */
export function complete(draft: Draft, error: StructuredError | undefined): number {
  const ending: Pick<Ending, "outcome" | "prompt"> = error
    ? { outcome: "failed", prompt: "error" }
    : { outcome: "succeeded", prompt: "completed" };
  finish(draft, { ...ending, lease: "completed", error });
  const { seq } = draft;
  startQueued(draft);
  return seq;
}

/** A customer stops the turn, and leaves the backend's hidden prompts to run after it. */
export function interrupt(draft: Draft): CoreResult<"session.interrupt">["cancelled"] {
  stopSubagents(draft);
  if (!draft.turn.current) return [];
  requeueCorrections(draft);
  const queue = draft.turn.queue.filter(({ hidden }) => !(hidden && draft.isByCustomer));
  for (const prompt of queue) cancelQueued(draft, prompt);
  finish(draft, { outcome: "interrupted", prompt: "cancelled", lease: "interrupted" });
  startQueued(draft);
  return queue.map(({ message_id, text }) => ({ message_id, text }));
}

/** Makes way for a turn that an agent starts itself. The queue waits behind that one. */
export function supersede(draft: Draft): void {
  finish(draft, { outcome: "interrupted", prompt: "superseded", lease: "superseded" });
}

export function abandon(draft: Draft, silentSince?: number): void {
  finish(draft, {
    outcome: "failed",
    prompt: "error",
    lease: "expired",
    error: EXPIRED,
    silentSince,
  });
  startQueued(draft);
}

/** The service fails the turn. To its agent, that is an interrupt. */
export function cutOff(draft: Draft, error: StructuredError): void {
  finish(draft, { outcome: "failed", prompt: "error", lease: "interrupted", error });
  startQueued(draft);
}

export function suspend(draft: Draft): void {
  const { answers, delegations = [], turn_id } = currentTurn(draft);
  const asked = [...draft.turn.requests, ...answers, ...delegations].map(
    ({ tool_call_id }) => tool_call_id,
  );
  const error = aborted("The turn was suspended before the tool call had a result.");
  // A provider's own call may wait for the others, and then gets its result in the next model call.
  const waits = (id: string): boolean =>
    asked.includes(id) || openCall(draft, id)?.part.executed === true;
  closeWork(draft, undefined, error, waits);
  countAwaitedStep(draft);
  draft.emit("session.turn.suspended", { turnID: turn_id });
  release(draft, "suspended");
}

/** Takes the turn from an agent that has gone. */
export function expire(draft: Draft, isBlameless = false): void {
  const { answers, attempt, stalls = 0, delegations = [], turn_id } = currentTurn(draft);
  const progressed = isBlameless || draft.lease?.hasProgress;
  const silentSince = lastHeardAt(draft);
  withdrawAll(draft, "shutdown");
  // A call whose answer the agent never took in has not run, so the next agent may run it.
  // One that waits for a subagent has got no further than that.
  const unseen = [...answers.filter(({ acknowledged }) => !acknowledged), ...delegations].map(
    ({ tool_call_id }) => tool_call_id,
  );
  const error = {
    ...EXPIRED,
    message: "The agent stopped during this tool call; it may or may not have run.",
  };
  closeWork(draft, EXPIRED, error, (id) => unseen.includes(id));
  countAwaitedStep(draft);
  if ((attempt >= MAX_ATTEMPTS && !isBlameless) || (!progressed && stalls + 1 >= MAX_STALLS)) {
    abandon(draft, silentSince);
    return;
  }
  draft.emit("session.turn.expired", { turnID: turn_id, ...present({ progressed, silentSince }) });
  release(draft, "expired");
}

/** `expire`, for a turn whose agent is not at fault. */
export function offerAgain(draft: Draft): void {
  expire(draft, true);
}
