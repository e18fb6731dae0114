import {
  type HookCallback,
  type Options,
  query,
  type SDKMessage,
  type SDKResultMessage,
} from "@anthropic-ai/claude-agent-sdk";
import {
  AgentMemory,
  type AgentTurn,
  type Approver,
  approverOf,
  ContextWindow,
  despiteRefusals,
  driveTurn,
  FileFitter,
  REDIRECTED,
  type Recall,
  RUN_AGAIN,
  retell,
  toStructuredError,
  withoutCredentials,
} from "../../client/index.ts";
import { present } from "../../protocol/json.ts";
import { subtractTokens } from "../../transcript/usage.ts";
import { checkHoldsNoKey } from "../work-folder.ts";
import { type PermissionOptions, Permissions } from "./permissions.ts";
import { openingOf, promptStream, withInstructions } from "./query-input.ts";
import { claudeModel, QueryRecorder } from "./query-recorder.ts";
import { totalsOf, usedSince } from "./query-usage.ts";
import { TurnlogSessionStore } from "./store.ts";

/** The transcript decides which session goes on. */
const NO_SESSION = {
  resume: undefined,
  continue: undefined,
  sessionId: undefined,
  forkSession: undefined,
  resumeSessionAt: undefined,
};
/** The least that any of Claude's models has. */
const WINDOW = 200_000;
/** A process that has not obeyed an interrupt by then is ended. */
const INTERRUPT_MS = 10_000;
const STEERED = "The user sent this while you were working. Take it into account now:";

/** What `query` takes as its `options`, but for those that choose a session. */
export type QueryTurnOptions = Omit<Options, keyof typeof NO_SESSION | "includePartialMessages"> &
  PermissionOptions & {
    /** Who answers a permission request: `staff`, the default, since it can open a shell on the worker; `customer`; or a function of the call. */
    approver?: Approver;
    /** A transcript that a fresh session is told is first compacted to fit this. Default 200000. */
    contextWindow?: number | undefined;
    /** Is given each of the SDK's messages. */
    onMessage?: ((message: SDKMessage) => unknown) | undefined;
  };

/** Stores each call before it runs, and gives the model the steers with its tools' results. */
function hooksFor(
  turn: AgentTurn,
  recorder: QueryRecorder,
  told: string[],
  own: Options["hooks"] = {},
): Options["hooks"] {
  const store: HookCallback = async (input) => {
    if (input.hook_event_name === "PreToolUse" && !input.agent_id)
      await recorder.stored(input.tool_use_id);
    return {};
  };
  const steer: HookCallback = async ({ agent_id }) => {
    const steers = agent_id || turn.stepSignal.aborted ? [] : turn.takeCorrections();
    if (steers.length === 0) return {};
    told.push(...steers.map(({ id }) => id));
    const additionalContext = [STEERED, ...steers.map(({ text }) => text)].join("\n");
    return { hookSpecificOutput: { hookEventName: "PostToolBatch", additionalContext } };
  };
  return {
    ...own,
    PreToolUse: [{ hooks: [store], onFailure: "block" }, ...(own.PreToolUse ?? [])],
    PostToolBatch: [{ hooks: [steer] }, ...(own.PostToolBatch ?? [])],
  };
}

function failureOf(result: SDKResultMessage): Error {
  const message = result.subtype === "success" ? result.result : result.errors.join("\n");
  const status = result.subtype === "success" ? result.api_error_status : undefined;
  return Object.assign(new Error(message || result.subtype), present({ status }));
}

/**
 * `query` on a turn's context, stored as it streams. A steer lands with the next tool results, a
 * redirect at once, an interrupt aborts, and a permission is an approval. Resolves with the SDK's
 * result, or with nothing if an earlier attempt had already finished the reply.
 */
export async function queryTurn(
  turn: AgentTurn,
  options: QueryTurnOptions = {},
): Promise<SDKResultMessage | undefined> {
  const {
    approver,
    timeoutMs,
    holdMs,
    contextWindow = WINDOW,
    onMessage,
    sessionStore,
    ...given
  } = options;
  const hasTools = !Array.isArray(given.tools) || given.tools.length > 0;
  const folders = [given.cwd ?? ".", ...(given.additionalDirectories ?? [])];
  if (hasTools) for (const folder of folders) checkHoldsNoKey(folder);
  const recorder = new QueryRecorder(turn, {
    approver: (call) => approverOf(approver, call) ?? "staff",
  });
  const permissions = new Permissions(turn, recorder, { timeoutMs, holdMs });
  const window = new ContextWindow(turn, { contextWindow });
  const files = new FileFitter(turn);
  const memory = new AgentMemory(turn, "claude-agent-sdk");
  const settings: Options = {
    ...given,
    ...NO_SESSION,
    permissionMode: given.permissionMode ?? "default",
    canUseTool: given.canUseTool ?? permissions.canUseTool,
    // Otherwise a customer's `/clear` would be a command, and `@/etc/passwd` an attachment.
    verbatimPrompts: given.verbatimPrompts ?? true,
    includePartialMessages: true,
    env: await withoutCredentials(given.env ?? process.env, turn.client),
    // Ours would keep the conversation a second time, and count it again.
    sessionStore: sessionStore instanceof TurnlogSessionStore ? undefined : sessionStore,
  };

  async function run(
    known: Recall | undefined,
    unfinished = known?.unfinished ?? [],
  ): Promise<SDKResultMessage | typeof RUN_AGAIN> {
    const opening = openingOf(turn.context);
    const messages = known?.unseen ?? (await window.fit()).slice(opening.length);
    const done = Promise.withResolvers<void>();
    const prompt = promptStream(await retell(turn, messages, files), done.promise);
    const { stepSignal } = turn;
    const told: string[] = [];
    const tokensBefore = recorder.tokens;
    const hooks = hooksFor(turn, recorder, told, given.hooks);
    const systemPrompt = withInstructions(given.systemPrompt, opening);
    stepSignal.throwIfAborted();
    const running = query({
      prompt,
      options: { ...settings, hooks, systemPrompt, resume: known?.id },
    });
    let patience: NodeJS.Timeout | undefined;
    const interrupt = (): void => {
      running.interrupt().catch(() => running.close());
      patience = setTimeout(() => running.close(), INTERRUPT_MS);
    };
    stepSignal.addEventListener("abort", interrupt);
    let stage: "starting" | "started" | "answering" = "starting";
    try {
      for await (const message of running) {
        await onMessage?.(message);
        if (message.type === "system" && message.subtype === "init" && stage === "starting") {
          stage = "started";
          recorder.model = claudeModel(message.model);
          recorder.beginRun();
        }
        const isFirst = message.type === "stream_event" && stage !== "answering";
        if (isFirst) {
          stage = "answering";
          memory.keep(message.session_id, { state: known?.state });
        }
        if (message.type !== "result") {
          // After a Stop the query is read on, since its result says what it used.
          await recorder.write(message).catch((error: unknown) => {
            if (!turn.signal.aborted) throw error;
          });
          if (isFirst) files.accepted(recorder);
          continue;
        }
        // The session is not there to load, as on another machine.
        if (known && message.is_error && stage === "starting") return run(undefined, unfinished);
        const totals = totalsOf(message);
        const used = usedSince(totals, subtractTokens(recorder.tokens, tokensBefore), known);
        const failure = message.is_error ? failureOf(message) : undefined;
        if (failure) recorder.abandon(stepSignal.aborted ? REDIRECTED : toStructuredError(failure));
        await recorder.countTotal([...unfinished, ...recorder.endRun()], used);
        turn.signal.throwIfAborted();
        if (failure && stepSignal.aborted) return RUN_AGAIN;
        const state = failure ? known?.state : { ...totals };
        if (stage === "answering")
          memory.keep(message.session_id, { finished: !failure, state, told });
        if (failure) throw failure;
        return message;
      }
      throw new Error("Claude's process ended without a result.");
    } finally {
      stepSignal.removeEventListener("abort", interrupt);
      clearTimeout(patience);
      done.resolve();
      running.close();
    }
  }

  async function reply() {
    await permissions.takeAnswers();
    const known = await memory.recall();
    // The SDK's session holds the file that was refused.
    return run(files.isLeavingFilesOut ? undefined : known);
  }

  return despiteRefusals(turn, files, () => driveTurn(turn, { recorder, window }, reply));
}
