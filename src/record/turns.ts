import type { SQL } from "drizzle-orm";
import { and, desc, eq, getTableColumns, gte, lte, sql } from "drizzle-orm";
import { z } from "zod";
import type { Principal } from "../protocol/access.ts";
import { sqlText } from "../protocol/fields.ts";
import { readCursor } from "../protocol/json-cursor.ts";
import { DAY_MS, LIMITS } from "../protocol/limits.ts";
import type { CoreParams, CoreResult } from "../protocol/methods/core.ts";
import { clip } from "../protocol/text.ts";
import type { FinishedTimeline } from "../transcript/turn-figures.ts";
import { figuresOf } from "../transcript/turn-figures.ts";
import type { RecordDatabase } from "./database.ts";
import {
  byKey,
  column,
  during,
  ifGiven,
  joinsSession,
  OWNER,
  type Reader,
  visibleInAnyTenant,
  visibleTo,
  withinReach,
} from "./database.ts";
import { firstRows, summed } from "./merging.ts";
import { pageOf, pageSize } from "./paging.ts";
import type { Spread } from "./placement/spread.ts";
import { IS_UNSUCCESSFUL, sessions, turns } from "./schema.ts";

const ERROR_LENGTH = 500;
/** Up to this many matches are read and sorted. With more, the newest turns soon fill a page. */
const FEW = 500;
const BUCKET_MS = { hour: 3_600_000, day: DAY_MS };

export const TURN_COLUMNS = Object.keys(getTableColumns(turns)).length - 2;

/** A turn's row, in the order of its columns after the tenant and the session. */
export function turnValues(timeline: FinishedTimeline, agent: string): unknown[] {
  const turn = figuresOf(timeline);
  const { seq, payload } = timeline.completed;
  const error = payload.cause && {
    type: clip(payload.cause.type, LIMITS.idLength),
    message: clip(payload.cause.message, ERROR_LENGTH),
  };
  return [
    ...[seq, turn.turn_id, turn.turn_number, timeline.started.payload.messageId, agent],
    ...[turn.started_at, turn.ended_at, turn.duration_ms, turn.outcome, turn.attempts],
    ...[turn.first_token_ms, turn.waits, turn.usage, error ?? null],
  ];
}

type Query = Omit<CoreParams<"turn.list">, "limit" | "cursor">;

const byIndex = (name: string): SQL =>
  sql`${turns} indexed by ${sql.identifier(name)} cross join ${sessions}`;

/** A way to read that is the best if `probed` has few matches. */
interface Narrow {
  tables: SQL;
  probed: SQL;
  where: SQL | undefined;
}

async function firstWithFew(db: RecordDatabase, ways: Narrow[]): Promise<SQL | undefined> {
  if (ways.length === 0) return undefined;
  const cases = ways.map(
    ({ probed, where }, at) =>
      sql`when (select 1 from ${probed} where ${where} limit 1 offset ${FEW}) is null then ${at}`,
  );
  const [found] = await db.all<{ at: number }>(
    sql`select case ${sql.join(cases, sql` `)} else -1 end as at`,
  );
  return found && ways[found.at]?.tables;
}

/** The tables in the order to read them in, so that a page costs the same however many turns there are. */
async function source(db: RecordDatabase, principal: Principal, query: Query): Promise<SQL> {
  const { outcome, agent, min_duration_ms: least } = query;
  if (query.all_tenants) return byIndex("turns_of_all");
  if ((principal.sessionId ?? query.session_id) != null)
    return sql`${sessions} cross join ${byKey(turns)}`;
  const isUnsuccessful = outcome != null && outcome !== "succeeded";
  const ofTenant = eq(turns.tenant, principal.tenant);
  const narrow: Narrow[] = [];
  const addIndex = (name: string, where: SQL): void => {
    const probed = sql`${turns} indexed by ${sql.identifier(name)}`;
    narrow.push({ tables: byIndex(name), probed, where: and(ofTenant, where) });
  };
  if (principal.profile !== undefined) {
    const own = sql`${sessions} indexed by sessions_recent_of_profile cross join ${byKey(turns)}`;
    narrow.push({
      tables: own,
      probed: own,
      where: and(withinReach(principal), joinsSession(turns)),
    });
  }
  if (least != null) addIndex("turns_duration", gte(turns.durationMs, least));
  if (isUnsuccessful && agent != null) addIndex("turns_of_agent", eq(turns.agent, agent));
  const wide = agent == null ? "turns_recent" : "turns_of_agent";
  return (await firstWithFew(db, narrow)) ?? byIndex(isUnsuccessful ? "turns_unsuccessful" : wide);
}

function matching(principal: Reader, query: Query): SQL | undefined {
  const { outcome, min_duration_ms: least } = query;
  return and(
    query.all_tenants
      ? visibleInAnyTenant(principal)
      : and(eq(turns.tenant, principal.tenant), visibleTo(principal)),
    joinsSession(turns),
    ifGiven(turns.outcome, outcome),
    outcome != null && outcome !== "succeeded" ? sql`${turns}.${IS_UNSUCCESSFUL}` : undefined,
    ifGiven(turns.agent, query.agent),
    ifGiven(sessions.id, query.session_id),
    during(turns.endedAt, query),
    least == null ? undefined : gte(turns.durationMs, least),
  );
}

const place = z.tuple([z.number(), sqlText, sqlText, z.number()]);

export async function listTurns(
  spread: Spread,
  query: CoreParams<"turn.list">,
): Promise<CoreResult<"turn.list">> {
  const size = pageSize(query.limit);
  const before = readCursor(place, query.cursor);
  const order = [turns.endedAt, turns.tenant, turns.sessionId, turns.seq];
  const found = await spread.all(async (db, principal) =>
    db
      .select({
        seq: column(turns.seq),
        tenant: column(turns.tenant),
        ...OWNER,
        message_id: column(turns.messageId),
        turn_id: column(turns.turnId),
        turn_number: column(turns.turnNumber),
        started_at: column(turns.startedAt),
        ended_at: column(turns.endedAt),
        duration_ms: column(turns.durationMs),
        outcome: column(turns.outcome),
        attempts: column(turns.attempts),
        first_token_ms: column(turns.firstTokenMs),
        waits: column(turns.waits),
        usage: column(turns.usage),
        error: column(turns.error),
      })
      .from(await source(db, principal, query))
      .where(
        and(
          matching(principal, query),
          before && and(lte(turns.endedAt, before[0]), sql`${order} < ${before}`),
        ),
      )
      .orderBy(...order.map(desc))
      .limit(size + 1),
  );
  const placeOf = (turn: (typeof found)[number]) => [
    turn.ended_at,
    turn.tenant,
    turn.session_id,
    turn.seq,
  ];
  const { page, next_cursor } = pageOf(firstRows(found, placeOf, "desc"), size, placeOf);
  return { turns: page.map(({ seq: _seq, ...turn }) => turn), next_cursor };
}

export async function reportTurns(
  spread: Spread,
  query: CoreParams<"turn.report">,
): Promise<CoreResult<"turn.report">> {
  const ms = sql.raw(String(BUCKET_MS[query.group_by]));
  const at = sql<number>`cast(${turns.endedAt} / ${ms} as integer) * ${ms}`;
  const found = await spread.all(async (db, principal) =>
    db
      .select({
        at,
        turns: sql<number>`count(*)`,
        failed: sql<number>`total(${column(turns.outcome)} = 'failed')`,
        interrupted: sql<number>`total(${column(turns.outcome)} = 'interrupted')`,
        answered: sql<number>`count(${turns.firstTokenMs})`,
        first_token_ms: sql<number>`total(${turns.firstTokenMs})`,
        duration_ms: sql<number>`total(${turns.durationMs})`,
        cost: sql<number>`total(${column(turns.usage)} ->> 'cost')`,
      })
      .from(await source(db, principal, query))
      .where(matching(principal, query))
      .groupBy(at),
  );
  const fields = [
    "turns",
    "failed",
    "interrupted",
    "answered",
    "first_token_ms",
    "duration_ms",
    "cost",
  ] as const;
  return {
    rows: summed(found, (row) => [row.at], fields).map((row) => ({
      ...row,
      first_token_ms: row.answered > 0 ? row.first_token_ms / row.answered : null,
      duration_ms: row.duration_ms / row.turns,
    })),
  };
}
