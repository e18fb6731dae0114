import { rawArray } from "../../platform/reply.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { CompressOutcome } from "../../protocol/methods/summaries.ts";
import { compress, receiptKey, STALE } from "../compress/compress.ts";
import { aborted, nothingToDo, planned, type Size, sizeOf } from "../compress/outcome.ts";
import {
  contextEntries,
  makePlan,
  type Plan,
  planText,
  replacedMessages,
  stillHolds,
} from "../compress/plan.ts";
import { liveInfoOf, liveUsageOf } from "../hermes/live-info.ts";
import type { LiveSession } from "../live-session.ts";
import { rowsJson } from "../message-reads.ts";
import { requireWriter } from "../turn/lease.ts";
import type { SessionHandlers } from "./handler.ts";

type Request = Params<"session.compress">;
type Planned = CompressOutcome & { plan?: Plan };

/** Kept in memory alone: a compaction that dies with its object has changed nothing. */
const running = new WeakMap<
  LiveSession,
  { key: Request["idempotency_key"]; outcome: Promise<CompressOutcome> }
>();

function outcomeOf(session: LiveSession, request: Request): Planned | Promise<CompressOutcome> {
  const { journal } = session;
  const { idempotency_key: key, dry_run: isDry } = request;
  const size = (): Size => sizeOf(contextEntries(journal));
  if (!isDry) {
    const draft = journal.draft();
    const first = key == null ? undefined : draft.recall<CompressOutcome>(receiptKey(key));
    if (first) return first;
    const other = running.get(session);
    if (key != null && other?.key === key) return other.outcome;
    if (other) throw new TurnlogError("busy", "the session is already being compressed");
    if (draft.turn.current?.compaction_id) {
      return { ...aborted(size(), "the agent is writing a summary itself"), lock_held: true };
    }
    requireWriter(draft, request.lease);
  }
  const plan = makePlan(journal, request);
  if (!plan) return nothingToDo(size());
  if (!stillHolds(journal, plan)) return aborted(size(), STALE);
  if (isDry) return { ...planned(size()), plan };
  const outcome = compress(session, plan, request).finally(() => running.delete(session));
  running.set(session, { key, outcome });
  return outcome;
}

export const compressHandlers = {
  async "session.compress"(session, request, principal) {
    const { plan, ...outcome }: Planned = await outcomeOf(session, request);
    const { journal } = session;
    return {
      ...outcome,
      turn_isolation: false as const,
      usage: liveUsageOf(journal, principal),
      info: liveInfoOf(journal, principal),
      messages: request.omit_messages || request.dry_run ? [] : rowsJson(journal),
      ...(plan && {
        plan: planText(plan),
        to_summarise: rawArray(replacedMessages(journal, plan).map(({ body }) => body)),
      }),
    };
  },
} satisfies SessionHandlers;
