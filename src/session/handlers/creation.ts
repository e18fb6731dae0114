import { sessionStub } from "../../platform/env.ts";
import { unwrap } from "../../platform/outcome.ts";
import type { Principal } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import { fitTitle } from "../../transcript/title.ts";
import { seedMessage } from "../hermes/seeds.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";
import { rowsJson } from "../message-reads.ts";
import { branchTitle, inherited, introduce, madeResult, newInfo } from "../new-session.ts";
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
  if (service_tier == null && fast == null) return undefined;
  if (service_tier == null) return fast ? "priority" : "";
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
} satisfies HolderHandlers;
