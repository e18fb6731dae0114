import { Model } from "../../platform/model.ts";
import { atMost } from "../../platform/waiting.ts";
import { isModelFailure, modelFailure, noSession, TurnlogError } from "../../protocol/errors.ts";
import { mintId } from "../../protocol/ids.ts";
import { present } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Message, ModelRef } from "../../protocol/messages.ts";
import type { CompressOutcome } from "../../protocol/methods/context.ts";
import type { CoreParams } from "../../protocol/methods/core.ts";
import { estimateTokens } from "../../transcript/estimate.ts";
import { conversationText, excerpts } from "../../transcript/summary/digest.ts";
import type { AskModel } from "../../transcript/summary/summariser.ts";
import { Summariser } from "../../transcript/summary/summariser.ts";
import { sourceOf } from "../announcing/progress.ts";
import { countUnloggedCalls } from "../budgets/unlogged-calls.ts";
import type { Draft } from "../draft.ts";
import { keepResult } from "../idempotency.ts";
import type { LiveSession } from "../live-session.ts";
import type { Journal } from "../store/journal.ts";
import { takeParsed } from "../store/messages.ts";
import { writeCompactionEvent } from "../turn/compaction.ts";
import { renew, requireLease } from "../turn/lease.ts";
import { openStep } from "../turn/steps.ts";
import { aborted, compressed } from "./outcome.ts";
import {
  contextEntries,
  isReplaced,
  type Plan,
  replacedMessages,
  sizeOf,
  stillHolds,
} from "./plan.ts";

// The summary is stored in one commit at the end, so a failure or a crash leaves the context as it
// was. What the model used is stored whether or not its summary is.

type Request = CoreParams<"session.compress">;

const EXCERPT_TOKENS = 4000;
/** How long a finished summary waits for a reply that began while it was written. */
const REPLY_WAIT_MS = 60_000;

interface Summary {
  text: string;
  model?: ModelRef;
  /** Why excerpts stand in for a summary. */
  fallback?: string;
}

/** An agent that waits for the model is alive, so its lease must not run out meanwhile. */
async function underLease<T>(session: LiveSession, id: string, work: Promise<T>): Promise<T> {
  let isDone = false;
  const finish = (): void => {
    isDone = true;
  };
  const done = work.then(finish, finish);
  while (!isDone) {
    const waitMs = await session.write(undefined, (draft) => {
      const lease = requireLease(draft, id);
      return renew(draft, lease, lease.ms / 4).ms / 4;
    });
    await atMost(waitMs, done);
  }
  return work;
}

async function fromModel(session: LiveSession, text: string, request: Request): Promise<Summary> {
  const model = new Model(session.env);
  const cancel = new AbortController();
  const ask: AskModel = async (question) => {
    const answer = await model.ask({ ...question, temperature: 0.3, abortSignal: cancel.signal });
    if (answer.isCut) throw modelFailure("bad_reply", "the model's summary was cut off");
    return answer.text;
  };
  const summariser = new Summariser(ask, model.window, request.focus_topic?.trim());
  const work = summariser.summarise(text);
  try {
    const summary = await (request.lease == null ? work : underLease(session, request.lease, work));
    return { text: summary, model: model.ref };
  } finally {
    cancel.abort();
    await Promise.allSettled([work]);
    await recordCalls(session, model);
  }
}

/** A session that was deleted meanwhile has no log, and the ledger takes them directly. */
async function recordCalls(session: LiveSession, used: Model): Promise<void> {
  const { calls, ref: model } = used;
  if (session.stage === "deleting") {
    await countUnloggedCalls(session.env, sourceOf(session.journal), used);
    throw noSession(session.id);
  }
  await session.write(undefined, (draft) => {
    for (const { tokens, isEstimate } of calls) {
      const estimated = isEstimate && { estimated: true };
      draft.emit("session.usage.recorded", {
        source: "compaction",
        tokens,
        cost: 0,
        model,
        ...estimated,
      });
    }
  });
}

/** A string says why there is none. */
async function summaryOf(
  session: LiveSession,
  plan: Plan,
  request: Request,
): Promise<Summary | string> {
  const { summary, model } = request;
  if (summary != null) return { text: summary, ...present({ model }) };
  const messages = (): IteratorObject<Message> =>
    replacedMessages(session.journal, plan).map(takeParsed);
  try {
    const text = conversationText(messages(), LIMITS.summarisedLength);
    return await fromModel(session, text, request);
  } catch (error) {
    if (!isModelFailure(error)) throw error;
    if (!request.fallback) return `${error.message}; or pass \`summary\`, or \`fallback: true\``;
    const replaced = contextEntries(session.journal).filter((entry) => isReplaced(plan, entry));
    const room = Math.min(EXCERPT_TOKENS, sizeOf(replaced).tokens / 2);
    return { text: excerpts(messages(), room), fallback: error.message };
  }
}

/** A compaction in the middle of another writer's step would split its reply in two. */
async function betweenSteps(session: LiveSession): Promise<void> {
  const until = Date.now() + REPLY_WAIT_MS;
  while (openStep(session.journal.draft()) && session.journal.head.lease) {
    if (Date.now() >= until) {
      throw new TurnlogError("busy", "an agent took the turn meanwhile: compress after it");
    }
    await session.turnChanges.wait(until - Date.now());
  }
}

function commit(
  draft: Draft,
  journal: Journal,
  plan: Plan,
  { text, model, fallback }: Summary,
  { lease }: Request,
): CompressOutcome {
  if (lease != null) requireLease(draft, lease);
  const entries = contextEntries(journal);
  const before = sizeOf(entries);
  if (!stillHolds(journal, plan) || draft.turn.current?.compaction_id) {
    return aborted(before, "stale");
  }
  const kept = entries.filter((entry) => !isReplaced(plan, entry));
  const pinnedIDs = kept.filter(({ position }) => position <= plan.through).map(({ id }) => id);
  const keepID = kept.find(({ position }) => position > plan.through)?.id;
  const metadata = present({ keepID, pinnedIDs: pinnedIDs.length > 0 ? pinnedIDs : null });
  const [id, reason] = [mintId("msg"), lease == null ? "manual" : "auto"];
  const own = estimateTokens({
    id,
    type: "compaction",
    status: "completed",
    time: { created: draft.now },
    reason,
    summary: text,
  });
  const tail = sizeOf(kept);
  const after = { messages: tail.messages + 1, tokens: tail.tokens + own };
  if (after.tokens >= before.tokens) {
    return aborted(before, "would_grow");
  }
  writeCompactionEvent(
    draft,
    {
      type: "session.compaction.ended",
      payload: { inputID: id, reason, text, ...present({ model }) },
    },
    kept[0] && { metadata },
    { tokensBefore: before.tokens, tokensAfter: after.tokens },
  );
  return { ...compressed(before, after, fallback), message_id: id };
}

/** Gets a summary for a plan, and commits it if the plan still holds. */
export async function compress(
  session: LiveSession,
  plan: Plan,
  request: Request,
): Promise<CompressOutcome> {
  const { journal } = session;
  const summary = await summaryOf(session, plan, request);
  if (typeof summary === "string")
    return aborted(sizeOf(contextEntries(journal)), "no_summary", summary);
  if (request.lease == null) await betweenSteps(session);
  return session.write(undefined, (draft) => {
    const outcome = commit(draft, journal, plan, summary, request);
    return outcome.compressed ? keepResult(draft, "compress", request, outcome) : outcome;
  });
}
