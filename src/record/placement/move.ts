import { and, between, eq, isNull, max, type SQL, sql } from "drizzle-orm";
import type { RecordDatabase } from "../database.ts";
import { sessions } from "../schema.ts";
import {
  copyLedger,
  copySession,
  copyTrees,
  eraseLedger,
  eraseSession,
  eraseTrees,
} from "./copying.ts";
import type { Databases } from "./databases.ts";
import type { ProfileKey } from "./directory.ts";
import { isMoveOf, ownerOf } from "./directory.ts";
import { FROM_START, LEDGER, PAST_END } from "./home.ts";
import { runAll } from "./run-all.ts";
import { holdings, moves, placements, residents, unmoved } from "./schema.ts";
import { LAYOUT_TRUST_MS } from "./spread.ts";

// How a profile moves while it is read and written.
//
// 1. `DB` announces the move, so that readers of the tenant leave out the profile's rows in the target.
// 2. The source notes each write as `unmoved`, and the mover copies until little is left.
// 3. The source stops answering for the profile, and the mover copies the rest.
// 4. One batch in `DB` makes the target the home. Readers now leave out the source's rows.
// 5. The target starts to answer, and the source's rows are erased.
//
// So exactly one database counts at any time, and it is whole. Each step follows from stored rows, and
// may be repeated.

/** A profile that is written to all the time is held after this many rounds, however much is left. */
const ROUNDS = 4;
const FEW_PARTS = 3;
const PARTS_PER_QUERY = 200;
const NOW = sql`cast(unixepoch('subsec') * 1000 as integer)`;

type Stored = typeof moves.$inferSelect;
/** Runs one step, with no other step of the mover under way. */
export type InOrder = <T>(step: () => Promise<T>) => Promise<T>;

const countStep = (tenant: string, number: number): SQL =>
  sql`insert into ${holdings} values (${tenant}, ${number}, 1) on conflict do update set steps = steps + 1`;

/** False if the profile does not live in `source`, or is moving already. */
export async function announceMove(
  { main }: Databases,
  key: ProfileKey,
  source: number,
  target: number,
): Promise<boolean> {
  const { tenant, profile } = key;
  const owner = ownerOf(key);
  const [, announced = []] = await runAll(main, [
    sql`insert or ignore into ${placements} values (${owner}, 0)`,
    sql`insert or ignore into ${moves} select ${tenant}, ${profile}, home, ${target}, 'copying', ${NOW}, 0
      from ${placements} where owner = ${owner} and home = ${source} returning 1`,
    countStep(tenant, source),
    countStep(tenant, target),
  ]);
  return announced.length > 0;
}

export class Move {
  readonly #main: RecordDatabase;
  readonly #source: RecordDatabase;
  readonly #target: RecordDatabase;
  readonly #stored: Stored;
  readonly #owner: string;

  constructor(databases: Databases, stored: Stored) {
    this.#main = databases.main;
    this.#source = databases.at(stored.source);
    this.#target = databases.at(stored.target);
    this.#stored = stored;
    this.#owner = ownerOf(stored);
  }

  /** Takes up the move that has waited longest, once no reader goes by the layout before its stage. */
  static async next(databases: Databases): Promise<Move | undefined> {
    const first = sql`select tenant, profile from ${moves} order by attempt, since limit 1`;
    const [[stored] = []] = await runAll<Stored & { age: number }>(databases.main, [
      sql`update ${moves} set attempt = attempt + 1 where (tenant, profile) = (${first}) returning *, ${NOW} - since as age`,
    ]);
    if (!stored) return undefined;
    await scheduler.wait(Math.max(LAYOUT_TRUST_MS - stored.age, 0));
    return new Move(databases, stored);
  }

  /** After a crash, a profile's calls may be waiting for a step that was cut short. */
  static async releaseAll(databases: Databases): Promise<void> {
    const begun = await databases.main
      .update(moves)
      .set({ attempt: sql`attempt + 1` })
      .where(sql`attempt > 0 or stage = 'clearing'`)
      .returning();
    for (const stored of begun) {
      const move = new Move(databases, stored);
      await (stored.stage === "copying" ? move.#noteWrites() : move.#open());
    }
  }

  /** Finishes its stage. */
  advance(inOrder: InOrder): Promise<void> {
    return this.#stored.stage === "copying" ? this.#copy(inOrder) : this.#clear(inOrder);
  }

  /** Erases a session from the database whose rows do not count. */
  eraseCopy(id: string): Promise<void> {
    return eraseSession(
      this.#stored.stage === "copying" ? this.#target : this.#source,
      this.#stored,
      id,
    );
  }

  async #copy(inOrder: InOrder): Promise<void> {
    await runAll(this.#target, [this.#state("away")]);
    await this.#noteWrites();
    for (let round = 0; round < ROUNDS; round++)
      if ((await this.#round(inOrder)) <= FEW_PARTS) break;
    try {
      await runAll(this.#source, [this.#state("away")]);
      await this.#round(inOrder);
      await copyTrees(this.#source, this.#target, this.#stored);
    } catch (error) {
      await this.#noteWrites();
      throw error;
    }
    if (await inOrder(() => this.#changeHome())) await this.#open();
  }

  /** Also lets writes go on that an earlier attempt held. */
  async #noteWrites(): Promise<void> {
    const { tenant, profile } = this.#stored;
    const isNew = sql`not exists (select 1 from ${residents} where owner = ${this.#owner} and state <> 'here')`;
    const note = sql`insert or replace into ${unmoved} (owner, part, copying)`;
    await runAll(this.#source, [
      // The sessions that are likeliest to change again go last.
      sql`${note} select ${this.#owner}, id, ${FROM_START} from ${sessions} indexed by sessions_recent_of_profile
        where tenant = ${tenant} and profile = ${profile} and ${isNew} order by updated_at`,
      sql`${note} select ${this.#owner}, ${LEDGER}, ${FROM_START} where ${isNew}`,
      this.#state("leaving"),
    ]);
  }

  /** Copies all that is `unmoved` now, and says how many parts that was. */
  async #round(inOrder: InOrder): Promise<number> {
    const [{ last } = { last: 0 }] = await this.#source
      .select({ last: max(unmoved.id) })
      .from(unmoved);
    let count = 0;
    for (let after = 0; ; ) {
      const parts = await this.#source
        .select({ id: unmoved.id })
        .from(unmoved)
        .where(and(sql`+owner = ${this.#owner}`, between(unmoved.id, after + 1, last ?? 0)))
        .orderBy(unmoved.id)
        .limit(PARTS_PER_QUERY);
      for (const { id } of parts) {
        await inOrder(() => this.#copyPart(id));
        after = id;
      }
      count += parts.length;
      if (parts.length < PARTS_PER_QUERY) return count;
    }
  }

  async #copyPart(id: number): Promise<void> {
    const [source, target] = [this.#source, this.#target];
    const isIt = eq(unmoved.id, id);
    const taken = await source
      .update(unmoved)
      .set({ copying: sql`min(copying, coalesce(changed, copying))`, changed: null })
      .where(isIt)
      .returning();
    for (const { part, copying } of taken) {
      if (part === LEDGER) await copyLedger(source, target, this.#stored, copying);
      else await copySession(source, target, this.#stored, part, copying);
    }
    await source.batch([
      source.delete(unmoved).where(and(isIt, isNull(unmoved.changed))),
      source.update(unmoved).set({ copying: PAST_END }).where(isIt),
    ]);
  }

  /** False if a later attempt has begun, which lets the source take writes again. */
  async #changeHome(): Promise<boolean> {
    const { tenant, target, attempt } = this.#stored;
    const isMine = and(
      isMoveOf(this.#stored),
      eq(moves.stage, "copying"),
      eq(moves.attempt, attempt),
    );
    const [, changed = []] = await runAll(this.#main, [
      sql`update ${placements} set home = ${target} where owner = ${this.#owner} and exists (select 1 from ${moves} where ${isMine})`,
      sql`update ${moves} set stage = 'clearing', since = ${NOW}, attempt = 0 where ${isMine} returning 1`,
      countStep(tenant, target),
    ]);
    return changed.length > 0;
  }

  async #open(): Promise<void> {
    await runAll(this.#target, [this.#state("here")]);
  }

  async #clear(inOrder: InOrder): Promise<void> {
    const { tenant, profile } = this.#stored;
    const isOwn = and(eq(sessions.tenant, tenant), eq(sessions.profile, profile));
    for (let isLeft = true; isLeft; ) {
      const left = await this.#source
        .select({ id: sessions.id })
        .from(sessions)
        .where(isOwn)
        .limit(PARTS_PER_QUERY);
      for (const { id } of left) await inOrder(() => this.eraseCopy(id));
      isLeft = left.length === PARTS_PER_QUERY;
    }
    await eraseLedger(this.#source, this.#stored);
    await eraseTrees(this.#source, this.#stored);
    await this.#main.delete(moves).where(isMoveOf(this.#stored));
  }

  #state(state: (typeof residents.$inferSelect)["state"]): SQL {
    return sql`insert into ${residents} values (${this.#owner}, ${state}) on conflict do update set state = excluded.state`;
  }
}
