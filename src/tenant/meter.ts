import { NEVER } from "../platform/alarm.ts";
import { digestOf } from "../platform/digest.ts";
import type { Task } from "../platform/task.ts";
import type { Overrun, Period } from "../protocol/budgets.ts";
import type { Budget, Use } from "../protocol/methods/budgets.ts";
import type { NoticeSource } from "../protocol/notices.ts";
import type { Budgets } from "./budgets.ts";
import { PERIODS, periodAt } from "./periods.ts";
import { FRESH_MS } from "./settings.ts";

// What a tenant with budgets has used in this day and this month, so that no check waits for D1.
//
// It starts from the ledger's sums up to the time `since`. Sessions report what happens from then on,
// each entry under its `seq`, so that a repeated report adds nothing.

const STATE = "meter";
const PRUNED_AT_ONCE = 1000;
const NOTHING: Use = { cost: 0, tokens: 0, turns: 0 };

/** Who spends, and in which session. */
export type Payer = NoticeSource;

export interface Reading extends Use {
  seq: number;
  at: number;
  /** It is the start of this turn, which is still running, and so can be refused. */
  turnId?: string;
}

export interface Verdict {
  /** Set if cost or tokens are used up. */
  overrun: Overrun | undefined;
  /** The last turn that started over budget, and was not counted. */
  refused: { turnId: string; overrun: Overrun } | undefined;
  /** What a token has cost the tenant this month, on average. */
  tokenPrice: number;
}

/** The ledger's sums for the day and the month in which the meter starts. */
export type Seed = Record<Period, (Use & { profile: string })[]>;

interface State {
  since: number;
  isSeeded: boolean;
  /** The reports of earlier months have been forgotten. */
  prunedFor: number;
}

interface Count extends Use {
  /** Of its period. */
  start: number;
  /** Names the budget that was last announced as exceeded. */
  announced?: string;
}

/** The tenant's own counts have an empty profile. */
const countKey = (profile: string | null): string => `used:${profile ?? ""}`;
const reportKey = (month: number, origin = ""): string => `reported:${month}:${origin}`;

export class Meter implements Task {
  readonly #kv: SyncKvStorage;
  readonly #budgets: Budgets;
  readonly #onExceeded: (payer: Payer, overrun: Overrun, id: string) => void;

  constructor(
    kv: SyncKvStorage,
    budgets: Budgets,
    onExceeded: (payer: Payer, overrun: Overrun, id: string) => void,
  ) {
    this.#kv = kv;
    this.#budgets = budgets;
    this.#onExceeded = onExceeded;
  }

  get state(): State | undefined {
    return this.#kv.get(STATE);
  }

  /** It counts from when every session has heard of it. Once started it runs on, so that no count is lost with a budget. */
  start(): void {
    const since = Date.now() + FRESH_MS;
    if (!this.state)
      this.#kv.put(STATE, {
        since,
        isSeeded: false,
        prunedFor: periodAt("month", since).start,
      } satisfies State);
  }

  seed(seed: Seed): void {
    const { state } = this;
    if (!state || state.isSeeded) return;
    for (const period of PERIODS) {
      const total = seed[period].reduce(sum, NOTHING);
      this.#add(null, total, state.since, [period]);
      for (const used of seed[period])
        if (used.profile) this.#add(used.profile, used, state.since, [period]);
    }
    this.#kv.put(STATE, { ...state, isSeeded: true });
  }

  used(profile: string | null, period: Period): Use {
    const { cost, tokens, turns } = this.#counts(profile)[period];
    return { cost, tokens, turns };
  }

  /** Of the limits that are reached, the one that lifts last. */
  overrun(payer: Payer, countsTurns: boolean): Overrun | undefined {
    const reached = [payer.profile, null].flatMap((owner) =>
      this.#budgets.of(owner).flatMap((budget) => this.#reached(payer, owner, budget)),
    );
    return reached
      .filter(({ limit }) => countsTurns || limit !== "turns")
      .toSorted((a, b) => b.resets_at - a.resets_at)[0];
  }

  report(payer: Payer, origin: string, readings: Reading[]): Verdict {
    const key = reportKey(periodAt("month", Date.now()).start, origin);
    let { seq, refused } = this.#kv.get<{ seq: number } & Pick<Verdict, "refused">>(key) ?? {
      seq: 0,
      refused: undefined,
    };
    const fresh = readings.filter((reading) => reading.seq > seq);
    for (const reading of fresh) {
      const { turnId } = reading;
      const overrun = turnId === undefined ? undefined : this.overrun(payer, reading.turns > 0);
      if (turnId !== undefined && overrun) refused = { turnId, overrun };
      else for (const owner of [payer.profile, null]) this.#add(owner, reading, reading.at);
      seq = reading.seq;
    }
    if (fresh.length > 0) this.#kv.put(key, { seq, refused });
    const { cost, tokens } = this.used(null, "month");
    const tokenPrice = tokens > 0 ? cost / tokens : 0;
    return { overrun: this.overrun(payer, false), refused, tokenPrice };
  }

  forget(profile: string): void {
    this.#kv.delete(countKey(profile));
  }

  dueAt(): number {
    const { state } = this;
    return state ? periodAt("month", state.prunedFor).end : NEVER;
  }

  run(): void {
    const month = periodAt("month", Date.now()).start;
    const old = [
      ...this.#kv.list({ prefix: "reported:", end: reportKey(month), limit: PRUNED_AT_ONCE }),
    ];
    for (const [key] of old) this.#kv.delete(key);
    if (old.length < PRUNED_AT_ONCE) this.#kv.put(STATE, { ...this.state, prunedFor: month });
  }

  #counts(profile: string | null): Record<Period, Count> {
    const stored = this.#kv.get<Record<Period, Count>>(countKey(profile));
    const current = (period: Period): Count => {
      const { start } = periodAt(period, Date.now());
      return stored?.[period].start === start ? stored[period] : { ...NOTHING, start };
    };
    return { day: current("day"), month: current("month") };
  }

  #add(profile: string | null, used: Use, at: number, periods = PERIODS): void {
    const counts = this.#counts(profile);
    for (const period of periods)
      if (at >= counts[period].start) Object.assign(counts[period], sum(counts[period], used));
    this.#kv.put(countKey(profile), counts);
  }

  /** It also announces each budget once in a period, and again if that is changed and reached anew. */
  #reached(payer: Payer, owner: string | null, budget: Budget): Overrun[] {
    const { period } = budget;
    const counts = this.#counts(owner);
    const reached = reachedLimits(budget, counts[period]).map(
      (limit): Overrun => ({
        scope: owner === null ? "tenant" : "profile",
        period,
        limit,
        max: budget[limit] ?? 0,
        used: counts[period][limit],
        resets_at: periodAt(period, Date.now()).end,
      }),
    );
    const [first] = reached;
    const id = first && digestOf([payer.tenant, owner, budget, first.resets_at]);
    if (first && id && counts[period].announced !== id) {
      counts[period].announced = id;
      this.#kv.put(countKey(owner), counts);
      this.#onExceeded(payer, first, id);
    }
    return reached;
  }
}

function sum(a: Use, b: Use): Use {
  return { cost: a.cost + b.cost, tokens: a.tokens + b.tokens, turns: a.turns + b.turns };
}

/** Sums of decimal prices fall a hair short: ten times 0.1 is less than 1. */
export function reachedLimits(budget: Budget, used: Use): Overrun["limit"][] {
  return (["cost", "tokens", "turns"] as const).filter(
    (limit) => used[limit] + 1e-9 >= (budget[limit] ?? Number.POSITIVE_INFINITY),
  );
}
