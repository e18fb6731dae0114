import { and, type SQL, sql } from "drizzle-orm";
import { sqliteView, text } from "drizzle-orm/sqlite-core";
import { joinsSession, oneOf, visibleTo } from "./database.ts";
import { firstRows } from "./merging.ts";
import type { Spread } from "./placement/spread.ts";
import { sessions } from "./schema.ts";

const events = sqliteView("unpacked_events", {
  tenant: text(),
  sessionId: text("session_id"),
}).existing();

/** A pack that does not spell one of the types is not unpacked. */
function ofTypes(types: string[]): SQL {
  const spelled = JSON.stringify(types.map((type) => JSON.stringify(type)));
  return sql`(pack is null or exists (select 1 from json_each(${spelled}) where instr(pack, value)))
    and ${oneOf(sql`${events}.type`, types)}`;
}

/** Bounds one query's result to a few megabytes. */
const QUERY_ROWS = 2000;

/** A read that would take more queries than this, if it knew nothing of its sessions, counts first. */
const UNCOUNTED_QUERIES = 25;
/** With a query or two each, these leave a request enough for the most databases. */
const ROUNDS = 100;

export interface EventQuery {
  sessionIds: string[];
  types: string[];
  limit: number;
}

export interface RecordedEvent {
  seq: number;
  /** Undefined when the event is too large for the record. */
  json: string | undefined;
}

/** What the record has not given of a session, and the session itself must. */
export interface Unread {
  before: number;
  limit: number;
}

export type SessionEvents = [sessionId: string, events: RecordedEvent[] | Unread];

interface Counted {
  id: string;
  size: number;
  /** Where it was found, and under which layout. */
  home?: { number: number; layout: number };
}

interface Row {
  /** The place of its session among those asked for. */
  at: number;
  session_id: string;
  row_seq: number;
  seq: number;
  event_id: string;
  type: string;
  timestamp: number;
  payload: string | null;
  extra: string | null;
}

type Place = Pick<Row, "row_seq" | "seq">;
const END: Place = { row_seq: Number.MAX_SAFE_INTEGER, seq: Number.MAX_SAFE_INTEGER };

function toEvent({
  session_id: sessionId,
  seq,
  event_id: eventId,
  type,
  timestamp,
  payload,
  extra,
}: Row): RecordedEvent {
  const envelope = JSON.stringify({ seq, type, sessionId, eventId, timestamp }).slice(0, -1);
  const end = extra === null ? "}" : `,${extra.slice(1)}`;
  return { seq, json: payload === null ? undefined : `${envelope},"payload":${payload}${end}` };
}

/** The sessions that have such events, by database. */
async function countEvents(spread: Spread, ids: string[], query: EventQuery): Promise<Counted[]> {
  const found = await spread.all(async (db, principal, number, layout) => {
    const rows = await db.all<{ id: string; at: number; size: number }>(sql`
      select wanted.value as id, wanted.key as at, (select count(*) from (
        select 1 from ${events} where ${joinsSession(events)} and ${ofTypes(query.types)} limit ${query.limit})) as size
      from json_each(${JSON.stringify(ids)}) wanted cross join ${sessions}
      where ${and(sql`${sessions.id} = wanted.value`, visibleTo(principal))}`);
    return rows.filter(({ size }) => size > 0).map((row) => ({ ...row, home: { number, layout } }));
  });
  return firstRows(found, ({ home, at }) => [home.number, at], "asc");
}

/**
 * The sessions, in groups whose events fit in one query. A high limit alone would give each session
 * a query of its own in every database, more than a request may make, so then they are counted first.
 */
async function groupsOf(spread: Spread, query: EventQuery): Promise<Counted[][]> {
  const ids = [...new Set(query.sessionIds)];
  const rounds = Math.ceil((ids.length * query.limit) / QUERY_ROWS);
  const isCheap =
    rounds === 1 || rounds * spread.width <= UNCOUNTED_QUERIES || ids.length * spread.width === 1;
  const sizes = isCheap
    ? ids.map((id) => ({ id, size: query.limit }))
    : await countEvents(spread, ids, query);
  const groups: Counted[][] = [];
  let room = 0;
  for (const session of sizes) {
    if (session.size >= room) {
      groups.push([]);
      room = QUERY_ROWS;
    }
    groups.at(-1)?.push(session);
    room -= session.size;
  }
  return groups;
}

/** It reads whole packs, and so may give a few more than `limit` of a session. Undefined if they may have moved. */
async function readGroup(
  spread: Spread,
  group: Counted[],
  { types, limit, before }: { types: string[]; limit: number; before: Place },
): Promise<Row[] | undefined> {
  const ids = JSON.stringify(group.map(({ id }) => id));
  const answers = await spread.each(async (db, principal, number, layout) => {
    if (group.some(({ home }) => home && home.layout !== layout)) return undefined;
    if (group.every(({ home }) => home && home.number !== number)) return [];
    return db.all<Row>(sql`
      select wanted.key as at, found.session_id, found.row_seq, found.seq, found.event_id, found.type, found.timestamp, found.payload, found.extra
      from json_each(${ids}) wanted cross join ${sessions} cross join ${events} found
      where ${and(sql`${sessions.id} = wanted.value`, visibleTo(principal))}
        and found.tenant = ${sessions.tenant} and found.session_id = ${sessions.id}
        and found.seq < ${before.seq} and ${oneOf(sql`found.type`, types)}
        and found.row_seq in (
          select row_seq from ${events}
          where ${joinsSession(events)} and row_seq <= ${before.row_seq} and seq < ${before.seq}
            and ${ofTypes(types)}
          order by row_seq desc limit ${limit})`);
  });
  if (!answers.every((rows) => rows !== undefined)) return undefined;
  return firstRows(answers.flat(), ({ at, seq }) => [at, -seq], "asc");
}

/** Each session's newest events of some types, newest first. A session may come in several parts. */
export async function* newestEvents(
  spread: Spread,
  query: EventQuery,
): AsyncGenerator<SessionEvents> {
  let rounds = 0;
  for (const group of await groupsOf(spread, query)) {
    let before: Place | undefined = END;
    // Only a group of one session takes more than one round.
    for (let left = query.limit; before && left > 0; left -= QUERY_ROWS) {
      const limit = Math.min(left, QUERY_ROWS);
      const rows: Row[] | undefined =
        rounds++ < ROUNDS ? await readGroup(spread, group, { ...query, limit, before }) : undefined;
      if (!rows) {
        for (const { id } of group) yield [id, { before: before.seq, limit: left }];
        break;
      }
      for (const [id, own] of Map.groupBy(rows, (row) => row.session_id))
        yield [id, own.slice(0, limit).map(toEvent)];
      before = group.length === 1 ? rows[QUERY_ROWS - 1] : undefined;
    }
  }
}
