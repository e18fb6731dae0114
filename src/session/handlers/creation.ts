import { sessionStub } from "../../platform/env.ts";
import { unwrap } from "../../platform/outcome.ts";
import type { Principal } from "../../protocol/access.ts";
import { noSession, TurnlogError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import { fitTitle } from "../../transcript/title.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";
import { rowsJson } from "../message-reads.ts";
import { branchTitle, inherited, introduce, madeResult, newInfo } from "../new-session.ts";
import { seedMessage } from "../seeds.ts";
import { importedActivity, importedSettings, importMessages, importTotals } from "../transfer.ts";
import type { HolderHandlers } from "./handler.ts";

const SERVICE_TIERS = new Map(
  Object.entries({
    priority: ["fast", "priority", "on"],
    ultrafast: ["ultrafast", "ultra"],
    auto: ["auto"],
    cold: ["cold"],
    "": ["", "normal", "default", "standard", "off", "none"],
  }).flatMap(([tier, words]) => words.map((word) => [word, tier])),
);

function serviceTier({ service_tier, fast }: Params<"session.create">): string | undefined {
  if (service_tier == null) return fast == null ? undefined : fast ? "priority" : "";
  const tier = SERVICE_TIERS.get(service_tier.trim().toLowerCase());
  if (tier !== undefined) return tier;
  throw new TurnlogError(
    "badValue",
    "service_tier: expected priority, ultrafast, auto, cold or normal",
  );
}

function create(
  holder: Holder,
  params: Params<"session.create">,
  principal: Principal,
  parent?: SessionInfo,
): LiveSession {
  const seeds = params.messages ?? [];
  const isBranch = parent && seeds.length > 0;
  const info = newInfo(params.session_id ?? "", principal, parent ? inherited(parent) : {}, {
    agent: params.agent,
    metadata: params.metadata,
    source: params.source,
    model: params.model,
    provider: params.provider,
    reasoning_effort: params.reasoning_effort,
    cols: params.cols,
    hidden: params.hidden,
    close_on_disconnect: params.close_on_disconnect,
    cwd: params.cwd?.trim() || null,
    service_tier: serviceTier(params),
    title: isBranch ? branchTitle(parent) : fitTitle(params.title),
    kind: parent && (params.kind ?? (isBranch ? "branch" : "subagent")),
  });
  return holder.create(principal, info, {
    owesParent: parent !== undefined,
    first(draft) {
      for (const message of seeds.flatMap((seed) => seedMessage(seed, info) ?? [])) {
        draft.emit("session.message.appended", { message });
      }
    },
  });
}

/** The session that a page belongs to. The first page creates it, or finds it again by its key. */
function importing(
  holder: Holder,
  params: Params<"session.import">,
  principal: Principal,
): LiveSession {
  const session = holder.within(principal);
  const facts = session?.journal.now.facts;
  const origin =
    facts?.origin.kind === "import" && facts.stage !== "deleting" ? facts.origin : undefined;
  const key = params.idempotency_key ?? null;
  if (session && origin && (params.offset != null || (key !== null && origin.key === key)))
    return session;
  if (params.offset != null || !params.info) {
    throw new TurnlogError(
      "unknownSession",
      `no import into "${params.session_id}" is in progress`,
    );
  }
  const info = newInfo(params.session_id ?? "", principal, importedSettings(params.info), {
    agent: params.agent,
  });
  const started = {
    kind: "import",
    key,
    info: params.info,
    received: params.messages.length,
    throughSeq: 0,
  } as const;
  return holder.create(principal, info, {
    stage: "filling",
    origin: started,
    first: (draft) => importMessages(draft, params.messages),
  });
}

export const creationHandlers = {
  async "session.create"(holder, params, principal) {
    const parentId = holder.session ? undefined : params.parent_session_id;
    const parent =
      parentId == null
        ? undefined
        : unwrap(await sessionStub(holder.env, principal.tenant, parentId).describe(principal));
    const session =
      holder.visible(principal) ?? create(holder, params, principal, parent && JSON.parse(parent));
    await introduce(session);
    return { ...madeResult(session, principal), messages: rowsJson(session.journal) };
  },

  async "session.import"(holder, params, principal) {
    const session = importing(holder, params, principal);
    const { stage, origin } = session.journal.now.facts;
    if (origin.kind !== "import") throw new Error("not an import");
    const from = params.offset ?? 0;
    const received = Math.max(origin.received, from + params.messages.length);
    if (stage === "open" && received > origin.received) {
      throw new TurnlogError("conflict", "this import has had its last page");
    }
    if (from > origin.received) {
      throw new TurnlogError("offsetGap", `offset: expected ${origin.received} or less`, {
        expected: origin.received,
      });
    }
    if (stage === "filling") {
      const next = { ...origin, received };
      const done = !params.more;
      if (done && from + params.messages.length < received) {
        throw new TurnlogError(
          "conflict",
          `the last page must end at message ${received} or later`,
        );
      }
      session.commit(
        (draft) => {
          importMessages(draft, params.messages.slice(origin.received - from));
          if (done) importTotals(draft, origin.info);
          next.throughSeq = draft.seq;
        },
        {
          facts: { origin: next, stage: done ? "open" : "filling" },
          activeAt: importedActivity(origin.info),
        },
      );
    }
    const done = session.journal.now.facts.stage === "open";
    await (done ? introduce(session) : session.outbox.reserve());
    return { session_id: session.id, offset: received, done };
  },

  async "session.delete"(holder, { session_id }, principal) {
    const session = holder.within(principal);
    if (!session || session.journal.now.facts.stage === "filling") {
      throw noSession(session_id, "notStored");
    }
    if (session.state.turn.current) {
      throw new TurnlogError(
        "sessionInUse",
        "cannot delete a session during a turn: interrupt it first",
      );
    }
    await holder.delete();
    return { deleted: session_id };
  },
} satisfies HolderHandlers;
