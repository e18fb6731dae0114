import { and, sql } from "drizzle-orm";
import type { Principal } from "../protocol/access.ts";
import { oneOf, type RecordDatabase, visibleTo } from "./database.ts";
import { events, sessions } from "./schema.ts";

/** Bounds one query's result to a few megabytes. */
const QUERY_ROWS = 2000;

export interface RecordedEvent {
  seq: number;
  /** Undefined when the event is too large for the record. */
  json: string | undefined;
}

interface Row {
  session_id: string;
  seq: number;
  event_id: string;
  type: string;
  timestamp: number;
  payload: string | null;
  extra: string | null;
}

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

/** Each session's newest events of some types, newest first. A session may come in several parts. */
export async function* newestEvents(
  db: RecordDatabase,
  principal: Principal,
  query: { sessionIds: string[]; types: string[]; limit: number },
): AsyncGenerator<[sessionId: string, events: RecordedEvent[]]> {
  const read = (ids: string[], before: number, limit: number): Promise<Row[]> =>
    db.all<Row>(sql`
      select found.session_id, found.seq, found.event_id, found.type, found.timestamp, found.payload, found.extra
      from json_each(${JSON.stringify(ids)}) wanted cross join ${sessions} cross join ${events} found
      where ${and(sql`${sessions.id} = wanted.value`, visibleTo(principal))}
        and found.tenant = ${sessions.tenant} and found.session_id = ${sessions.id}
        and found.seq in (
          select seq from ${events}
          where ${events.tenant} = ${sessions.tenant} and ${events.sessionId} = ${sessions.id}
            and seq < ${before} and ${oneOf(events.type, query.types)}
          order by seq desc limit ${limit})
      order by wanted.key, found.seq desc`);

  const ids = [...new Set(query.sessionIds)];
  const groupSize = Math.max(1, Math.floor(QUERY_ROWS / query.limit));
  for (let start = 0; start < ids.length; start += groupSize) {
    let before = Number.MAX_SAFE_INTEGER;
    // Only a group of one session takes more than one round.
    for (let left = query.limit; left > 0; left -= QUERY_ROWS) {
      const rows = await read(
        ids.slice(start, start + groupSize),
        before,
        Math.min(left, QUERY_ROWS),
      );
      for (const [id, own] of Map.groupBy(rows, (row) => row.session_id))
        yield [id, own.map(toEvent)];
      if (rows.length < QUERY_ROWS) break;
      before = rows.at(-1)?.seq ?? 0;
    }
  }
}
