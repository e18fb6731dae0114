import type { Principal } from "../../protocol/access.ts";
import { noSession, TurnlogError } from "../../protocol/errors.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";
import { interrupt } from "../turn/endings.ts";
import type { HolderHandlers } from "./handler.ts";

// The only calls that erase anything.

export type Purged = "deleted" | "kept" | "absent";

function requireNoTurn({ state }: LiveSession, action: string): void {
  if (!state.turn.current) return;
  throw new TurnlogError(
    "sessionInUse",
    `cannot ${action} a session during a turn: interrupt it first`,
  );
}

/** Deletes the session, turn and all, unless it has been active since `before`. */
export async function purge(
  holder: Holder,
  principal: Principal,
  before: number | undefined,
): Promise<Purged> {
  const session = holder.within(principal);
  if (!session) return "absent";
  if (session.stage === "open") {
    if (before !== undefined && session.journal.now.tally.activeAt >= before) {
      // The record thought it older, and would offer it to the next purge again.
      await session.outbox.flush();
      return "kept";
    }
    session.commit(interrupt);
  }
  await holder.delete();
  return "deleted";
}

export const deletionHandlers = {
  async "session.delete"(holder, { session_id }, principal) {
    const session = holder.within(principal);
    if (!session || session.stage === "filling") throw noSession(session_id, "notStored");
    requireNoTurn(session, "delete");
    await holder.delete();
    return { deleted: session_id };
  },

  async "storage:sessionEvent.deleteBySession"(holder, { idempotency_key: key }, principal) {
    const session = holder.visible(principal);
    if (!session) return { success: true, deletedCount: 0 };
    // Erasing takes the receipts with it, so the keys of erasures are kept apart.
    const earlier = session.journal.slots.get<[key: string, count: number][]>("erasures") ?? [];
    let deletedCount = earlier.find(([used]) => used === key)?.[1];
    if (deletedCount === undefined) {
      requireNoTurn(session, "erase");
      deletedCount = session.journal.now.tally.settled;
      session.eraseLog();
      if (key != null) session.journal.slots.put("erasures", [...earlier, [key, deletedCount]]);
    }
    await session.announced();
    return { success: true, deletedCount };
  },
} satisfies HolderHandlers;
