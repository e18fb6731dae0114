import { LARGE_BYTES, noRoom, objectMemory } from "../../platform/memory.ts";
import type { Call } from "../../protocol/admit.ts";
import type { Journal } from "../store/journal.ts";

/**
 * Runs a read of a session's content once the isolate has room for it. A `call` that holds room for
 * its request is refused if there is none now, since two such calls would wait for each other.
 */
export function reading<T>(
  journal: Journal | undefined,
  read: () => T | Promise<T>,
  { room }: Pick<Call, "room"> = {},
): Promise<T> {
  const weight = journal?.pageWeight ?? 0;
  if (weight === 0 || !room || room.bytes < LARGE_BYTES) {
    return objectMemory.within(weight, async () => read(), { caller: journal, isRead: true });
  }
  const wish = { replacing: room.release, isRead: true };
  if (!objectMemory.makeRoom(weight + room.bytes, wish)) return Promise.reject(noRoom());
  const release = objectMemory.hold(weight);
  return Promise.try(read).finally(release);
}
