import type { Period } from "../protocol/budgets.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Budget } from "../protocol/methods/budgets.ts";
import { PERIODS } from "./periods.ts";

const PREFIX = "budget:";
const EACH_PROFILE = "*";

/** The tenant's own budget has no profile, and no profile has an empty name. */
const keyOf = (profile: string | null, period: Period): string =>
  `${PREFIX}${period}:${profile ?? ""}`;

export interface StorageLimits {
  profile: number;
  tenant: number | null;
}

/** The limits that a tenant has set. */
export class Budgets {
  readonly #kv: SyncKvStorage;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  get(profile: string | null, period: Period): Budget | undefined {
    return this.#kv.get(keyOf(profile, period));
  }

  /** One without any amount removes its like. Says whether it was stored. */
  set(budget: Budget): boolean {
    const key = keyOf(budget.profile, budget.period);
    const isSet = (budget.cost ?? budget.tokens ?? budget.turns ?? budget.bytes) !== null;
    if (isSet) this.#kv.put(key, budget);
    else this.#kv.delete(key);
    return isSet;
  }

  list(limit: number, after?: Pick<Budget, "profile" | "period">): Budget[] {
    const startAfter = after && keyOf(after.profile, after.period);
    return Array.from(
      this.#kv.list<Budget>({ prefix: PREFIX, startAfter, limit }),
      ([, budget]) => budget,
    );
  }

  /** A profile's own budget for a period takes the place of the default, unless it limits only storage. */
  of(profile: string | null): Budget[] {
    return PERIODS.flatMap((period) => {
      const own = this.get(profile, period);
      const limitsSpend = (own?.cost ?? own?.tokens ?? own?.turns ?? null) !== null;
      const hasDefault = !limitsSpend && profile !== null && profile !== EACH_PROFILE;
      const inherited = hasDefault ? this.get(EACH_PROFILE, period) : undefined;
      return [own, inherited].filter((budget) => budget !== undefined);
    });
  }

  /** Storage has no period, so a profile's own figure comes before the default's, in whichever budget it stands. */
  storageLimits(profile: string): StorageLimits {
    const least = (owner: string | null): number | null => {
      const given = PERIODS.flatMap((period) => this.get(owner, period)?.bytes ?? []);
      return given.length > 0 ? Math.min(...given) : null;
    };
    return {
      profile: least(profile) ?? least(EACH_PROFILE) ?? LIMITS.profileBytes,
      tenant: least(null),
    };
  }

  forget(profile: string): void {
    if (profile !== EACH_PROFILE)
      for (const period of PERIODS) this.#kv.delete(keyOf(profile, period));
  }
}
