import { and, asc, desc, eq, isNotNull, not, notInArray, type SQL, sql } from "drizzle-orm";
import { hasCustomerView, type Principal } from "../protocol/access.ts";
import type { CoreParams, CoreResult } from "../protocol/methods/core.ts";
import { withCustomerMetadata } from "../transcript/customer/metadata.ts";
import { cleanTitle, splitTitle } from "../transcript/title.ts";
import { type RecordDatabase, sessionsBy, visibleTo, withinReach } from "./database.ts";
import { firstRows } from "./merging.ts";
import type { Spread } from "./placement/spread.ts";
import { sessions } from "./schema.ts";
import { foldOldTitles, titleHolds } from "./search-titles.ts";
import { passesFilter } from "./session-filter.ts";

// The lists that people see.

const DEFAULT_ROWS = 200;
const MAX_ROWS = 1000;
const NOT_SUBAGENT = sql`(${sessions.kind} is not 'subagent')`;

export interface ListQuery extends CoreParams<"session.list"> {
  /** An exact title. It finds hidden sessions and subagents too. */
  title?: string | null;
  withoutSources?: string[];
}

type Listed = CoreResult<"session.list">;

function toRow(row: typeof sessions.$inferSelect): Listed["sessions"][number] {
  return {
    session_id: row.id,
    title: row.title ?? "",
    preview: row.preview,
    source: row.source,
    profile: row.profile,
    agent: row.agent,
    model: row.model,
    status: row.status,
    outcome: row.outcome,
    hidden: row.hidden,
    archived: row.archived,
    kind: row.kind,
    cost: row.cost,
    created_at: row.createdAt ?? 0,
    updated_at: row.updatedAt ?? 0,
    message_count: row.messageCount,
    parent_session_id: row.parentSessionId,
    metadata: JSON.parse(row.metadata ?? "null"),
    user_metadata: JSON.parse(row.userMetadata ?? "null"),
  };
}

function filters(params: ListQuery): (SQL | undefined)[] {
  const { title, query, source, parent_session_id: parent, archived } = params;
  const showsSubagents = title || params.include_subagents || parent != null || source != null;
  const [, time, id] = /^(-?\d+):(.*)$/s.exec(params.cursor ?? "") ?? [];
  return [
    query ? titleHolds(query) : undefined,
    title || params.include_hidden ? undefined : eq(sessions.hidden, false),
    archived != null || params.include_archived ? undefined : eq(sessions.archived, false),
    showsSubagents ? undefined : NOT_SUBAGENT,
    params.withoutSources && notInArray(sessions.source, params.withoutSources),
    passesFilter(params),
    id === undefined
      ? undefined
      : sql`(${sessions.updatedAt}, ${sessions.id}) < (${Number(time)}, ${id})`,
  ];
}

/** The few sessions that a small index offers. Left to itself, SQLite reads the whole tenant. */
function shortlist(
  principal: Principal,
  { title, status, parent_session_id: parent }: ListQuery,
): SQL | undefined {
  if (principal.sessionId !== undefined) return undefined;
  const from = (index: string, which: SQL | undefined): SQL =>
    sql`${sessions.id} in (select id from ${sessionsBy(principal, index)}
      where ${and(withinReach(principal), which)})`;
  if (title) {
    const { base, number } = splitTitle(cleanTitle(title));
    return from(
      "sessions_title",
      and(eq(sessions.titleBase, base), eq(sessions.titleNumber, number)),
    );
  }
  // Within one profile, that index already has the children in order.
  if (parent != null && principal.profile === undefined)
    return from("sessions_children", eq(sessions.parentSessionId, parent));
  // A session with a turn is in this index.
  return status && status !== "idle"
    ? from("sessions_live", isNotNull(sessions.liveSince))
    : undefined;
}

export async function listSessions(spread: Spread, params: ListQuery): Promise<Listed> {
  const limit = Math.min(params.limit || DEFAULT_ROWS, MAX_ROWS);
  const found = await spread.all(async (db, reader) => {
    if (params.query) await foldOldTitles(db, reader);
    const few = shortlist(reader, params);
    // Ordering by the bare column would make SQLite walk the recency index, past the shortlist.
    const recency = few ? sql`+${sessions.updatedAt}` : sessions.updatedAt;
    return db
      .select()
      .from(sessions)
      .where(and(visibleTo(reader), few, ...filters(params)))
      .orderBy(desc(recency), desc(sessions.id))
      .limit(limit + 1);
  });
  const rows = firstRows(found, ({ updatedAt, id }) => [updatedAt ?? 0, id], "desc");
  const page = rows.slice(0, limit).map(toRow);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  const shown = hasCustomerView(spread.principal) ? page.map(withCustomerMetadata) : page;
  return { sessions: shown, next_cursor: last ? `${last.updatedAt}:${last.id}` : null };
}

/** A session's place in the order of latest activity. */
export interface Anchor {
  id: string;
  time: number;
}

export interface Walk {
  order: "asc" | "desc";
  after: Anchor | undefined;
  limit: number;
  title: string | undefined;
  /** The session whose subagents are wanted, or null for sessions that are nobody's. */
  parent: string | null | undefined;
  archived: boolean | undefined;
}

/** Walks all but hidden sessions by their latest activity, in either direction. */
export async function sessionsAfter(spread: Spread, walk: Walk): Promise<Anchor[]> {
  const found = await spread.all((db, reader) => walkOne(db, reader, walk));
  return firstRows(found, ({ time, id }) => [time, id], walk.order, walk.limit);
}

async function walkOne(
  db: RecordDatabase,
  principal: Principal,
  { order, after, limit, title, parent, archived }: Walk,
): Promise<Anchor[]> {
  const [sort, beyond] = order === "asc" ? [asc, sql`>`] : [desc, sql`<`];
  if (title) await foldOldTitles(db, principal);
  const few = shortlist(principal, { parent_session_id: parent || null });
  const recency = few ? sql`+${sessions.updatedAt}` : sessions.updatedAt;
  return db
    .select({ id: sessions.id, time: sql<number>`${sessions.updatedAt}` })
    .from(sessions)
    .where(
      and(
        visibleTo(principal),
        few,
        eq(sessions.hidden, false),
        title ? titleHolds(title) : undefined,
        parent === null ? NOT_SUBAGENT : undefined,
        parent ? and(eq(sessions.parentSessionId, parent), not(NOT_SUBAGENT)) : undefined,
        archived === undefined ? undefined : eq(sessions.archived, archived),
        after &&
          sql`(${sessions.updatedAt}, ${sessions.id}) ${beyond} (${after.time}, ${after.id})`,
      ),
    )
    .orderBy(sort(recency), sort(sessions.id))
    .limit(limit);
}
