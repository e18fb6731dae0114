import { z } from "zod";
import type { JsonObject } from "../../protocol/json.ts";
import { direction, order, pageQuery, readCursor, readingOrder, writeCursor } from "./cursors.ts";
import { badCursor } from "./errors.ts";
import { fromMessageId } from "./ids.ts";
import { MESSAGE_TYPES } from "./messages.ts";
import type { SessionReader } from "./session-reader.ts";

export const messageQuery = pageQuery.extend({ type: z.enum(MESSAGE_TYPES).optional() });
const messageCursor = z.object({ id: z.string(), order, direction });

/** As in opencode, every page with a message has both cursors: only an empty one marks the end. */
export async function messagePage(
  session: SessionReader,
  query: z.output<typeof messageQuery>,
): Promise<{ data: JsonObject[]; cursor: { previous?: string; next?: string } }> {
  if (query.cursor !== undefined && query.order) throw badCursor("it cannot be given with `order`");
  const from = query.cursor === undefined ? undefined : readCursor(query.cursor, messageCursor);
  const shown = from?.order ?? query.order ?? "desc";
  const messages = await session.messages({
    order: readingOrder(shown, from?.direction),
    after: from && fromMessageId(from.id),
    types: query.type ? [query.type] : MESSAGE_TYPES,
    limit: query.limit,
  });
  const data = await Array.fromAsync(messages);
  if (from?.direction === "previous") data.reverse();
  const beyond = (message: JsonObject | undefined, way: string): string | undefined =>
    message && writeCursor({ id: message.id, order: shown, direction: way });
  return {
    data,
    cursor: { previous: beyond(data[0], "previous"), next: beyond(data.at(-1), "next") },
  };
}
