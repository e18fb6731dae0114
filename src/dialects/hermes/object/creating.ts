import { operation, perform } from "../../../platform/operation.ts";
import { Encoded, encode } from "../../../platform/reply.ts";
import { newSessionId } from "../../../platform/root-key.ts";
import type { Principal } from "../../../protocol/access.ts";
import type { Call } from "../../../protocol/admit.ts";
import { hermesError } from "../../../protocol/compat/hermes/codes.ts";
import { TurnlogError } from "../../../protocol/errors.ts";
import type { Params } from "../../../protocol/methods/index.ts";
import type { Seed } from "../../../protocol/methods/sessions.ts";
import { recordOf } from "../../../record/index.ts";
import { branching } from "../../../session/branching/handlers.ts";
import { creation } from "../../../session/creation/handlers.ts";
import { awaitListed } from "../../../session/creation/new-session.ts";
import { seedText } from "../../../session/creation/seeds.ts";
import type { DialectFeature } from "../../../session/feature.ts";
import type { LiveSession } from "../../../session/live-session.ts";
import type { SessionView } from "../../../session/reads/view.ts";
import type { SessionSlot } from "../../../session/session-slot.ts";
import { takeParsed } from "../../../session/store/messages.ts";
import { spokenText } from "../../../transcript/parts.ts";
import { fitTitle } from "../../../transcript/title.ts";
import type { RowOptions } from "../view/rows.ts";
import { isOnGateway } from "../view/rows.ts";
import { rowCount, rowsJson } from "./history.ts";
import { liveInfoOf } from "./live-info.ts";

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
  throw hermesError("badValue", "service_tier: expected priority, ultrafast, auto, cold or normal");
}

/** Hermes keeps the text of the roles that it knows, and drops the rest without a word. */
function textOnly(seed: Seed): Seed[] {
  const { role, hidden, display_kind } = seed;
  const isKnown = role === "user" || role === "assistant" || role === "system";
  return isKnown ? [{ role, hidden, display_kind, text: seedText(seed) }] : [];
}

/** What every creating method answers with, besides the core's `session`. */
function madeFields(session: LiveSession, principal: Principal, options: RowOptions) {
  const { id } = session;
  const view = session.view(principal);
  return {
    session: session.info(principal),
    session_id: id,
    stored_session_id: id,
    message_count: rowCount(view, options),
    info: liveInfoOf(view, principal),
  };
}

const describeBranch = operation(
  "hermes.describeBranch",
  (slot: SessionSlot, principal: Principal, options: RowOptions & { withRows: boolean }) =>
    slot.reading(() => {
      const child = slot.require(principal);
      const { title, parent_session_id: parent } = child.state.session;
      const rows = options.withRows
        ? { messages: rowsJson(child.view(principal), options) }
        : { messages_omitted: true };
      return encode({ ...madeFields(child, principal, options), title, parent, ...rows });
    }),
);

/** The last of the first `count` messages with text; undefined to keep all. */
function lastKept(view: SessionView, count: number | null | undefined): string | undefined {
  if (count == null || count <= 0) return undefined;
  const spoken = view.messages.scan().filter((row) => spokenText(takeParsed(row)).trim());
  return spoken.drop(count - 1).next().value?.id;
}

/** A retry finds its own branch holding the name. */
async function requireFreeName(
  parent: LiveSession,
  name: string,
  key: string | null | undefined,
  principal: Principal,
): Promise<void> {
  await awaitListed(parent);
  const { env, tenant, state } = parent;
  const id = newSessionId(env, principal, state.session.profile, key);
  if (await recordOf(env).writer({ tenant, id }, state.session.profile).isTitleTaken(name)) {
    throw new TurnlogError("conflict", "name: another session has this title");
  }
}

async function branch(
  parent: LiveSession,
  params: Params<"session.branch">,
  principal: Principal,
  call: Call,
): Promise<Encoded> {
  const name = fitTitle(params.name);
  if (name !== null) await requireFreeName(parent, name, params.idempotency_key, principal);
  const message_id = params.message_id ?? lastKept(parent.view(principal), params.count);
  const wanted = { ...params, title: name ?? params.title, message_id };
  const { session } = await branching.handlers["session.branch"](parent, wanted, principal);
  const options = { withRows: !params.omit_messages, guesses: isOnGateway(call) };
  return new Encoded(
    await perform(parent.peer(session.session_id), describeBranch, principal, options),
  );
}

export const creating = {
  operations: [describeBranch],
  slotHandlers: {
    async "session.create"(slot, params, principal, call) {
      const guesses = isOnGateway(call);
      const seeds = guesses ? params.messages?.flatMap(textOnly) : params.messages;
      const messages = seeds?.map((seed) =>
        seed.display_kind === "hidden" ? { ...seed, hidden: true } : seed,
      );
      // Hermes names a seeded child after its parent, whatever title it is given.
      const isBranch = guesses && params.parent_session_id != null && messages?.length;
      const title = isBranch ? null : params.title;
      const wanted = { ...params, messages, title, service_tier: serviceTier(params) };
      const isRepeat = slot.session !== undefined;
      await creation.slotHandlers["session.create"](slot, wanted, principal);
      const reply = (): Encoded => {
        const session = slot.require(principal);
        const fields = madeFields(session, principal, { guesses });
        const rows = rowsJson(session.view(principal), { guesses });
        return new Encoded(encode({ ...fields, messages: rows }));
      };
      // A new session holds what the request brought, and an earlier one may have grown to any size.
      return isRepeat ? slot.reading(reply, call) : reply();
    },
  },
  handlers: {
    "session.branch": branch,
    "session.branch_whole": (parent, params, principal, call) =>
      branch(parent, { ...params, omit_messages: true }, principal, call),
    "session.branch_stored": (parent, params, principal, call) =>
      branch(parent, { ...params, session_id: parent.id, omit_messages: true }, principal, call),
  },
} satisfies DialectFeature;
