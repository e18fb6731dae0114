import type { CoreParams, CoreResult } from "../protocol/methods/core.ts";
import { listAgents } from "./agents.ts";
import type { SessionKey } from "./database.ts";
import type { EventQuery, SessionEvents } from "./events.ts";
import { newestEvents } from "./events.ts";
import type { Item, ItemPage, ItemQuery } from "./items.ts";
import { listItems } from "./items.ts";
import type { Spread } from "./placement/spread.ts";
import { search } from "./search.ts";
import type { Anchor, ListQuery, Walk } from "./session-lists.ts";
import { listSessions, sessionsAfter } from "./session-lists.ts";
import type { Purge } from "./sessions.ts";
import {
  activeSessions,
  behindEverywhere,
  behindSessions,
  sessionOfRequest,
  sessionsStartingWith,
  sessionsToPurge,
  storedBytes,
  subagentsOf,
} from "./sessions.ts";
import { listTurns, reportTurns } from "./turns.ts";
import type { ProfileSpend } from "./usage.ts";
import { reportUsage, spentByProfile } from "./usage.ts";

/** The queries across sessions, as far as one credential reaches. */
export class Catalog {
  readonly #spread: Spread;

  constructor(spread: Spread) {
    this.#spread = spread;
  }

  list(query: ListQuery): Promise<CoreResult<"session.list">> {
    return listSessions(this.#spread, query);
  }

  walk(query: Walk): Promise<Anchor[]> {
    return sessionsAfter(this.#spread, query);
  }

  search(params: CoreParams<"session.search">): Promise<CoreResult<"session.search">> {
    return search(this.#spread, params);
  }

  usage(params: CoreParams<"usage.report">): Promise<CoreResult<"usage.report">> {
    return reportUsage(this.#spread, params);
  }

  spentByProfile(starts: number[], to: number): Promise<ProfileSpend[][]> {
    return spentByProfile(this.#spread, starts, to);
  }

  turns(params: CoreParams<"turn.list">): Promise<CoreResult<"turn.list">> {
    return listTurns(this.#spread, params);
  }

  turnReport(params: CoreParams<"turn.report">): Promise<CoreResult<"turn.report">> {
    return reportTurns(this.#spread, params);
  }

  items<K extends Item["kind"]>(kind: K, query: ItemQuery): Promise<ItemPage<K>> {
    return listItems(this.#spread, kind, query);
  }

  agents(params: CoreParams<"agent.list">): ReturnType<typeof listAgents> {
    return listAgents(this.#spread, params);
  }

  newestEvents(query: EventQuery): AsyncGenerator<SessionEvents> {
    return newestEvents(this.#spread, query);
  }

  active(limit: number): Promise<string[]> {
    return activeSessions(this.#spread, limit);
  }

  /** What the sessions within reach store together. */
  async bytes(): Promise<number> {
    return (await this.#spread.each(storedBytes)).reduce((sum, bytes) => sum + bytes, 0);
  }

  startingWith(prefix: string): Promise<string[]> {
    return this.#spread.all((db, reader) => sessionsStartingWith(db, reader, prefix));
  }

  async behind(among: string[] | undefined, limit: number): Promise<string[]> {
    return (await this.#spread.all((db, reader) => behindSessions(db, reader, among, limit))).slice(
      0,
      limit,
    );
  }

  /** For a catalog of every tenant. */
  async behindEverywhere(limit: number): Promise<SessionKey[]> {
    return (await this.#spread.all((db) => behindEverywhere(db, limit))).slice(0, limit);
  }

  async toPurge(which: Purge, limit: number): Promise<string[]> {
    return (
      await this.#spread.all((db, reader) => sessionsToPurge(db, reader, which, limit))
    ).slice(0, limit);
  }

  subagentsOf(parentId: string): Promise<string[]> {
    return this.#spread.all((db, reader) => subagentsOf(db, reader, parentId));
  }

  async sessionOfRequest(requestId: string): Promise<string | undefined> {
    const found = await this.#spread.each((db, reader) => sessionOfRequest(db, reader, requestId));
    return found.find((id) => id !== undefined);
  }
}
