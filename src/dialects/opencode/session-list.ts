import { z } from "zod";
import { currentCatalog } from "../../api/current-catalog.ts";
import { mapSessions } from "../../api/forward.ts";
import type { Caller } from "../../api/handlers/handler.ts";
import { unlessAbsent } from "../../protocol/errors.ts";
import type { Anchor } from "../../record/index.ts";
import { direction, order, pageQuery, readCursor, readingOrder, writeCursor } from "./cursors.ts";
import { fromSessionId } from "./ids.ts";
import type { SessionInfo } from "./messages.ts";
import { SessionReader } from "./session-reader.ts";

/** A place is known only to the session itself, so a page asks at most this many about theirs. */
const MAX_VISITS = 500;

const text = z.string().max(4096).optional();
const filter = z.object({
  order: order.optional(),
  search: text,
  parentID: text,
  archived: z.enum(["true", "false"]).optional(),
  directory: text,
  project: text,
  subpath: text,
});
const listCursor = filter.extend({
  anchor: z.object({ id: z.string(), time: z.number(), direction }),
});

export const listQuery = pageQuery.extend(filter.shape);

function isAt(info: SessionInfo, wanted: z.infer<typeof filter>): boolean {
  const { location, projectID, subpath = "" } = info;
  return (
    (wanted.directory ?? location.directory) === location.directory &&
    (wanted.project ?? projectID) === projectID &&
    (wanted.subpath ?? subpath) === subpath
  );
}

/** Undefined for a session that was deleted since it was listed. */
function infosOf(caller: Caller, rows: Anchor[]): Promise<(SessionInfo | undefined)[]> {
  const ids = rows.map(({ id }) => id);
  return mapSessions(caller, ids, async (_stub, id) => {
    const outline = await unlessAbsent(new SessionReader(caller, id).outline());
    return outline?.info;
  });
}

export async function listPage(
  caller: Caller,
  { limit, cursor, ...given }: z.output<typeof listQuery>,
): Promise<{ data: SessionInfo[]; cursor: { previous?: string; next?: string } }> {
  const { anchor, ...wanted } =
    cursor === undefined ? { ...given, anchor: undefined } : readCursor(cursor, listCursor);
  const { search, parentID, archived } = wanted;
  const query = {
    order: readingOrder(wanted.order ?? "desc", anchor?.direction),
    title: search,
    parent: parentID === "null" ? null : parentID && fromSessionId(parentID),
    archived: archived && archived === "true",
  };
  const hasPlace = (wanted.directory ?? wanted.project ?? wanted.subpath) !== undefined;
  // Without a place, the spare ones stand in for sessions that have just been deleted.
  const most = Math.max(2 * limit, hasPlace ? MAX_VISITS : 0);
  const found = await (await currentCatalog(caller)).walk({ ...query, after: anchor, limit: most });
  const data: SessionInfo[] = [];
  const visited: Anchor[] = [];
  while (data.length < limit && visited.length < found.length) {
    const rows = found.slice(visited.length, visited.length + limit);
    const infos = await infosOf(caller, rows);
    for (const [index, row] of rows.entries()) {
      if (data.length === limit) break;
      const info = infos[index];
      if (info && isAt(info, wanted)) data.push(info);
      visited.push(row);
    }
  }
  if (anchor?.direction === "previous") for (const list of [data, visited]) list.reverse();
  if (data.length === 0 && found.length < most) return { data, cursor: {} };
  const beyond = (row: Anchor | undefined, way: string): string =>
    writeCursor({ ...wanted, anchor: { ...row, direction: way } });
  return {
    data,
    cursor: { previous: beyond(visited[0], "previous"), next: beyond(visited.at(-1), "next") },
  };
}
