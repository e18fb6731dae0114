import { and, eq, gte, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { confinedTo } from "../protocol/access.ts";
import { overLimit } from "../protocol/errors.ts";
import type { Use } from "../protocol/methods/budgets.ts";
import type { CoreParams, CoreResult } from "../protocol/methods/core.ts";
import {
  during,
  isNoCopy,
  isSession,
  joinsSession,
  ofReachedSession,
  type Reader,
} from "./database.ts";
import { summed } from "./merging.ts";
import type { Spread } from "./placement/spread.ts";
import { sessions, turns, usage } from "./schema.ts";

const MAX_ROWS = 50_000;
const FIGURES = [
  "input",
  "output",
  "reasoning",
  "cache_read",
  "cache_write",
  "cost",
  "calls",
  "estimated_calls",
] as const;

const GROUPS: Record<CoreParams<"usage.report">["group_by"], SQLWrapper> = {
  day: sql`coalesce(date(${usage.at} / 1000, 'unixepoch'), 'unknown')`,
  model: usage.model,
  agent: usage.agent,
  profile: usage.profile,
  session: usage.sessionId,
  tenant: usage.tenant,
};

/** A reach that is narrower than a profile ends with its sessions, since an id may be used again. */
function withinReach(principal: Reader): SQL | undefined {
  const { tenant, profile, sessionId } = principal;
  const owner =
    sessionId === undefined
      ? undefined
      : sql`(select profile from ${sessions} where ${isSession({ tenant, id: sessionId })})`;
  return and(
    eq(usage.tenant, tenant),
    (profile ?? owner) === undefined ? undefined : sql`${usage.profile} = ${profile ?? owner}`,
    owner || confinedTo(principal) ? ofReachedSession(usage, principal) : undefined,
  );
}

/** Names each tenant, by one step in the index for each, so that a period still narrows the report. */
const IN_ANY_TENANT = sql`${usage.tenant} in (with recursive tenants(name) as (
  select min(tenant) from ${usage}
  union all select (select min(tenant) from ${usage} where tenant > name) from tenants where name is not null
) select name from tenants)`;

export async function reportUsage(
  spread: Spread,
  params: CoreParams<"usage.report">,
): Promise<CoreResult<"usage.report">> {
  const { group_by, then_by, all_tenants } = params;
  const total = (column: SQLWrapper): SQL<number> => sql`total(${column})`;
  const keys = then_by ? [GROUPS[group_by], GROUPS[then_by]] : [GROUPS[group_by]];
  // Two tenants may each have a profile, or a session, of one name.
  const isSplit =
    all_tenants && keys.some((key) => key === usage.profile || key === usage.sessionId);
  const grouping = [...keys, ...(isSplit ? [usage.tenant] : [])].map((key) => sql`${key}`);
  const isOfProfile = (spread.principal.profile ?? spread.principal.sessionId) !== undefined;
  const found = await spread.all((db, principal) =>
    db
      .select({
        key: sql<string>`${keys[0]}`.as("of_key"),
        ...(then_by && { subkey: sql<string>`${keys[1]}`.as("of_subkey") }),
        ...(isSplit && { tenant: sql<string>`${usage.tenant}`.as("of_tenant") }),
        input: total(usage.input),
        output: total(usage.output),
        reasoning: total(usage.reasoning),
        cache_read: total(usage.cacheRead),
        cache_write: total(usage.cacheWrite),
        cost: total(usage.cost),
        calls: total(usage.calls),
        estimated_calls: total(usage.estimated),
      })
      .from(
        sql`${usage} indexed by ${sql.identifier(isOfProfile ? "usage_of_profile" : "usage_time")}`,
      )
      .where(
        and(
          all_tenants ? IN_ANY_TENANT : withinReach(principal),
          isNoCopy(usage, principal),
          during(usage.at, params),
        ),
      )
      .groupBy(...grouping)
      .orderBy(...grouping)
      .limit(MAX_ROWS + 1),
  );
  const rows = summed(
    found,
    ({ key, subkey, tenant }) => [key, subkey ?? "", tenant ?? ""],
    FIGURES,
  );
  if (rows.length > MAX_ROWS)
    throw overLimit("reportRows", MAX_ROWS, "the report, unless `from` and `to` narrow it,");
  // A model that had only estimates, all of them taken back, was never called.
  return {
    rows: rows.filter(
      ({ calls, input, output, cost }) => calls > 0 || input + output > 0 || cost > 1e-9,
    ),
  };
}

export interface ProfileSpend extends Use {
  profile: string;
}

/** What each profile of a tenant used from each of some times on. A subagent's turn is part of its parent's. */
export async function spentByProfile(
  spread: Spread,
  starts: number[],
  to: number,
): Promise<ProfileSpend[][]> {
  const { tenant } = spread.principal;
  const since = (reader: Reader, from: number, at: number): SQL => sql`
    select ${at} as at, profile, total(cost) as cost, total(tokens) as tokens, total(turns) as turns from (
      select profile, cost, input + output + reasoning + cache_read + cache_write as tokens, 0 as turns
      from ${usage} indexed by usage_time where ${and(eq(usage.tenant, tenant), isNoCopy(usage, reader), during(usage.at, { from, to }))}
      union all select profile, 0, 0, 1 from ${turns} indexed by turns_recent cross join ${sessions}
      where ${and(eq(turns.tenant, tenant), gte(turns.endedAt, from), during(turns.startedAt, { from, to }), joinsSession(turns), isNoCopy(sessions, reader))}
        and kind is not 'subagent' and ${turns.error} ->> 'type' is not 'overBudget'
    ) group by profile`;
  const found = await spread.all((db, reader) =>
    db.all<ProfileSpend & { at: number }>(
      sql.join(
        starts.map((from, at) => since(reader, from, at)),
        sql` union all `,
      ),
    ),
  );
  const sums = summed(found, ({ at, profile }) => [at, profile], ["cost", "tokens", "turns"]);
  return starts.map((_, index) =>
    sums.flatMap(({ at, ...spend }) => (at === index ? [spend] : [])),
  );
}
