import {
  type Instructions,
  jsonSchema,
  type Output,
  type SystemModelMessage,
  streamText,
  type ToolSet,
} from "ai";
import { type AgentTurn, driveTurn, pause, RUN_AGAIN } from "../../client/index.ts";
import type { Message } from "../../protocol/messages.ts";
import { SUBAGENT } from "../../transcript/turn-state.ts";
import { type FitOptions, Fitter } from "./fitter.ts";
import { recordResult, usageHooks } from "./model-call.ts";
import { ModelWindow, type WindowOptions } from "./model-window.ts";
import { Recorder, type RecordOptions } from "./recorder.ts";
import { fittingSteps } from "./step-fitting.ts";
import { stopConditions } from "./stop-conditions.ts";
import { turnMessages } from "./turn-messages.ts";

type Context = Record<string, unknown>;
type Call<T extends ToolSet, C extends Context, O extends Output.Output> = typeof streamText<
  T,
  C,
  O
>;
/** What `streamText` takes, but for the messages. */
export type StreamTurnOptions<
  TOOLS extends ToolSet,
  CONTEXT extends Context = Context,
  OUTPUT extends Output.Output = Output.Output,
> = Omit<
  Parameters<Call<NoInfer<TOOLS>, NoInfer<CONTEXT>, NoInfer<OUTPUT>>>[0],
  "messages" | "prompt" | "tools" | "runtimeContext" | "output"
> &
  Pick<RecordOptions, "cost" | "approver" | "messageMetadata"> &
  Pick<FitOptions, "fileLimits"> &
  WindowOptions & {
    tools?: TOOLS;
    runtimeContext?: CONTEXT;
    output?: OUTPUT;
  };

/** System messages that open a session join the agent's instructions. */
function liftSystem(given: Instructions | undefined, context: Message[]) {
  const own = typeof given === "string" ? { role: "system" as const, content: given } : given;
  const instructions: SystemModelMessage[] = [own ?? []].flat();
  let first = 0;
  for (let next = context[0]; next?.type === "system"; next = context[++first]) {
    if (next.text.trim()) instructions.push({ role: "system", content: next.text });
  }
  return { instructions: first > 0 ? instructions : given, rest: context.slice(first) };
}

/**
 * For a call that only runs the tools which waited for subagents, and asks no model. They have been
 * let run once, and their stored input is what their schema made of the model's, so nothing is checked again.
 */
function resumingOptions(tools: ToolSet = {}) {
  const inputSchema = jsonSchema({});
  const unchecked = Object.entries(tools).map(([name, tool]) => [name, { ...tool, inputSchema }]);
  return {
    tools: Object.fromEntries(unchecked) as ToolSet,
    experimental_toolApprovalSecret: undefined,
  };
}

/** One `streamText` call. It is to run again if a redirect cut it short, or if it only resumed tools. */
async function run(
  turn: AgentTurn,
  recorder: Recorder,
  window: ModelWindow,
  given: StreamTurnOptions<ToolSet>,
  context: Message[],
  fitter: Fitter,
) {
  const {
    cost: _cost,
    approver: _approver,
    fileLimits: _limits,
    contextWindow: _window,
    summaryModel: _model,
    system,
    ...options
  } = given;
  const { calls } = recorder;
  const own = options.instructions ?? system;
  const { instructions } = liftSystem(own, context);
  const messagesOf = (known: Message[]) =>
    turnMessages(turn, calls, fitter, known, (all) => liftSystem(undefined, all).rest);
  const messages = await messagesOf(context);
  const prepareStep = fittingSteps({
    turn,
    recorder,
    fitter,
    window,
    own: options.prepareStep,
    reload: async () => messagesOf(await turn.reload()),
    async makeRoom() {
      fitter.maxTokens = await window.makeRoom(own, abortSignal);
      const lifted = liftSystem(own, turn.context);
      return { instructions: lifted.instructions, messages: await messagesOf(turn.context) };
    },
  });
  const isResuming = turn.pending.some(({ id, method }) => method === SUBAGENT && calls.isOpen(id));
  const givenBack = Promise.withResolvers<boolean>();
  const cut = new AbortController();
  const outer = AbortSignal.any([turn.signal, options.abortSignal ?? []].flat());
  const abortSignal = AbortSignal.any([outer, cut.signal]);
  const redirect = (): void => cut.abort();
  const hooks = usageHooks(recorder, abortSignal);

  const result = streamText({
    onError() {},
    ...options,
    ...(isResuming && resumingOptions(options.tools)),
    instructions,
    messages,
    abortSignal,
    async prepareStep(step) {
      await hooks.onStepStart(step);
      // The results of approved calls come ahead of the first step.
      if (step.stepNumber === 0)
        await recorder.caughtUp(() => calls.areSettled(step.responseMessages));
      abortSignal.throwIfAborted();
      if (isResuming) {
        cut.abort();
        abortSignal.throwIfAborted();
      }
      const prepared = prepareStep(step);
      // Only from here on, so that a redirect never costs an approved call its run.
      turn.stepSignal.addEventListener("abort", redirect);
      return prepared;
    },
    async onLanguageModelCallStart(event) {
      const own = options.onLanguageModelCallStart ?? options.experimental_onLanguageModelCallStart;
      try {
        await own?.(event);
      } finally {
        // A steering message is on its way down the stream, and belongs ahead of this call's step.
        if (options.experimental_steering) await pause(0);
        hooks.onLanguageModelCallStart(event);
        // The step's start may have handed the turn over. Not returning keeps the request from being made.
        if (turn.signal.aborted) await new Promise(() => givenBack.resolve(false));
      }
    },
    async onLanguageModelCallEnd(event) {
      hooks.onLanguageModelCallEnd(event);
      await (options.onLanguageModelCallEnd ?? options.experimental_onLanguageModelCallEnd)?.(
        event,
      );
    },
    async onToolExecutionStart(event) {
      await recorder.caughtUp(() => recorder.calls.isOpen(event.toolCall.toolCallId));
      calls.storeHeld();
      await turn.flush().catch(() => {});
      // The SDK ignores what a callback throws. Not returning is what keeps the tool from running.
      if (abortSignal.aborted) await new Promise(() => {});
      await (options.onToolExecutionStart ?? options.experimental_onToolCallStart)?.(event);
    },
  });
  try {
    if (await Promise.race([recordResult(turn, recorder, result), givenBack.promise]))
      return result;
    outer.throwIfAborted();
    // Nothing else aborts the call but one of its timeouts, which the result then rejects with.
    if (!cut.signal.aborted) await result.finishReason;
    return RUN_AGAIN;
  } catch (error) {
    cut.abort(error);
    throw error;
  } finally {
    turn.stepSignal.removeEventListener("abort", redirect);
  }
}

/**
 * `streamText` on a turn's context, stored as it streams. A steer lands at the next step, a redirect
 * at once, an interrupt aborts, an approval suspends the turn, and a full context is compacted.
 * Resolves with the finished result, or with nothing if an earlier attempt had already finished the reply.
 */
export async function streamTurn<
  TOOLS extends ToolSet,
  CONTEXT extends Context = Context,
  OUTPUT extends Output.Output = Output.Output<string, string, never>,
>(
  turn: AgentTurn,
  options: StreamTurnOptions<TOOLS, CONTEXT, OUTPUT>,
): Promise<ReturnType<Call<TOOLS, CONTEXT, OUTPUT>> | undefined> {
  // The SDK's option types cannot be spread while they are generic. Tools and output pass untouched.
  const given = options as unknown as StreamTurnOptions<ToolSet>;
  const fitter = new Fitter(turn, given);
  const recorder = new Recorder(turn, given, fitter);
  recorder.calls.areApprovalsSigned = given.experimental_toolApprovalSecret !== undefined;
  const window = new ModelWindow(turn, given);
  let isContinuing = turn.resumed;
  const reply = () =>
    driveTurn(turn, { recorder, window: window.window }, async (context) => {
      const stopWhen = await stopConditions(isContinuing ? context : [], given.stopWhen);
      isContinuing = true;
      return stopWhen && run(turn, recorder, window, { ...given, stopWhen }, context, fitter);
    });
  const result = await fitter.despiteRefusals(reply, given.experimental_download);
  return result as unknown as ReturnType<Call<TOOLS, CONTEXT, OUTPUT>> | undefined;
}
