import type { z } from "zod";
import { readCursor } from "../../protocol/json-cursor.ts";
import type { Budget } from "../../protocol/methods/budgets.ts";
import { budget } from "../../protocol/methods/budgets.ts";
import { pageOf, pageSize, recordOf } from "../../record/index.ts";
import { periodAt } from "../../tenant/periods.ts";
import { awaitSettled, tenantStub } from "../../tenant/stub.ts";
import { currentCatalog } from "../current-catalog.ts";
import type { Caller, WorkerHandlers } from "./handler.ts";

/** What agents spend in mid-turn reaches the ledger within this time. */
const RECORD_LAG_MS = 1000;

export const budgetPlace = budget.pick({ profile: true, period: true });

/**
 * After a tenant's first budget: gives its meter what the ledger had before sessions began to report.
 * Says whether it did, which also brings the tenant's record up to date.
 */
export async function seedMeter({ env, principal: { tenant } }: Caller): Promise<boolean> {
  const since = await tenantStub(env, tenant).unseededSince();
  if (since === undefined) return false;
  await recordOf(env).requireUpgraded();
  await awaitSettled(env, tenant);
  await scheduler.wait(RECORD_LAG_MS);
  const catalog = await currentCatalog({ env, principal: { kind: "key", tenant } });
  const starts = [periodAt("day", since).start, periodAt("month", since).start];
  const [day = [], month = []] = await catalog.spentByProfile(starts, since);
  await tenantStub(env, tenant).seedMeter({ day, month });
  return true;
}

export async function budgetPage(
  { env, principal }: Caller,
  size: number,
  after: z.infer<typeof budgetPlace> | undefined,
): Promise<Budget[]> {
  return [...(await tenantStub(env, principal.tenant).listBudgets(size, after))];
}

export const budgetHandlers = {
  async "budget.set"(
    { profile = null, period, cost = null, tokens = null, turns = null, bytes = null },
    caller,
  ) {
    const given = { profile, period, cost, tokens, turns, bytes };
    const isSet = await tenantStub(caller.env, caller.principal.tenant).setBudget(given);
    await seedMeter(caller);
    return { budget: isSet ? given : null };
  },

  async "budget.get"(_params, caller) {
    const { env, principal } = caller;
    const isCurrent = await seedMeter(caller);
    const budgets = await tenantStub(env, principal.tenant).describeBudgets(
      principal.profile ?? null,
    );
    const catalog = isCurrent ? recordOf(env).catalog(principal) : await currentCatalog(caller);
    return { budgets: [...budgets], stored_bytes: await catalog.bytes() };
  },

  async "budget.list"({ limit, cursor }, caller) {
    const size = pageSize(limit);
    const found = await budgetPage(caller, size + 1, readCursor(budgetPlace, cursor));
    const { page, next_cursor } = pageOf(found, size, ({ profile, period }) => ({
      profile,
      period,
    }));
    return { budgets: page, next_cursor };
  },

  async "retention.set"({ days }, { env, principal }) {
    await tenantStub(env, principal.tenant).setRetention(days);
    return { days };
  },

  "retention.get": async (_params, { env, principal }) => ({
    days: await tenantStub(env, principal.tenant).retentionDays(),
  }),
} satisfies WorkerHandlers;
