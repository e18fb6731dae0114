import type { SessionRow } from "../protocol/methods/catalog.ts";
import type { Params } from "../protocol/methods/index.ts";
import type { CallOptions, Turnlog } from "./turnlog.ts";

/** Every session that matches, latest activity first. `limit` is the size of a page. */
export async function* listSessions(
  client: Turnlog,
  params: Params<"session.list"> = {},
  options?: CallOptions,
): AsyncGenerator<SessionRow, void> {
  let { cursor } = params;
  do {
    const page = await client.call("session.list", { limit: 1000, ...params, cursor }, options);
    yield* page.sessions;
    cursor = page.next_cursor;
  } while (cursor !== null);
}
