import type { ModelMessage, ProviderMetadata } from "ai";
import { type AgentTurn, driveTurn } from "../../client/index.ts";
import { estimateContext } from "../../transcript/estimate.ts";
import { type FitOptions, Fitter } from "./fitter.ts";
import { type Result, recordResult, type UsageHooks, usageHooks } from "./model-call.ts";
import { ModelWindow, type WindowOptions } from "./model-window.ts";
import { withContainer } from "./provider-state.ts";
import { Recorder, type RecordOptions } from "./recorder.ts";
import { turnMessages } from "./turn-messages.ts";

/**
 * Runs a model call of your own, such as a `ToolLoopAgent`'s, on a turn's context, and stores its
 * stream. A full context is compacted. Corrections do not reach it: they become the next prompts. `hooks` are apart from
 * `call` because they take the place of any callbacks of those names that the caller has.
 */
export async function pipeToTurn(
  turn: AgentTurn,
  start: (
    call: {
      messages: ModelMessage[];
      abortSignal: AbortSignal;
      /** Yours, with the container in which a call of the provider's waits. Absent if none does. */
      providerOptions?: ProviderMetadata;
    },
    hooks: UsageHooks,
  ) => Result | PromiseLike<Result>,
  options: RecordOptions & FitOptions & WindowOptions = {},
): Promise<void> {
  const fitter = new Fitter(turn, options);
  const recorder = new Recorder(turn, options, fitter);
  const modelWindow = new ModelWindow(turn, options);
  const { window } = modelWindow;
  const abortSignal = turn.signal;
  async function run(): Promise<void> {
    if (await window.isFull(() => estimateContext(turn.context))) {
      fitter.maxTokens = await modelWindow.makeRoom(undefined, abortSignal);
    }
    const messages = await turnMessages(turn, recorder.calls, fitter, turn.context);
    // The call that overflows may be any step of the caller's loop, which only the store has.
    window.noteCall(async () => estimateContext(await turn.reload()));
    const container = recorder.calls.isWaitedIn(messages) && recorder.calls.container;
    const resuming = container && {
      providerOptions: withContainer(options.providerOptions as ProviderMetadata, container),
    };
    const call = { messages, abortSignal, ...resuming };
    const result = await start(call, usageHooks(recorder, abortSignal));
    // An approved tool runs before the model is called.
    if (!turn.pending.some(({ approved }) => approved)) recorder.startStep();
    if (!(await recordResult(turn, recorder, result)))
      throw new Error("The model call was aborted.");
  }
  await fitter.despiteRefusals(() => driveTurn(turn, { recorder, window }, run));
}
