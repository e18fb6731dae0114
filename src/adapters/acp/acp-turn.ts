import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import {
  AgentMemory,
  type AgentTurn,
  type Approver,
  approverOf,
  ContextWindow,
  despiteRefusals,
  driveTurn,
  FileFitter,
  type Message,
  NOT_RUN,
  REDIRECTED,
  type Recall,
  RUN_AGAIN,
  retell,
  type Spend,
  type Turnlog,
  TurnRecorder,
  toStructuredError,
  withoutCredentials,
} from "../../client/index.ts";
import { sha256 } from "../../protocol/ids.ts";
import { present } from "../../protocol/json.ts";
import { amount } from "../../transcript/loose-json.ts";
import { checkHoldsNoKey } from "../work-folder.ts";
import { AgentError } from "./agent-process.ts";
import { AgentSession } from "./agent-session.ts";
import { promptBlock, tokensOf } from "./content.ts";
import { type Slot, withSlot } from "./idle-sessions.ts";
import { Reply } from "./reply.ts";
import { isCustomers, requireStaffPrompt, withoutCustomers } from "./staff-only.ts";

export interface AcpOptions {
  /** The agent's program and its arguments, such as `["opencode", "acp"]`. No shell reads them. */
  command: string[];
  /** Where the agent works, whatever a session's `cwd` says. Default: the current directory. */
  cwd?: string | undefined;
  /** Default: `process.env`. Turnlog's variables and the client's credential are left out either way. */
  env?: Record<string, string | undefined> | undefined;
  /** Who answers its permission requests: `staff`, the default, or `customer`; or a function of the call. */
  approver?: Approver;
  /** Whether it runs what a `chat` credential sent. Default: only if `approver` is `customer`. */
  allowCustomers?: boolean | undefined;
  /** How long it may say nothing, unless it waits for a person. Default: 15 minutes. */
  timeoutMs?: number | undefined;
}

const TIMEOUT_MS = 15 * 60_000;
/** The longest that a timer can wait. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

const FINISH = new Map([
  ["max_tokens", "length"],
  ["max_turn_requests", "length"],
  ["refusal", "content-filter"],
]);

async function startSession(client: Turnlog, options: AcpOptions): Promise<AgentSession> {
  const { command, env = process.env, timeoutMs = TIMEOUT_MS } = options;
  if (!Array.isArray(command) || !command[0]) {
    throw new TypeError(
      'command: expected a program and its arguments, such as ["opencode", "acp"]',
    );
  }
  const cwd = resolve(options.cwd ?? ".");
  const found = await stat(cwd).catch(() => undefined);
  if (!found?.isDirectory())
    throw new AgentError(`The agent cannot work in ${cwd}: it is not a directory.`);
  checkHoldsNoKey(cwd);
  const launch = { command, cwd, env: await withoutCredentials(env, client) };
  return new AgentSession(launch, Math.min(timeoutMs, MAX_TIMEOUT_MS));
}

/** Starts the agent and ends it again. Rejects with the reason if it cannot run. */
export async function checkAcpAgent(client: Turnlog, options: AcpOptions): Promise<void> {
  const session = await startSession(client, options);
  await session.initialize().finally(() => void session.process.close());
}

/** What the runs of one turn share. */
interface Work {
  turn: AgentTurn;
  options: AcpOptions;
  slot: Slot;
  recorder: TurnRecorder;
  memory: AgentMemory;
  files: FileFitter;
}

/** The agent's session that mirrors the transcript, or else a new one. */
async function openSession({ turn, options, slot }: Work, recall: Recall | undefined) {
  const kept = slot.session;
  // If another process has had the session since, this one does not know what was said there.
  if (kept?.process.isAlive && kept.instance === recall?.state.instance) return kept;
  await kept?.process.close();
  const session = await startSession(turn.client, options);
  slot.session = session;
  const abandon = (): void => void session.process.close();
  turn.signal.addEventListener("abort", abandon);
  try {
    turn.signal.throwIfAborted();
    await session.initialize();
    if (!(recall && (await session.load(recall.id)))) await session.create();
    return session;
  } catch (error) {
    abandon();
    throw error;
  } finally {
    turn.signal.removeEventListener("abort", abandon);
  }
}

/** A process that lived through an unfinished run knows all of it, but perhaps for its last step. */
function newsFor(session: AgentSession, { state, unseen }: Recall): Message[] {
  if (state.instance !== session.instance) return unseen;
  const last = unseen.findLast(({ type }) => type === "assistant");
  return unseen.filter((message) => message.type !== "assistant" || message === last);
}

/** An agent gives tokens for each prompt, and a cost for its whole session. */
async function count(
  recorder: TurnRecorder,
  steps: string[],
  { tokens, cost }: Spend,
  known: Recall | undefined,
): Promise<void> {
  const before = amount(known?.state.cost);
  // An agent that starts its sum afresh when it loads a session says less than before.
  if (!known || !cost || cost < before) return recorder.countTotal(steps, { tokens, cost });
  if (known.unfinished.length === 0)
    return recorder.countTotal(steps, { tokens, cost: cost - before });
  await recorder.countTotal(steps, { tokens });
  await recorder.countTotal([...known.unfinished, ...steps], { cost: cost - before });
}

async function run(work: Work, context: Message[]): Promise<typeof RUN_AGAIN | undefined> {
  const { turn, options, recorder, memory, files } = work;
  const allowsCustomers = options.allowCustomers ?? options.approver === "customer";
  if (!allowsCustomers) requireStaffPrompt(turn);
  const recalled = await memory.recall();
  // The agent's session may hold the file that was refused.
  const recall = files.isLeavingFilesOut ? undefined : recalled;
  const session = await openSession(work, recall);
  const known = session.id === recall?.id ? recall : undefined;
  await session.choose(turn.model);
  recorder.model = files.model = session.model;
  const unknown = known ? newsFor(session, known) : context;
  const news = allowsCustomers ? unknown : await withoutCustomers(turn, unknown);
  const told = await retell(turn, news, files);
  // An agent takes a prompt that starts with a slash for one of its commands.
  if (isCustomers(news.find(({ type }) => type === "user")))
    told.unshift({ type: "text", text: "A customer writes:\n" });
  const keep = (finished: boolean, cost = amount(known?.state.cost)): void =>
    memory.keep(session.id, { finished, state: { instance: session.instance, cost } });
  // A standing approval outlasts the session, and holds for everyone who uses the machine.
  const offersAlways = (options.approver ?? "staff") === "staff";
  const onFirst = (): void => {
    keep(false);
    files.accepted(recorder);
  };
  const reply = new Reply(turn, recorder, session, { offersAlways, onFirst });
  const prompt = told.map((item) => promptBlock(item, session.capabilities.promptCapabilities));
  const signal = AbortSignal.any([turn.stepSignal, reply.broken.signal]);
  let failure: unknown;
  recorder.beginRun();
  const ending = await session.prompt(prompt, reply, signal).catch((error) => {
    failure = error;
    return undefined;
  });
  await reply.recorded();

  failure = reply.broken.signal.reason ?? failure;
  const isRedirected = turn.stepSignal.aborted;
  if (isRedirected || failure)
    recorder.abandon(isRedirected ? REDIRECTED : toStructuredError(failure));
  const finish = FINISH.get(ending?.stopReason ?? "");
  const steps = recorder.endRun(finish ? { finish, rawFinish: ending?.stopReason } : {});
  const spend = present({ tokens: ending?.usage && tokensOf(ending.usage), cost: reply.cost });
  await count(recorder, steps, spend, known);
  turn.signal.throwIfAborted();
  if (!isRedirected && !failure) keep(true, reply.cost);
  if (isRedirected) return RUN_AGAIN;
  // Once the agent has acted, no failure is a reason to send the prompt again without a file.
  if (failure instanceof AgentError && steps.length > 0) failure.status = undefined;
  if (failure) throw failure;
  if (finish && steps.length === 0) {
    throw new AgentError(
      `${session.process.name} gave no reply, for the reason ${ending?.stopReason}.`,
    );
  }
  return undefined;
}

/** Runs a turn on an agent that speaks the Agent Client Protocol on its standard input and output. */
export async function acpTurn(turn: AgentTurn, options: AcpOptions): Promise<void> {
  const recorder = new TurnRecorder(turn, {
    approver: (call) => approverOf(options.approver, call) ?? "staff",
  });
  // The process that asked has gone, so the agent must make the call, and ask, again.
  if (turn.pending.length > 0) {
    await recorder.takeAnswers();
    recorder.abandon(NOT_RUN);
  }
  // Arguments may hold a secret, and the name is logged.
  const name = `acp:${await sha256(JSON.stringify([options.command, resolve(options.cwd ?? ".")]))}`;
  const memory = new AgentMemory(turn, name);
  const window = new ContextWindow(turn);
  await withSlot(
    JSON.stringify([name, turn.tenant, turn.sessionId, turn.session.created_at]),
    (slot) => {
      const work = { turn, options, slot, recorder, memory, files: new FileFitter(turn) };
      const reply = async () => run(work, await window.fit());
      return despiteRefusals(turn, work.files, () => driveTurn(turn, { recorder, window }, reply));
    },
  );
}
