import { and, eq, isNotNull } from "drizzle-orm";
import { NEVER } from "../platform/alarm.ts";
import type { Task } from "../platform/task.ts";
import { Waiters } from "../platform/waiting.ts";
import type { SessionKey } from "./database.ts";
import type { Databases } from "./placement/databases.ts";
import { Spread } from "./placement/spread.ts";
import { sessions } from "./schema.ts";
import { convertAnyPassages } from "./search-conversion.ts";
import { sessionKeys } from "./sessions.ts";

// Finishes the upgrade from version 0.1.0, which recorded no turns and no sizes. A session adds its
// own when it first wakes, so this wakes each one. Then it converts the old search index.

const STAGE = "upgrade";
export const SESSIONS_PER_RUN = 48;
/** About three minutes. A session that fails this often is left to its own alarm, and holds up no other. */
const MAX_TRIES = 10;
/** Every later version records a size. */
const IS_OLD = and(eq(sessions.bytes, 0), isNotNull(sessions.createdAt));

type Stage = { name: "sessions"; after?: SessionKey; tries?: number } | { name: "search" | "done" };

/** Has these sessions bring the record up to date. */
export type FlushSessions = (keys: SessionKey[]) => Promise<void>;

export class Upgrade implements Task {
  readonly #kv: SyncKvStorage;
  readonly #databases: Databases;
  readonly #flush: FlushSessions;
  readonly #waiters = new Waiters();
  #restUntil = 0;

  constructor(kv: SyncKvStorage, databases: Databases, flush: FlushSessions) {
    this.#kv = kv;
    this.#databases = databases;
    this.#flush = flush;
  }

  get #stage(): Stage | undefined {
    return this.#kv.get<Stage>(STAGE);
  }

  get #hasAllSessions(): boolean {
    return (this.#stage?.name ?? "sessions") !== "sessions";
  }

  begin(): void {
    if (!this.#stage) this.#kv.put<Stage>(STAGE, { name: "sessions" });
  }

  /** Says whether every old session has been recorded in this time. */
  async awaitSessions(ms: number): Promise<boolean> {
    if (!this.#hasAllSessions) await this.#waiters.wait(ms);
    return this.#hasAllSessions;
  }

  dueAt(): number {
    return (this.#stage?.name ?? "done") === "done" ? NEVER : this.#restUntil;
  }

  /** It rests for as long as it has worked, which leaves D1 to other callers. */
  async run(): Promise<void> {
    const startedAt = Date.now();
    const stage = this.#stage;
    const spread = new Spread(this.#databases, { kind: "root", tenant: "" }, true);
    if (stage?.name === "sessions") {
      const keys = await sessionKeys(spread, IS_OLD, stage.after, SESSIONS_PER_RUN);
      // Counted first, since a session that runs out of memory can take this object with it.
      const tries = (stage.tries ?? 0) + 1;
      this.#kv.put<Stage>(STAGE, { ...stage, tries });
      if (tries <= MAX_TRIES) await this.#flush(keys);
      const after = keys[SESSIONS_PER_RUN - 1];
      this.#kv.put<Stage>(STAGE, after ? { name: "sessions", after } : { name: "search" });
      if (!after) this.#waiters.wakeAll();
    }
    if (this.#stage?.name === "search" && (await spread.each(convertAnyPassages)).every(Boolean))
      this.#kv.put<Stage>(STAGE, { name: "done" });
    this.#restUntil = 2 * Date.now() - startedAt;
  }
}
