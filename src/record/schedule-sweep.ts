import { sql } from "drizzle-orm";
import type { Task } from "../platform/task.ts";
import { logTaskFailure } from "../protocol/failure.ts";
import { DAY_MS } from "../protocol/limits.ts";
import type { SessionKey } from "./database.ts";
import type { Databases } from "./placement/databases.ts";
import { Spread } from "./placement/spread.ts";
import { items, sessions } from "./schema.ts";
import { sessionKeys } from "./sessions.ts";
import { type FlushSessions, SESSIONS_PER_RUN } from "./upgrade.ts";

// Cloudflare gives up on an alarm that keeps failing, as all do once the free plan's daily quota is
// used up. A session sets its alarm again when it wakes, so this wakes those whose schedules are late.

const NEXT = "sweep";
/** The quota lifts at 00:00 UTC, so an alarm for just after that does not fail with the others. */
const AFTER_MIDNIGHT_MS = 5 * 60_000;

interface Next {
  at: number;
  after?: SessionKey;
}

function nextNight(): Next {
  const days = Math.floor((Date.now() - AFTER_MIDNIGHT_MS) / DAY_MS);
  return { at: (days + 1) * DAY_MS + AFTER_MIDNIGHT_MS };
}

export class ScheduleSweep implements Task {
  readonly #kv: SyncKvStorage;
  readonly #databases: Databases;
  readonly #wake: FlushSessions;

  constructor(kv: SyncKvStorage, databases: Databases, wake: FlushSessions) {
    this.#kv = kv;
    this.#databases = databases;
    this.#wake = wake;
    if (!kv.get(NEXT)) kv.put(NEXT, nextNight());
  }

  get #next(): Next {
    return this.#kv.get<Next>(NEXT) ?? nextNight();
  }

  dueAt(): number {
    return this.#next.at;
  }

  async run(): Promise<void> {
    const next = this.#next;
    const isLate = sql`(${sessions.tenant}, ${sessions.id}) in
      (select tenant, session_id from ${items} where kind = 'schedule' and at < ${Date.now()})`;
    const spread = new Spread(this.#databases, { kind: "root", tenant: "" }, true);
    const keys = await sessionKeys(spread, isLate, next.after, SESSIONS_PER_RUN);
    // Trying is enough to wake them, and one that always fails must not keep the rest asleep.
    await this.#wake(keys).catch((error: unknown) => logTaskFailure(error, "sweep"));
    const after = keys[SESSIONS_PER_RUN - 1];
    this.#kv.put<Next>(NEXT, after ? { ...next, after } : nextNight());
  }
}
