import { sessionStub } from "../../platform/env.ts";
import { unwrap } from "../../platform/outcome.ts";
import { type Body, Encoded, encode } from "../../platform/reply.ts";
import type { Principal } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { newSessionId, sha256 } from "../../protocol/ids.ts";
import { present } from "../../protocol/json.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import { openRecord } from "../../record/database.ts";
import { SessionWriter } from "../../record/session-writer.ts";
import { spokenText } from "../../transcript/parts.ts";
import { fitTitle } from "../../transcript/title.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";
import { rowsJson } from "../message-reads.ts";
import {
  branchTitle,
  inherited,
  introduce,
  madeResult,
  newInfo,
  type Settings,
} from "../new-session.ts";
import type { Cut } from "../store/checkpoint.ts";
import { parsed } from "../store/messages.ts";
import type { SessionHandlers } from "./handler.ts";

/** What a parent asks of the object that is to hold its branch. */
export interface BranchOrder {
  principal: Principal;
  /** The new session's `SessionInfo`, as JSON. */
  info: string;
  cut: Cut;
  /** The caller chose the title, so it must be free rather than be numbered. */
  isNamed: boolean;
  withRows: boolean;
}

type BranchParams = Omit<Params<"session.branch">, "session_id">;

async function branch(
  parent: LiveSession,
  params: BranchParams,
  principal: Principal,
  { withRows = false, settings = {} }: { withRows?: boolean; settings?: Settings },
): Promise<Encoded> {
  const { message_id: messageId, before_message_id: beforeMessageId, count } = params;
  const cut = present({
    messageId,
    beforeMessageId,
    count: count != null && count > 0 ? count : null,
  });
  if (Object.keys(cut).length > 1) {
    throw new TurnlogError(
      "badParams",
      "expected only one of `message_id`, `before_message_id` and `count`",
    );
  }
  // The parent's title must be on record before its branch can be numbered after it.
  await introduce(parent);
  const { session } = parent.state;
  const id = await newSessionId(parent.tenant, session.profile, params.idempotency_key);
  if (id === parent.id)
    throw new TurnlogError("conflict", "idempotency_key: this key made the parent");
  const name = fitTitle(params.name);
  const own = { title: name ?? branchTitle(session), kind: params.kind ?? "branch" } as const;
  const info = JSON.stringify(newInfo(id, principal, inherited(session), settings, own));
  const order = { principal, info, cut, isNamed: name !== null, withRows };
  return new Encoded(unwrap(await sessionStub(parent.env, parent.tenant, id).becomeBranch(order)));
}

/** The child's part. A repeated order finds the branch made, or joins the copy under way. */
export async function becomeBranch(holder: Holder, order: BranchOrder): Promise<Body> {
  const { principal, cut } = order;
  const info: SessionInfo = JSON.parse(order.info);
  if (!holder.session && order.isNamed) {
    const key = { tenant: principal.tenant, id: info.session_id };
    if (
      await new SessionWriter(openRecord(holder.env.DB), key, info.profile).isTitleTaken(
        info.title ?? "",
      )
    ) {
      throw new TurnlogError("branchFailed", "name: another session has this title");
    }
  }
  const made =
    holder.within(principal) ??
    holder.create(principal, info, {
      stage: "filling",
      origin: { kind: "branch", cut },
      owesParent: true,
    });
  const isRepeat =
    made.journal.now.facts.origin.kind === "branch" &&
    made.state.session.parent_session_id === info.parent_session_id;
  if (!isRepeat)
    throw new TurnlogError("conflict", "idempotency_key: this key made another session");
  await holder.copied();
  const child = holder.visible(principal);
  if (!child) throw new TurnlogError("unavailable", "the branch is not ready; repeat the call");
  await introduce(child);
  const { title, parent_session_id: parent } = child.state.session;
  const rows = order.withRows ? { messages: rowsJson(child.journal) } : { messages_omitted: true };
  return encode({ ...madeResult(child, principal), title, parent, ...rows });
}

export const branchingHandlers = {
  "session.branch": (parent, params, principal) =>
    branch(parent, params, principal, { withRows: true }),
  "session.branch_whole": (parent, params, principal) => branch(parent, params, principal, {}),
  "session.branch_stored": (parent, { cols, source, cwd, idempotency_key }, principal) =>
    branch(parent, { idempotency_key }, principal, {
      settings: { cols, source, cwd: cwd?.trim() || null },
    }),

  async "session.merge"(child, params, principal) {
    const parentId = child.state.session.parent_session_id;
    if (parentId === null)
      throw new TurnlogError("badValue", "this session has no parent to merge into");
    if (params.text == null && child.state.turn.current) {
      throw new TurnlogError("busy", "the child is still in its turn: wait for it, or give `text`");
    }
    const lastReply = (): string | undefined =>
      child.journal.messages
        .scan({ order: "desc", type: "assistant" })
        .map((row) => spokenText(parsed(row)))
        .find((text) => text.trim());
    const text = params.text ?? lastReply() ?? "";
    const content = {
      text,
      resultJson: JSON.stringify(params.result ?? { text }),
      deliver: params.deliver ?? true,
    };
    // Without a key, a retry is the same content from a child that has not moved on.
    const identity =
      params.idempotency_key ??
      (await sha256(JSON.stringify([child.journal.now.tally.seq, content])));
    const merge = { childSessionId: child.id, identity, ...content };
    const reach = { ...principal, profile: child.state.session.profile };
    const merged = unwrap(
      await sessionStub(child.env, child.tenant, parentId).takeMerge(reach, merge),
    );
    return { parent_session_id: parentId, ...merged };
  },
} satisfies SessionHandlers;
