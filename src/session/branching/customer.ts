import pLimit, { type LimitFunction } from "p-limit";
import type { Principal } from "../../protocol/access.ts";
import { noMessage } from "../../protocol/errors.ts";
import { sourceOf } from "../announcing/progress.ts";
import { checkStorage } from "../budgets/storage.ts";
import { lastOpeningId } from "../editing/rewind.ts";
import type { LiveSession } from "../live-session.ts";
import type { Cut } from "../store/checkpoint.ts";
import { takeParsed } from "../store/messages.ts";

// What a customer's branch must keep, and how much it may store.

/** A customer names only messages that it is shown, and keeps the opening ones and those for staff. */
export function customerCut(parent: LiveSession, principal: Principal, cut: Cut): Cut {
  const id = cut.messageId ?? cut.beforeMessageId;
  if (id === undefined) return cut;
  const position = parent.view(principal).messages.positionOf(id);
  if (position === undefined) throw noMessage(id);
  const { messages } = parent.journal;
  const opening = lastOpeningId(messages.scan().map(takeParsed));
  const isEarly = opening !== undefined && position <= (messages.positionOf(opening) ?? 0);
  return { ...(isEarly ? { messageId: opening } : cut), keepsForStaff: true };
}

const queues = new WeakMap<LiveSession, LimitFunction>();

/**
 * A branch is the one method by which a customer stores more than it sends. A session makes them one
 * at a time, so each is checked against a total that has the one before.
 */
export function withinAllowance<T>(parent: LiveSession, copy: () => Promise<T>): Promise<T> {
  const inOrder = queues.get(parent) ?? pLimit(1);
  queues.set(parent, inOrder);
  return inOrder(async () => {
    parent.requireStored();
    await checkStorage(parent.env, sourceOf(parent.journal), parent.journal.bytes, "a branch");
    parent.requireStored();
    return copy();
  });
}
