import type { Principal } from "../../protocol/access.ts";
import type { Reader, RecordDatabase } from "../database.ts";
import { type Databases, retryableError } from "./databases.ts";
import type { Layout } from "./directory.ts";
import { readLayout } from "./directory.ts";
import { Home } from "./home.ts";

/** The mover waits this long after each change to a layout, so a read that is quicker saw each row once. */
export const LAYOUT_TRUST_MS = 2000;
const ATTEMPTS = 4;

/** `number` is the database's. `layout` changes when a profile within reach moves. */
export type Ask<T> = (
  db: RecordDatabase,
  reader: Reader,
  number: number,
  layout: number,
) => Promise<T>;

/** The databases that hold what one credential reaches, for the time of one call. */
export class Spread {
  readonly principal: Principal;
  readonly #databases: Databases;
  readonly #isEveryTenant: boolean;
  #known: { layout: Layout; at: number } | undefined;

  constructor(databases: Databases, principal: Principal, isEveryTenant = false) {
    this.principal = principal;
    this.#databases = databases;
    this.#isEveryTenant = isEveryTenant;
  }

  get main(): RecordDatabase {
    return this.#databases.main;
  }

  /** How many databases `each` asks at most. */
  get width(): number {
    const isOfProfile = this.principal.profile !== undefined && !this.#isEveryTenant;
    return isOfProfile ? 1 : this.#databases.numbers.length;
  }

  /** Asks each of them. `ask` may be repeated, and must leave out the reader's `copies`. */
  async each<T>(ask: Ask<T>): Promise<T[]> {
    const { tenant, profile } = this.principal;
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const answers = await (profile === undefined || this.#isEveryTenant
        ? this.#askAll(ask)
        : this.#askHome(ask, new Home(this.#databases, { tenant, profile })));
      if (answers) return answers;
    }
    throw retryableError("profiles kept moving during a read");
  }

  /** `each`, for answers that are rows. */
  async all<R>(ask: Ask<R[]>): Promise<R[]> {
    return (await this.each(ask)).flat();
  }

  /** Undefined if the profile was not where `ask` was told. */
  async #askHome<T>(ask: Ask<T>, home: Home): Promise<T[] | undefined> {
    const number = (await home.locate()) ?? 0;
    const answer = await ask(home.reading(), this.principal, number, number);
    return (home.number ?? 0) === number ? [answer] : undefined;
  }

  /** Undefined if a move may have gone past the layout that was used. */
  async #askAll<T>(ask: Ask<T>): Promise<T[] | undefined> {
    const { layout, at } = this.#reusable() ?? (await this.#read());
    const answers = await Promise.all(
      layout.parts.map(({ number, copies }) =>
        ask(this.#databases.at(number), { ...this.principal, copies }, number, layout.steps),
      ),
    );
    if (Date.now() - at < LAYOUT_TRUST_MS) return answers;
    return (await this.#read()).layout.steps === layout.steps ? answers : undefined;
  }

  /** During a move, a session that was told to flush since may have done so in the other database. */
  #reusable(): { layout: Layout; at: number } | undefined {
    const known = this.#known;
    const isAtRest = known?.layout.parts.every(({ copies }) => copies.length === 0);
    return known && isAtRest && Date.now() - known.at < LAYOUT_TRUST_MS / 2 ? known : undefined;
  }

  async #read(): Promise<{ layout: Layout; at: number }> {
    const at = Date.now();
    const tenant = this.#isEveryTenant ? null : this.principal.tenant;
    this.#known = { layout: await readLayout(this.#databases, tenant), at };
    return this.#known;
  }
}
