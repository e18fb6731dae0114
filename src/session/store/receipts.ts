import { eq, sql } from "drizzle-orm";
import { lazy } from "../../platform/lazy.ts";
import type { ObjectDatabase } from "../../platform/object-database.ts";
import { receipts } from "./schema.ts";
import type { Spill } from "./spill.ts";

/** The first results of writes, by identity. They last as long as the log. */
export class Receipts {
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
      .values({ key: sql.placeholder("key"), body: sql.placeholder("body") })
      .onConflictDoNothing()
      .prepare(),
  );

  constructor(db: ObjectDatabase, spill: Spill) {
    this.#db = db;
    this.#spill = spill;
  }

  get(key: string): unknown {
    const row = this.#select().get({ key });
    return row && JSON.parse(this.#spill.load(row.body));
  }

  put(key: string, result: unknown): void {
    this.#insert().run({ key, body: this.#spill.store(JSON.stringify(result)) });
  }
}
