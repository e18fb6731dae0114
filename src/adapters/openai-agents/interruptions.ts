import { type RunContext, RunState, type RunToolApprovalItem } from "@openai/agents-core";
import {
  AgentMemory,
  type AgentTurn,
  type Answer,
  type AnsweredCall,
  denialOf,
  isApproved,
  NOT_RUN,
  storedCallId,
  type ToolCall,
  type TurnRecorder,
} from "../../client/index.ts";
import { toolInput } from "../../transcript/parts.ts";
import { SUBAGENT } from "../../transcript/turn-state.ts";
import { type AnyAgent, type Handoffs, targetsOf } from "./handoffs.ts";
import { shown } from "./run-recorder.ts";

// A run that needs approvals is saved in the log, and its turn is suspended. Any worker resumes it.

export type State<C> = RunState<C, AnyAgent<C>>;

/** A larger run, as one with many files, waits in its worker. */
const MAX_SAVED_LENGTH = 4_000_000;
const OFFER = { choices: ["once", "deny"] };

const memoryOf = (turn: AgentTurn): AgentMemory => new AgentMemory(turn, "openai-agents");

function callOf({ rawItem, name = "tool" }: RunToolApprovalItem): ToolCall {
  const it = shown(rawItem);
  const part = "parts" in it && it.parts[0].type === "tool" ? it.parts[0] : undefined;
  return { id: storedCallId(part?.id ?? ""), name, input: part ? toolInput(part) : {} };
}

function decide<C>(state: State<C>, item: RunToolApprovalItem, result: Answer["result"]): void {
  if (isApproved(result)) state.approve(item);
  else state.reject(item, { message: denialOf(result).message });
}

/** Suspends the turn, and gives false. A run that cannot be put aside waits for its answers instead. */
export async function askForApprovals<C>(
  turn: AgentTurn,
  recorder: TurnRecorder,
  state: State<C>,
): Promise<boolean> {
  const items = state.getInterruptions();
  const json = state.toJSON();
  // The caller's context may hold secrets, and is given again.
  const run = JSON.stringify({ ...json, context: { ...json.context, context: {} } });
  if (run.length <= MAX_SAVED_LENGTH && items.every((it) => recorder.isOpen(callOf(it).id))) {
    const memory = memoryOf(turn);
    await memory.recall();
    memory.keep(turn.turnId, { state: { run } });
    await turn.suspend(items.map((item) => recorder.approval(callOf(item).id, OFFER)));
    return false;
  }
  const ask = async (item: RunToolApprovalItem): Promise<void> => {
    const call = callOf(item);
    const asked = recorder.isOpen(call.id)
      ? recorder.approve(call.id, OFFER)
      : recorder.approveAside(call, OFFER);
    decide(state, item, (await asked).result);
  };
  await Promise.all(items.map(ask));
  return true;
}

/** Runs again a tool that waited for a subagent. Its guardrails and its approval were passed before. */
async function rerun<C>(
  recorder: TurnRecorder,
  call: AnsweredCall,
  root: AnyAgent<C>,
  context: RunContext<C>,
): Promise<void> {
  const { id: callId, name } = call;
  const agents = new Set([root]);
  for (const agent of agents) {
    const tool = (await agent.getAllTools(context)).find((it) => it.name === name);
    if (tool?.type === "function") {
      const toolCall = {
        type: "function_call" as const,
        callId,
        name,
        arguments: JSON.stringify(call.input),
      };
      const output: unknown = await tool.invoke(context, toolCall.arguments, { toolCall });
      return recorder.result(
        callId,
        typeof output === "string" ? output : JSON.stringify(output ?? null),
      );
    }
    for (const next of targetsOf(agent)) agents.add(next);
  }
}

/** The saved run with its answers, if there is one. Otherwise every `pending` call gets a result. */
export async function resumeRun<C>(
  turn: AgentTurn,
  recorder: TurnRecorder,
  { first, current }: Handoffs<C>,
  context: RunContext<C>,
): Promise<State<C> | undefined> {
  if (recorder.openCalls.length === 0) return undefined;
  const delegated = turn.pending.filter(
    ({ id, method }) => method === SUBAGENT && recorder.isOpen(id),
  );
  const saved = delegated.length === 0 ? await memoryOf(turn).recall() : undefined;
  // It does not load once a deployment has removed its agent or its tool.
  const state =
    saved?.id === turn.turnId
      ? await RunState.fromStringWithContext<C, AnyAgent<C>>(
          first,
          String(saved.state.run),
          context,
        ).catch(() => undefined)
      : undefined;
  const answered = await recorder.takeAnswers();
  const items = state?.getInterruptions() ?? [];
  const answers = items.flatMap((item) => {
    const answer = answered.find(({ id }) => id === callOf(item).id);
    return answer ? { item, result: answer.result } : [];
  });
  if (state && answers.length === items.length) {
    for (const { item, result } of answers) decide(state, item, result);
    return state;
  }
  await Promise.all(delegated.map((call) => rerun(recorder, call, current, context)));
  recorder.abandon(NOT_RUN);
  await turn.reload();
  return undefined;
}
