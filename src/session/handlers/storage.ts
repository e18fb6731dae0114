import { rawArray } from "../../platform/reply.ts";
import type { Principal } from "../../protocol/access.ts";
import type { StorageEvent } from "../../protocol/events.ts";
import { eventPage, eventsById } from "../event-reads.ts";
import type { Holder } from "../holder.ts";
import { newInfo } from "../new-session.ts";
import { writeStorageEvents } from "../turn/caller-events.ts";
import type { HolderHandlers } from "./handler.ts";

async function append(
  holder: Holder,
  events: StorageEvent[],
  principal: Principal,
): Promise<{ success: true }> {
  const session = holder.visible(principal);
  if (session) {
    const stored = session.journal.log.seqsOf(events.map(({ eventId }) => eventId));
    await session.write((draft) =>
      writeStorageEvents(draft, events, new Set(stored.map(({ id }) => id))),
    );
    return { success: true };
  }
  const info = newInfo(events[0]?.sessionId ?? "", principal);

  await holder
    .createForWrite(principal, info, (draft) => writeStorageEvents(draft, events, new Set()))
    .announced();
  return { success: true };
}

/** An unknown session reads as an empty one. */
export const storageHandlers = {
  "storage:sessionEvent.append": (holder, { event }, principal) =>
    append(holder, [event], principal),
  "storage:sessionEvent.appendMany": (holder, { events }, principal) =>
    append(holder, events, principal),

  "storage:sessionEvent.getEvents"(holder, { options }, principal) {
    const journal = holder.visible(principal)?.journal;
    if (!journal) return { events: [], nextCursor: null, totalCount: 0 };
    const { items, nextCursor } = eventPage(journal, options ?? {});
    return { events: rawArray(items), nextCursor, totalCount: journal.now.tally.settled };
  },

  "storage:sessionEvent.getByIds"(holder, { eventIds }, principal) {
    const journal = holder.visible(principal)?.journal;
    return { events: journal ? rawArray(eventsById(journal, eventIds)) : [] };
  },
} satisfies HolderHandlers;
