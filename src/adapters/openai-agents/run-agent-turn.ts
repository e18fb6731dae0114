import {
  Agent,
  type AgentInputItem,
  type AgentOutputType,
  type CallModelInputFilter,
  type RunConfig,
  RunContext,
  Runner,
  type StreamedRunResult,
  type StreamRunOptions,
} from "@openai/agents-core";
import {
  type AgentTurn,
  type AskModel,
  ContextWindow,
  despiteRefusals,
  driveTurn,
  FileFitter,
  isOverflow,
  type LoadOptions,
  modelFailure,
  pause,
  RUN_AGAIN,
} from "../../client/index.ts";
import { estimateContext } from "../../transcript/estimate.ts";
import { type AnyAgent, Handoffs } from "./handoffs.ts";
import { askForApprovals, resumeRun, type State } from "./interruptions.ts";
import { gatedProvider, gateModel } from "./model-gate.ts";
import { RunRecorder, type RunRecordOptions } from "./run-recorder.ts";
import { turnInput } from "./turn-input.ts";

/** The transcript is the history, so these have nothing to add. */
const NO_HISTORY = {
  session: undefined,
  sessionInputCallback: undefined,
  conversationId: undefined,
  previousResponseId: undefined,
};

/** What `run` takes, but for a history. */
export type AgentTurnOptions<CONTEXT = undefined> = Omit<
  StreamRunOptions<CONTEXT, AnyAgent<CONTEXT>>,
  "stream" | keyof typeof NO_HISTORY
> &
  RunRecordOptions &
  Pick<LoadOptions, "fileLimits"> & {
    /** What `new Runner` takes. */
    runConfig?: Partial<RunConfig> | undefined;
    /** The model's context window, in tokens. Without it, compaction waits for the first overflow error. */
    contextWindow?: number | undefined;
  };

type AgentTurnResult<CONTEXT, OUTPUT extends AgentOutputType> = Omit<
  StreamedRunResult<CONTEXT, AnyAgent<CONTEXT>>,
  "finalOutput"
> & { finalOutput: ReturnType<Agent<CONTEXT, OUTPUT>["processFinalOutput"]> | undefined };

function gatedRunner(given: Partial<RunConfig> | undefined): Runner {
  const runner = new Runner(given);
  runner.config.modelProvider = gatedProvider(runner.config.modelProvider);
  gateModel(runner.config);
  runner.on("agent_handoff", (_context, _from, to) => gateModel(to));
  return runner;
}

/** The answer that one of `errorHandlers` gave, which no model's stream has. */
function fallbackOf<C>({ _finalOutputSource: source, _currentStep: step }: State<C>) {
  const isHandled = source === "error_handler" && step?.type === "next_step_final_output";
  return isHandled ? step.output : undefined;
}

/** Has an agent's model write summaries, without its tools and its guardrails. */
function summariser(
  turn: AgentTurn,
  recorder: RunRecorder,
  { model }: Pick<Agent, "model">,
  config: Partial<RunConfig> | undefined,
): AskModel {
  const runner = new Runner({
    ...config,
    inputGuardrails: [],
    outputGuardrails: [],
    callModelInputFilter: undefined,
  });
  return async ({ instructions, prompt, maxOutputTokens: maxTokens }) => {
    const agent = new Agent({
      name: "Summariser",
      instructions,
      model,
      modelSettings: { maxTokens },
    });
    const result = await runner.run(agent, prompt, {
      signal: turn.signal,
      stream: true,
      maxTurns: 1,
    });
    await result.completed.catch((error: unknown) => {
      throw isOverflow(error)
        ? modelFailure("too_long", "the text is too long for the model")
        : error;
    });
    recorder.countAside("compaction", result.state.usage.requestUsageEntries);
    const { finalOutput } = result;
    if (!finalOutput?.trim()) throw modelFailure("bad_reply", "the model answered with no text");
    return finalOutput;
  };
}

/**
 * Runs an agent on a turn's context, stored as it streams. A steer lands at the next model call, a
 * redirect at once, an interrupt aborts, an approval suspends the turn, and a full context is compacted.
 * Resolves with the last run's result, or with nothing if an earlier attempt had already finished the reply.
 */
export async function runAgentTurn<CONTEXT = undefined, OUTPUT extends AgentOutputType = "text">(
  turn: AgentTurn,
  agent: Agent<CONTEXT, OUTPUT>,
  options: AgentTurnOptions<CONTEXT> = {},
): Promise<AgentTurnResult<CONTEXT, OUTPUT> | undefined> {
  const {
    approver: _approver,
    cost: _cost,
    fileLimits,
    runConfig,
    contextWindow,
    ...given
  } = options;
  const context =
    given.context instanceof RunContext ? given.context : new RunContext(given.context);
  const files = new FileFitter(turn, { fileLimits });
  const recorder = new RunRecorder(turn, options, files);
  const window = new ContextWindow(turn, {
    contextWindow,
    summarise: summariser(turn, recorder, agent, runConfig),
  });
  const runner = gatedRunner(runConfig);
  const own = given.callModelInputFilter ?? runConfig?.callModelInputFilter;
  const outer = AbortSignal.any([turn.signal, given.signal ?? []].flat());
  // A handoff may lead to an agent of any output type.
  const handoffs = new Handoffs(turn, agent as unknown as AnyAgent<CONTEXT>);
  await handoffs.recall();
  runner.on("agent_handoff", (_context, _from, to) => handoffs.add(to));

  async function run(input: AgentInputItem[] | State<CONTEXT>) {
    const cut = new AbortController();
    const redirect = (): void => cut.abort();
    const signal = AbortSignal.any([outer, cut.signal]);
    let writing: Promise<void> | undefined;
    const callModelInputFilter: CallModelInputFilter = async (call) => {
      // The run is ahead of its reader, which is to store the tools' results first.
      do await Promise.allSettled([writing, pause(0)]);
      while (writing);
      if (turn.corrections.length > 0) cut.abort();
      signal.throwIfAborted();
      // Only from here on, so that a redirect never costs an approved call its run.
      turn.stepSignal.addEventListener("abort", redirect);
      window.noteCall(async () => estimateContext(await turn.reload()));
      const guardrails = [...call.agent.outputGuardrails, ...(runConfig?.outputGuardrails ?? [])];
      recorder.beginCall(call.agent.model || runConfig?.model, guardrails.length > 0);
      // The step's start may have handed the turn over.
      signal.throwIfAborted();
      return own ? own(call) : call.modelData;
    };
    gateModel(Array.isArray(input) ? handoffs.current : input.currentAgent);
    const settings = { ...given, ...NO_HISTORY, context, signal, callModelInputFilter };
    const { usage } = Array.isArray(input) ? context : input;
    const earlier = usage.requestUsageEntries?.length ?? 0;
    const guards = [...handoffs.current.inputGuardrails, ...(runConfig?.inputGuardrails ?? [])];
    const result = await runner.run(handoffs.current, input, { ...settings, stream: true });
    // A run that is resumed has passed them before.
    recorder.hasPromptPassed = () =>
      !Array.isArray(input) ||
      result.inputGuardrailResults.filter((it) => !it.output.tripwireTriggered).length >=
        guards.length;
    try {
      for await (const event of result) {
        writing = recorder.write(event);
        await writing.finally(() => {
          writing = undefined;
        });
      }
      if (!signal.aborted) await result.completed;
      if (!signal.aborted) recorder.releaseAnswer(fallbackOf(result.state));
      outer.throwIfAborted();
      return cut.signal.aborted ? RUN_AGAIN : result;
    } finally {
      recorder.countAside("nested", result.state.usage.requestUsageEntries?.slice(earlier));
      turn.stepSignal.removeEventListener("abort", redirect);
      cut.abort();
    }
  }

  async function reply() {
    const saved = await resumeRun(turn, recorder, handoffs, context);
    let result = await run(saved ?? turnInput(await files.load(await window.fit())));
    while (result !== RUN_AGAIN && result.interruptions.length > 0) {
      if (!(await askForApprovals(turn, recorder, result.state))) break;
      result = await run(result.state);
    }
    return result;
  }

  const last = await despiteRefusals(turn, files, () =>
    driveTurn(turn, { recorder, window }, reply),
  );
  return last as AgentTurnResult<CONTEXT, OUTPUT> | undefined;
}
