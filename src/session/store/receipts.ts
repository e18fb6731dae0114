import { and, eq, gt, gte, isNull, lt, lte, min, sql } from "drizzle-orm";
import { NEVER } from "../../platform/alarm.ts";
import { lazy } from "../../platform/lazy.ts";
import type { ObjectDatabase } from "../../platform/object-database.ts";
import { ReadCache } from "./read-cache.ts";
import { receipts } from "./schema.ts";
import { BATCH_ROWS, type Spill } from "./spill.ts";
import type { AfterCommit } from "./transaction.ts";
import type { Values } from "./values.ts";

const HOUR_MS = 60 * 60_000;
/** Far longer than any client goes on retrying one call. */
const TTL_MS = 24 * HOUR_MS;
/** Expiries are rounded up to this, so that a session wakes for them a few times a day at most. */
const SWEEP_MS = 6 * HOUR_MS;
/** These say that an id has been used, and there is one for each message or operation at most. */
export const LASTING_RECEIPT =
  /^(removed|prompt|start-prompt|cancelled|child|cleared|operation|subagents?|delegation):/;
export const RECEIPTS_DUE = "receiptsDue";

export function receiptExpiry(now: number): number {
  return Math.ceil((now + TTL_MS) / SWEEP_MS) * SWEEP_MS;
}

/** The first results of writes. Those of idempotency keys and leases last a day, and those of ids stay. */
export class Receipts {
  /** Only for lasting receipts. */
  readonly cached = new ReadCache((key) => this.get(key));
  readonly #db: ObjectDatabase;
  readonly #spill: Spill;
  readonly #select = lazy(() =>
    this.#db
      .select({ body: receipts.body })
      .from(receipts)
      .where(eq(receipts.key, sql.placeholder("key")))
      .prepare(),
  );
  readonly #insert = lazy(() =>
    this.#db
      .insert(receipts)
      .values({
        key: sql.placeholder("key"),
        body: sql.placeholder("body"),
        expiresAt: sql.placeholder("expiresAt"),
        seq: sql.placeholder("seq"),
      })
      .onConflictDoUpdate({ target: receipts.key, set: { body: sql`excluded.body` } })
      .prepare(),
  );

  readonly #values: Values;
  /** No receipt expires before this. */
  #dueAt: number;

  constructor(db: ObjectDatabase, spill: Spill, values: Values) {
    this.#values = values;
    this.#dueAt = values.get<number>(RECEIPTS_DUE) ?? NEVER;
    this.#db = db;
    this.#spill = spill;
  }

  get(key: string): unknown {
    const row = this.#select().get({ key });
    return row && JSON.parse(this.#spill.load(row.body));
  }

  /** `prefix` ends in a colon. */
  keys(prefix: string): string[] {
    const range = and(gte(receipts.key, prefix), lt(receipts.key, `${prefix.slice(0, -1)};`));
    return this.#db
      .select({ key: receipts.key })
      .from(receipts)
      .where(range)
      .all()
      .map(({ key }) => key);
  }

  /** Those that stay, and were stored by a `seq`, in the order of their keys. Read it without pausing. */
  *lasting(afterKey: string, through: number): Generator<{ key: string; result: unknown }> {
    for (let after: string | undefined = afterKey; after !== undefined; ) {
      const rows: { key: string; body: string }[] = this.#db
        .select({ key: receipts.key, body: receipts.body })
        .from(receipts)
        .where(and(gt(receipts.key, after), isNull(receipts.expiresAt), lte(receipts.seq, through)))
        .orderBy(receipts.key)
        .limit(BATCH_ROWS)
        .all();
      for (const { key, body } of rows) yield { key, result: JSON.parse(this.#spill.load(body)) };
      after = rows[BATCH_ROWS - 1]?.key;
    }
  }

  put(key: string, result: unknown, seq: number, afterCommit: AfterCommit): void {
    this.cached.forget(key);
    const expiresAt = LASTING_RECEIPT.test(key) ? null : receiptExpiry(Date.now());
    this.#insert().run({ key, body: this.#spill.store(JSON.stringify(result)), expiresAt, seq });
    if (expiresAt === null || expiresAt >= this.#dueAt) return;
    this.#values.put(RECEIPTS_DUE, expiresAt);
    afterCommit(() => {
      this.#dueAt = expiresAt;
    });
  }

  dueAt(): number {
    return this.#dueAt;
  }

  /** Drops those that have expired. */
  run(): void {
    const gone = this.#db
      .delete(receipts)
      .where(lte(receipts.expiresAt, Date.now()))
      .returning({ cell: sql<string>`substr(body, 1, 40)` })
      .all();
    for (const { cell } of gone) this.#spill.free(cell);
    const next =
      this.#db
        .select({ at: min(receipts.expiresAt) })
        .from(receipts)
        .get()?.at ?? null;
    this.#values.put(RECEIPTS_DUE, next);
    this.#dueAt = next ?? NEVER;
  }
}
