import { and, ne } from "drizzle-orm";
import type { Env } from "../platform/env.ts";
import { lazy } from "../platform/lazy.ts";
import type { QueryAllowance } from "../platform/query-allowance.ts";
import type { Principal } from "../protocol/access.ts";
import { databaseBinding } from "../protocol/databases.ts";
import { badParam, TurnlogError } from "../protocol/errors.ts";
import type { CoreResult } from "../protocol/methods/core.ts";
import { enterAgent } from "./agents.ts";
import { BackupQueries, restoreLedger } from "./backup.ts";
import { Catalog } from "./catalog.ts";
import type { RecordDatabase, SessionKey } from "./database.ts";
import { ifGiven, isSession } from "./database.ts";
import { Keys } from "./keys.ts";
import { Ledger } from "./ledger.ts";
import { Databases } from "./placement/databases.ts";
import { isMoving, type ProfileKey } from "./placement/directory.ts";
import { Home } from "./placement/home.ts";
import { moverStub } from "./placement/mover-stub.ts";
import { Spread } from "./placement/spread.ts";
import { statusOf } from "./placement/status.ts";
import { sessions } from "./schema.ts";
import { eraseContent } from "./session-erasure.ts";
import { SessionWriter } from "./session-writer.ts";
import { sessionKeys } from "./sessions.ts";

export { ledgerPlace, ledgerRecord } from "./backup.ts";
export type { Catalog } from "./catalog.ts";
export type { Reader, RecordDatabase, SessionKey } from "./database.ts";
export { isNoCopy, ofReachedSession } from "./database.ts";
export type { RecordedEvent, SessionEvents, Unread } from "./events.ts";
export { requestItem, scheduleItem } from "./items.ts";
export type { Keys } from "./keys.ts";
export { type Account, entryOf, type LedgerEntry } from "./ledger.ts";
export { firstRows } from "./merging.ts";
export { Page } from "./page.ts";
export { pageOf, pageSize } from "./paging.ts";
export { MoverObject } from "./placement/mover.ts";
export type { Spread } from "./placement/spread.ts";
export { sessions } from "./schema.ts";
export type { Anchor, ListQuery } from "./session-lists.ts";
export type { Summary } from "./session-row.ts";
export type { SessionWriter } from "./session-writer.ts";
export type { Purge } from "./sessions.ts";

/** A purge that waits for a move is repeated by its caller, at this pace. */
const MOVE_POLL_MS = 1000;
const UPGRADE_WAIT_MS = 10_000;

let isUpgraded = false;

/** The one way into the D1 record. It alone knows which database holds what. */
class D1Record {
  readonly keys: Keys;
  readonly ledger: Ledger;
  /** `DB`, for a dialect's tables that belong to no profile. */
  readonly main: () => RecordDatabase;
  readonly #databases: Databases;

  constructor(env: Env) {
    this.#databases = new Databases(env);
    this.main = lazy(() => this.#databases.main);
    this.keys = new Keys(this.main, env.FILES);
    this.ledger = new Ledger((key) => this.home(key));
  }

  /** For a dialect's reads of its own tables. */
  spread(principal: Principal, isEveryTenant = false): Spread {
    return new Spread(this.#databases, principal, isEveryTenant);
  }

  /** For a dialect's writes to its own tables. */
  home(key: ProfileKey): Home {
    return new Home(this.#databases, key);
  }

  /** It may lack the latest writes: have the sessions that it names as `behind` flush first. */
  catalog(principal: Principal, isEveryTenant = false): Catalog {
    return new Catalog(this.spread(principal, isEveryTenant));
  }

  backup(principal: Principal): BackupQueries {
    return new BackupQueries(this.spread(principal));
  }

  restoreLedger(tenant: string, records: Parameters<typeof restoreLedger>[2]): Promise<void> {
    return restoreLedger(
      this.#ofTenant(tenant),
      (profile) => this.home({ tenant, profile }),
      records,
    );
  }

  /** `database` is that of an earlier writer of the session. */
  writer(
    { tenant, id }: SessionKey,
    profile: string,
    agent = "",
    database?: number,
    allowance?: QueryAllowance,
  ): SessionWriter {
    const databases = new Databases(this.#databases.env, allowance);
    return new SessionWriter(new Home(databases, { tenant, profile }, database), id, agent);
  }

  /** Erases the rows of a session that is gone, or those that an earlier one of its id left with another profile. */
  async eraseStrays(key: SessionKey, ownProfile?: string): Promise<void> {
    await this.#ofTenant(key.tenant).each(async (db) => {
      const isStray = and(
        isSession(key),
        ownProfile === undefined ? undefined : ne(sessions.profile, ownProfile),
      );
      const erased = await db.delete(sessions).where(isStray).returning({ id: sessions.id });
      if (ownProfile === undefined || erased.length > 0) await eraseContent(db, key);
    });
  }

  /** Takes a purged profile's name out of the record. False if there is more to do. */
  async anonymise({ tenant, profile }: ProfileKey): Promise<boolean> {
    if (!(await this.ledger.anonymise({ tenant, profile }))) return false;
    if (!(await isMoving(this.#databases, { tenant, profile }))) return true;
    await scheduler.wait(MOVE_POLL_MS);
    return false;
  }

  /** Enters an inbox's name, for lists and backups to find until a time. */
  enterAgent(tenant: string, name: string, listedUntil: number): Promise<void> {
    return enterAgent(this.main(), tenant, name, listedUntil);
  }

  /** Every row's key in order, marks included, in one tenant or in all. */
  sessionKeys(
    tenant: string | null | undefined,
    after: SessionKey | null | undefined,
    limit: number,
  ): Promise<SessionKey[]> {
    const which = ifGiven(sessions.tenant, tenant);
    return sessionKeys(this.spread({ kind: "root", tenant: "" }, true), which, after, limit);
  }

  /** Starts the upgrade from 0.1.0 unless it has begun, and says whether the record has all old turns. */
  async upgrade(waitMs = 0): Promise<boolean> {
    isUpgraded ||= await moverStub(this.#databases.env).upgrade(waitMs);
    return isUpgraded;
  }

  /** Call before reading turns. */
  async requireUpgraded(): Promise<void> {
    if (await this.upgrade(UPGRADE_WAIT_MS)) return;
    throw new TurnlogError(
      "unavailable",
      "the turns of version 0.1.0 are still being recorded; repeat the call",
    );
  }

  status(): Promise<CoreResult<"record.status">> {
    return statusOf(this.#databases);
  }

  /** Starts a profile's move, and says whether it is over. */
  async move(key: ProfileKey, binding: string): Promise<boolean> {
    const bindings: string[] = this.#databases.numbers.map(databaseBinding);
    if (!bindings.includes(binding)) throw badParam("to", `expected one of ${bindings.join(", ")}`);
    const outcome = await moverStub(this.#databases.env).move(key, bindings.indexOf(binding));
    if (outcome === "unknown")
      throw new TurnlogError("notFound", "profile: the record has no such profile");
    if (outcome === "busy")
      throw new TurnlogError("conflict", "profile: it is moving to another database");
    if (outcome === "full") throw new TurnlogError("conflict", "to: this database is full");
    return outcome === "there";
  }

  #ofTenant(tenant: string): Spread {
    return this.spread({ kind: "key", tenant });
  }
}

export function recordOf(env: Env): D1Record {
  return new D1Record(env);
}
