import type { Message } from "../protocol/messages.ts";
import type { Params } from "../protocol/methods/index.ts";
import type { CallOptions, Turnlog } from "./turnlog.ts";

/** Every message of a session, fetched a page at a time. `limit` is the size of a page. */
export async function* listMessages(
  client: Turnlog,
  params: Params<"message.list">,
  options?: CallOptions,
): AsyncGenerator<Message, void> {
  let { cursor } = params;
  do {
    const page = await client.call("message.list", { limit: 500, ...params, cursor }, options);
    yield* page.messages;
    cursor = page.next_cursor;
  } while (cursor !== null);
}
