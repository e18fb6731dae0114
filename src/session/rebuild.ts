import { atMost } from "../platform/waiting.ts";
import { logFailure } from "../protocol/failure.ts";
import { openRecord, type SessionKey } from "../record/database.ts";
import { SessionWriter } from "../record/session-writer.ts";
import type { Holder } from "./holder.ts";

/** After this long the caller moves on, and the outbox finishes from its checkpoint. */
const WAIT_MS = 10_000;

export type Rebuilt = "rebuilt" | "pending" | "absent";

/** Makes the record agree with this object. `key` names the rows to remove if it holds no session. */
export async function rebuildRecord(holder: Holder, key?: SessionKey): Promise<Rebuilt> {
  if (holder.session?.stage === "filling") {
    await holder.session.outbox.reserve();
    return "absent";
  }
  const session = holder.visible({});
  if (!session) {
    if (key) await new SessionWriter(openRecord(holder.env.DB), key, "").erase();
    // One may have been created, and recorded, while the rows were being removed.
    return key && holder.visible({}) ? rebuildRecord(holder, key) : "absent";
  }
  await session.outbox.forget();
  session.reschedule();
  let outcome: Rebuilt = "pending";
  const flushing = session.outbox.flush().then(
    () => {
      outcome = "rebuilt";
    },
    (error: unknown) => logFailure(error, { chore: "rebuild" }),
  );
  await atMost(WAIT_MS, flushing);
  return outcome;
}
