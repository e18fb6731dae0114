import { z } from "zod";
import { eventStream } from "../../api/event-stream.ts";
import { Follower } from "../../api/follower.ts";
import { createdEvent, toDurable } from "./events.ts";
import type { SessionReader } from "./session-reader.ts";

export const logQuery = z.object({
  after: z
    .string()
    .regex(/^(0|[1-9]\d{0,14})$/, "expected a `seq`")
    .transform(Number)
    .optional(),
  follow: z.stringbool().default(false),
});

const sent = (item: object | undefined): string =>
  item ? `data: ${JSON.stringify(item)}\n\n` : "";

/** The stored events, one `log.synced`, and then, with `follow`, the live ones. */
export async function logStream(
  session: SessionReader,
  { after, follow }: z.output<typeof logQuery>,
): Promise<Response> {
  const { env, principal, signal } = session.caller;
  const { info, erasedThrough } = await session.outline();
  const cursor = { after: Math.max(after ?? 0, erasedThrough) };
  const follower = await Follower.open(env, principal, session.id, cursor);
  let opening = after === undefined ? sent(createdEvent(session.id, info)) : "";
  let isSynced = false;
  return eventStream(follower, signal, (frame) => {
    const { method, params } = frame.takeNotification();
    let text = opening;
    opening = "";
    if (method === "events") text += params.events.map(toDurable).map(sent).join("");
    if (method === "synced" && !isSynced) {
      isSynced = true;
      text += sent({ type: "log.synced", aggregateID: info.id, seq: params.seq });
      if (!follow) follower.close();
    }
    return text;
  });
}
