import type {
  LanguageModelCallEndEvent,
  LanguageModelCallStartEvent,
  StreamTextResult,
  ToolApprovalRequest,
  ToolSet,
} from "ai";
import type { AgentTurn } from "../../client/index.ts";
import type { StreamPart } from "./native.ts";
import type { Recorder } from "./recorder.ts";

// What `streamTurn` and `pipeToTurn` both do around a call of the SDK.

export type Result = Pick<StreamTextResult<ToolSet, never, never>, "responseMessages"> & {
  stream: AsyncIterable<object>;
};

/** Records a result, then suspends the turn if calls wait for answers. False if it was aborted. */
export async function recordResult(turn: AgentTurn, recorder: Recorder, result: Result) {
  for await (const part of result.stream as AsyncIterable<StreamPart>) {
    turn.signal.throwIfAborted();
    if (part.type === "abort") return false;
    await recorder.write(part);
  }
  recorder.calls.storeHeld();
  recorder.throwIfFailed();
  const asked = (await result.responseMessages)
    .flatMap(({ content }): { type: string }[] => (typeof content === "string" ? [] : content))
    .filter((part): part is ToolApprovalRequest => part.type === "tool-approval-request");
  const requests = recorder.calls.requests(asked);
  await (requests.length > 0 ? turn.suspend(requests) : turn.flush());
  return true;
}

/** Options of `streamText` or of an agent's `stream`, by which each model call is counted as it ends. */
export interface UsageHooks {
  onStepStart(event: { stepNumber: number }): Promise<void>;
  onLanguageModelCallStart(event: LanguageModelCallStartEvent): void;
  onLanguageModelCallEnd(event: LanguageModelCallEndEvent): void;
}

export function usageHooks(recorder: Recorder, signal: AbortSignal): UsageHooks {
  const earlier = recorder.stepsEnded;
  return {
    onStepStart: ({ stepNumber }) =>
      recorder.caughtUp(() => recorder.stepsEnded >= earlier + stepNumber),
    // A model that ignores an abort must not write to the step of the call that replaced it.
    onLanguageModelCallStart(event) {
      if (!signal.aborted) recorder.startCall(event);
    },
    onLanguageModelCallEnd(event) {
      if (!signal.aborted) recorder.endCall(event);
    },
  };
}
