import { and, eq, gte, isNotNull, lt, not, type SQL, sql } from "drizzle-orm";
import type { Principal } from "../protocol/access.ts";
import {
  isNoCopy,
  joinsSession,
  oneOf,
  type RecordDatabase,
  type SessionKey,
  sessionsBy,
  visibleTo,
  withinReach,
} from "./database.ts";
import { HAS_SCHEDULE } from "./items.ts";
import { firstRows } from "./merging.ts";
import type { Spread } from "./placement/spread.ts";
import { requests, sessions } from "./schema.ts";

// Finds the sessions that the service has to visit.

/** Agents choose their requests' ids, so any number of sessions can hold the same one. */
const FEW_HOLDERS = 20;

/** Ids are in order within a tenant only, so a profile goes through its own sessions. */
function ownSessions(principal: Principal): SQL {
  return principal.profile === undefined
    ? sql`${sessions}`
    : sessionsBy(principal, "sessions_recent_of_profile");
}

/** The sessions that had a turn or a socket when last recorded, in the order of getting one; past `limit`, the latest. */
export async function activeSessions(spread: Spread, limit: number): Promise<string[]> {
  const rows = await spread.all((db, reader) =>
    db.all<{ id: string; since: number }>(
      sql`select id, live_since as since from ${sessionsBy(reader, "sessions_live")}
        where ${and(visibleTo(reader), isNotNull(sessions.liveSince))} order by live_since desc limit ${limit}`,
    ),
  );
  return firstRows(rows, ({ since }) => [since], "desc", limit)
    .map(({ id }) => id)
    .toReversed();
}

/** At most two: enough to tell whether a prefix is unique. */
export async function sessionsStartingWith(
  db: RecordDatabase,
  principal: Principal,
  prefix: string,
): Promise<string[]> {
  const hasPrefix = and(gte(sessions.id, prefix), lt(sessions.id, `${prefix}\u{10ffff}`));
  const rows = await db.all<{ id: string }>(
    sql`select id from ${ownSessions(principal)} where ${and(visibleTo(principal), hasPrefix)} limit 2`,
  );
  return rows.map(({ id }) => id);
}

/** The sessions within reach that have writes which the record lacks. */
export async function behindSessions(
  db: RecordDatabase,
  principal: Principal,
  among: string[] | undefined,
  limit: number,
): Promise<string[]> {
  const rows = await db.all<{ id: string }>(
    sql`select id from ${sessionsBy(principal, "sessions_behind")}
      where ${and(withinReach(principal), sql`announced > recorded`, among && oneOf(sessions.id, among))} limit ${limit}`,
  );
  return rows.map(({ id }) => id);
}

export function behindEverywhere(db: RecordDatabase, limit: number): Promise<SessionKey[]> {
  return db.all(
    sql`select tenant, id from ${sessions} indexed by sessions_behind where announced > recorded limit ${limit}`,
  );
}

export async function sessionKeys(
  spread: Spread,
  which: SQL | undefined,
  after: SessionKey | null | undefined,
  limit: number,
): Promise<SessionKey[]> {
  const keys = await spread.all((db, reader) =>
    db
      .select({ tenant: sessions.tenant, id: sessions.id })
      .from(sessions)
      .where(
        and(
          isNoCopy(sessions, reader),
          which,
          after
            ? sql`(${sessions.tenant}, ${sessions.id}) > (${after.tenant}, ${after.id})`
            : undefined,
        ),
      )
      .orderBy(sessions.tenant, sessions.id)
      .limit(limit),
  );
  return firstRows(keys, (key) => [key.tenant, key.id], "asc", limit);
}

export interface Purge {
  /** Only those that have been idle since before this time. */
  before: number | undefined;
  sparesScheduled?: boolean;
}

export async function sessionsToPurge(
  db: RecordDatabase,
  principal: Principal,
  { before, sparesScheduled }: Purge,
  limit: number,
): Promise<string[]> {
  const rows = await db
    .select({ id: sessions.id })
    .from(sessions)
    .where(
      and(
        withinReach(principal),
        before === undefined ? undefined : lt(sessions.updatedAt, before),
        sparesScheduled ? not(HAS_SCHEDULE) : undefined,
      ),
    )
    .limit(limit);
  return rows.map(({ id }) => id);
}

export async function sessionOfRequest(
  db: RecordDatabase,
  principal: Principal,
  requestId: string,
): Promise<string | undefined> {
  const isRequest = and(eq(requests.tenant, principal.tenant), eq(requests.id, requestId));
  const holders = sql`(select tenant, session_id from ${requests} indexed by requests_id
    where ${isRequest} limit ${FEW_HOLDERS}) found`;
  const isHolder = joinsSession({ tenant: sql`found.tenant`, sessionId: sql`found.session_id` });
  // With many holders, the reader's own sessions are the shorter way.
  const [found] = await db.all<{ id: string | null }>(sql`select coalesce(
    (select session_id from ${holders}
      where exists (select 1 from ${sessions} where ${and(isHolder, visibleTo(principal))})),
    iif((select count(*) from ${holders}) < ${FEW_HOLDERS}, null,
      (select ${sessions.id} from ${ownSessions(principal)} cross join ${requests} indexed by requests_id
        where ${and(visibleTo(principal), isRequest, joinsSession(requests))}))) as id`);
  return found?.id ?? undefined;
}

export async function storedBytes(db: RecordDatabase, principal: Principal): Promise<number> {
  const [row] = await db
    .select({ bytes: sql<number>`total(${sessions.bytes})` })
    .from(sql`${sessions} indexed by sessions_recent_of_profile`)
    .where(withinReach(principal));
  return row?.bytes ?? 0;
}

export async function subagentsOf(
  db: RecordDatabase,
  principal: Principal,
  parentId: string,
): Promise<string[]> {
  const rows = await db
    .select({ id: sessions.id })
    .from(sessions)
    .where(
      and(
        withinReach(principal),
        eq(sessions.parentSessionId, parentId),
        eq(sessions.kind, "subagent"),
      ),
    );
  return rows.map(({ id }) => id);
}
