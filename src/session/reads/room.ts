import { objectMemory } from "../../platform/memory.ts";
import type { Call } from "../../protocol/admit.ts";
import type { Journal } from "../store/journal.ts";

/**
 * Runs a read of a session's content once the isolate has room for it. A `call` whose request holds
 * room gives that up and waits for both, or it would wait for itself.
 */
export function reading<T>(
  journal: Journal | undefined,
  read: () => T | Promise<T>,
  call?: Call,
): Promise<T> {
  const weight = journal?.pageWeight ?? 0;
  const own = weight > 0 ? call?.room : undefined;
  own?.release();
  const wish = { caller: journal, isRead: true };
  return objectMemory.within(weight + (own?.bytes ?? 0), async () => read(), wish);
}
