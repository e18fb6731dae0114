import type { Principal } from "../../protocol/access.ts";
import { offsetGap, TurnlogError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";
import { introduce, newInfo } from "../new-session.ts";
import type { Facts } from "../store/checkpoint.ts";
import {
  importedActivity,
  importedSettings,
  importMessages,
  importTotals,
} from "../transfer/import.ts";
import type { HolderHandlers } from "./handler.ts";

type ImportOrigin = Extract<Facts["origin"], { kind: "import" }>;

/** The session that a page belongs to. The first page creates it, or finds it again by its key. */
function importing(
  holder: Holder,
  params: Params<"session.import">,
  principal: Principal,
): { session: LiveSession; origin: ImportOrigin } {
  const session = holder.within(principal);
  const facts = session?.journal.now.facts;
  const origin =
    facts?.origin.kind === "import" && facts.stage !== "deleting" ? facts.origin : undefined;
  const key = params.idempotency_key ?? null;
  if (session && origin && (params.offset != null || (key !== null && origin.key === key)))
    return { session, origin };
  if (params.offset != null || !params.info) {
    throw new TurnlogError(
      "unknownSession",
      `no import into "${params.session_id}" is in progress`,
    );
  }
  const info = newInfo(params.session_id ?? "", principal, importedSettings(params.info), {
    agent: params.agent,
  });
  const started: ImportOrigin = {
    kind: "import",
    key,
    info: params.info,
    received: params.messages.length,
    throughSeq: 0,
  };
  const created = holder.create(principal, info, {
    stage: "filling",
    origin: started,
    first: (draft) => importMessages(draft, params.messages),
  });
  return { session: created, origin: started };
}

/** Stores what is new in a page, and gives how many messages have come in all. */
function takePage(
  session: LiveSession,
  origin: ImportOrigin,
  { messages, offset, more }: Params<"session.import">,
): number {
  const from = offset ?? 0;
  const end = from + messages.length;
  if (session.stage === "open") {
    if (end <= origin.received) return origin.received;
    throw new TurnlogError("conflict", "this import has had its last page");
  }
  if (from > origin.received) throw offsetGap(origin.received);
  if (!more && end < origin.received) {
    throw new TurnlogError(
      "conflict",
      `the last page must end at message ${origin.received} or later`,
    );
  }
  const next = { ...origin, received: Math.max(origin.received, end) };
  session.commit(
    (draft) => {
      importMessages(draft, messages.slice(origin.received - from));
      if (!more) importTotals(draft, origin.info);
      next.throughSeq = draft.seq;
    },
    {
      facts: { origin: next, stage: more ? "filling" : "open" },
      activeAt: importedActivity(origin.info),
    },
  );
  return next.received;
}

export const importHandlers = {
  async "session.import"(holder, params, principal) {
    const { session, origin } = importing(holder, params, principal);
    const offset = takePage(session, origin, params);
    const done = session.stage === "open";
    await (done ? introduce(session) : session.outbox.reserve());
    return { session_id: session.id, offset, done };
  },
} satisfies HolderHandlers;
