import { and, eq, sql } from "drizzle-orm";
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { RecordDatabase, SessionKey } from "./database.ts";
import { passages } from "./schema.ts";

/** Below this, erasing passage by passage is quick enough. */
const MANY_PASSAGES = 500;
/** Taking one passage out of the index costs about as much as rewriting this many of its pages. */
const PAGES_PER_PASSAGE = 10;
/** Rewriting more would hold D1 for seconds. */
const MAX_PAGES = 50_000;

/** FTS5 takes its commands as inserts. */
const commands = sqliteTable("search", { search: text(), rank: integer() });

/**
 * Erases all of a large session's passages at once, if rewriting the index without their words is
 * quicker than picking them out. It is one batch, so no crash leaves a word behind.
 */
export async function eraseManyPassages(
  db: RecordDatabase,
  { tenant, id }: SessionKey,
): Promise<void> {
  const own = and(eq(passages.tenant, tenant), eq(passages.sessionId, id));
  const count = await db.$count(passages, own);
  if (count < MANY_PASSAGES) return;
  const affordable = Math.min(count * PAGES_PER_PASSAGE, MAX_PAGES);
  const isLarger = await db.all(sql`select id from search_data limit 1 offset ${affordable}`);
  if (isLarger.length > 0) return;
  const pickOut = (rank: 0 | 1) =>
    db.insert(commands).values({ search: "secure-delete", rank: sql.raw(`${rank}`) });
  await db.batch([
    pickOut(0),
    db.delete(passages).where(own),
    db.insert(commands).values({ search: "optimize" }),
    pickOut(1),
  ]);
}
