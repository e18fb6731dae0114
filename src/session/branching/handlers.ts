import { keyReused } from "../../platform/digest.ts";
import { operation, perform } from "../../platform/operation.ts";
import { newSessionId } from "../../platform/root-key.ts";
import type { Principal } from "../../protocol/access.ts";
import { isCustomer } from "../../protocol/access.ts";
import { hasKind, TurnlogError } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import type { CoreParams, CoreResult } from "../../protocol/methods/core.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import { fitTitle } from "../../transcript/title.ts";
import {
  awaitListed,
  branchTitle,
  inherited,
  newInfo,
  settingsIn,
} from "../creation/new-session.ts";
import type { Feature } from "../feature.ts";
import { requestDigest } from "../idempotency.ts";
import type { LiveSession } from "../live-session.ts";
import type { SessionSlot } from "../session-slot.ts";
import type { Cut } from "../store/checkpoint.ts";
import { BranchCopy } from "./copy.ts";
import { customerCut, withinAllowance } from "./customer.ts";
import { adopt, parentNotice } from "./lineage.ts";
import { mergeIntoParent, takeMerge } from "./merge.ts";
import { branchPage, branchRange } from "./source.ts";
import { branchPieces } from "./store-pieces.ts";

const copies = new WeakMap<LiveSession, BranchCopy>();

/** The child's part. A repeat finds the branch made, or joins the copy under way. */
const becomeBranch = operation(
  "becomeBranch",
  async (slot: SessionSlot, principal: Principal, info: SessionInfo, cut: Cut, digest: string) => {
    const origin = { kind: "branch", cut } as const;
    const made =
      slot.within(principal) ??
      slot.create(principal, info, {
        stage: "filling",
        origin,
        owesParent: true,
        requestDigest: digest,
      });
    if (made.journal.current.lifecycle.requestDigest !== digest) throw keyReused();
    await copies.get(made)?.finish();
    const child = slot.visible(principal);
    if (!child) throw new TurnlogError("unavailable", "the branch is not ready; repeat the call");
    await awaitListed(child);
    return child.info(principal);
  },
);

const isMade = operation("isBranchMade", (slot: SessionSlot) => slot.session !== undefined);

/** The parent's part: it names the child, and has that copy its history. */
async function branch(
  parent: LiveSession,
  params: CoreParams<"session.branch">,
  principal: Principal,
): Promise<CoreResult<"session.branch">> {
  // The parent's title must be on record before its branch can be numbered after it.
  await awaitListed(parent);
  const { session } = parent.state;
  const id = newSessionId(parent.env, principal, session.profile, params.idempotency_key);
  if (id === parent.id) throw keyReused();
  const info = newInfo(id, principal, inherited(session), settingsIn(params), {
    title: fitTitle(params.title) ?? branchTitle(session),
    kind: params.kind ?? "branch",
  });
  // What the backend set on the parent outranks what it signed into the token.
  info.metadata = { ...info.metadata, ...session.metadata };
  const given = present({
    messageId: params.message_id,
    beforeMessageId: params.before_message_id,
  });
  const digest = requestDigest({ ...params, session_id: parent.id, omit_messages: undefined });
  const copy = (cut: Cut): Promise<SessionInfo> =>
    perform(parent.peer(id), becomeBranch, principal, info, cut, digest);
  if (!isCustomer(principal)) return { session: await copy(given) };
  const own = (): Promise<SessionInfo> => copy(customerCut(parent, principal, given));
  return {
    session: await withinAllowance(parent, own).catch(async (error: unknown) => {
      // A retry would count the branch that it made the first time.
      const isOver = hasKind(error, "overBudget");
      if (isOver && (await perform(parent.peer(id), isMade))) return own();
      throw error;
    }),
  };
}

export const branching = {
  handlers: { "session.branch": branch, "session.merge": mergeIntoParent },
  operations: [becomeBranch, isMade, branchRange, branchPage, branchPieces, adopt, takeMerge],
  onOpen(session, slot) {
    const remove = async (): Promise<void> => {
      if (slot.session === session) await slot.delete();
    };
    const copy = new BranchCopy(session, remove);
    copies.set(session, copy);
    session.tasks.add("branch", copy);
    session.tasks.add("parent", parentNotice(session, remove), { isUrgent: true });
  },
} satisfies Feature;
