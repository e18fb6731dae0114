import { PROTOCOL_VERSION, type RunAgentInput, type RunFinishedEvent } from "@ag-ui/client";
import {
  AgentMemory,
  type AgentTurn,
  type Approver,
  approvalOf,
  ContextWindow,
  despiteRefusals,
  driveTurn,
  FileFitter,
  type LoadOptions,
  REDIRECTED,
  RUN_AGAIN,
  TurnRecorder,
  toStructuredError,
} from "../../client/index.ts";
import { isObject } from "../../protocol/json.ts";
import { PAGE_TOOL } from "../../transcript/page.ts";
import { AgentState } from "./agent-state.ts";
import { NO_RESUMPTION, requestsOf, resumptionOf, takePageResults } from "./asking.ts";
import { ContentRecorder } from "./content-recorder.ts";
import { AgUiError, type Endpoint, runEvents } from "./endpoint.ts";
import { historyOf, pageToolsOf } from "./history.ts";
import { count, type Recording, recordRun } from "./record-run.ts";

export interface AgUiTurnOptions extends Endpoint, Pick<LoadOptions, "fileLimits"> {
  /** Who answers an interrupt: `customer`, the default, or `staff`; or a function of its call. */
  approver?: Approver;
  /** The model's window, in tokens. Without it, compaction waits for the first overflow error. */
  contextWindow?: number | undefined;
  /** The page's tools that keep their names. The endpoint gets each other one as `page_<name>`. */
  pageTools?: string[] | undefined;
}

/** What the backend set and what the page said, each under a name that tells them apart. */
function propsOf({ session, turnId, model, prompt }: AgentTurn) {
  const { session_id, profile, metadata, user_metadata } = session;
  const { tools: _tools, ...page } = isObject(prompt.metadata?.page) ? prompt.metadata.page : {};
  const untrusted = { user_metadata, ...page };
  return { turnlog: { session_id, turn_id: turnId, profile, metadata, model, untrusted } };
}

async function send(
  turn: AgentTurn,
  endpoint: Endpoint,
  input: RunAgentInput,
  recording: Recording,
): Promise<RunFinishedEvent> {
  const { recorder, state } = recording;
  try {
    return await recordRun(runEvents(endpoint, input, turn.stepSignal, recorder), recording);
  } catch (error) {
    if (!turn.signal.aborted)
      recorder.abandon(turn.stepSignal.aborted ? REDIRECTED : toStructuredError(error));
    await recorder.countTotal(recorder.endRun(), {});
    throw error;
  } finally {
    state.store();
  }
}

/**
 * Runs a turn on an AG-UI endpoint, and stores its events as they come. An interrupt or a call of a
 * page's tool suspends the turn. A redirect and Stop close the request, and a full context is compacted.
 */
export async function agUiTurn(turn: AgentTurn, options: AgUiTurnOptions): Promise<void> {
  const recorder = new TurnRecorder(turn);
  const window = new ContextWindow(turn, { contextWindow: options.contextWindow });
  const files = new FileFitter(turn, options);
  const { origin, pathname } = new URL(options.url);
  const memory = new AgentMemory(turn, `ag-ui ${origin}${pathname}`);
  const pageTools = pageToolsOf(turn, options.pageTools);
  await takePageResults(turn, recorder);
  let answered = await resumptionOf(turn);

  /** A thread with unanswered interrupts may be refused, and so may one that holds a refused file. */
  async function nextThread(): Promise<string> {
    const known = await memory.recall();
    const isSound = known?.state.isAsking === false && !files.isLeavingFilesOut;
    return answered.threadId ?? (isSound ? known.id : crypto.randomUUID());
  }

  async function run(): Promise<typeof RUN_AGAIN | undefined> {
    const { resume, callIds } = answered;
    // Read before a denial is stored: the endpoint expects a call that it resumes to have no result.
    const messages = historyOf(await files.load(await window.fit()), resume.length > 0);
    const [threadId, state] = await Promise.all([nextThread(), AgentState.load(turn, messages)]);
    answered = NO_RESUMPTION;
    await recorder.takeAnswers();
    await Promise.all(turn.answers.map(({ id }) => turn.acknowledge(id)));
    if (turn.stepSignal.aborted) return RUN_AGAIN;

    const input: RunAgentInput = {
      threadId,
      runId: crypto.randomUUID(),
      protocolVersion: PROTOCOL_VERSION,
      messages,
      state: state.stored,
      tools: [...pageTools].map(([name, tool]) => ({ ...tool, name })),
      context: [],
      forwardedProps: propsOf(turn),
      ...(resume.length > 0 && { resume }),
    };
    memory.keep(threadId, { state: { isAsking: resume.length > 0 } });
    const content = new ContentRecorder(turn, recorder, pageTools, callIds);
    const { outcome, usage } = await send(turn, options, input, {
      recorder,
      content,
      state,
      files,
    });

    const interrupts = outcome?.type === "interrupt" ? outcome.interrupts : [];
    for (const interrupt of interrupts) content.announce(interrupt);
    const forPage = recorder.openCalls.filter(
      ({ id }) => content.isForPage(id) && !interrupts.some(({ toolCallId }) => toolCallId === id),
    );
    const requests = [
      ...forPage.map((call) => ({ ...approvalOf(call), method: PAGE_TOOL })),
      ...requestsOf(interrupts, threadId, recorder, options.approver),
    ];
    content.endParts();
    await count(recorder, usage, { finish: requests.length > 0 ? "tool-calls" : "stop" });
    memory.keep(threadId, { finished: true, state: { isAsking: interrupts.length > 0 } });
    if (outcome?.type === "cancelled") throw new AgUiError("the endpoint cancelled the run");
    await (requests.length > 0 ? turn.suspend(requests) : turn.flush());
    return undefined;
  }

  await despiteRefusals(turn, files, () => driveTurn(turn, { recorder, window }, run));
}
