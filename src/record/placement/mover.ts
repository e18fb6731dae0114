import { DurableObject } from "cloudflare:workers";
import pLimit from "p-limit";
import { NEVER } from "../../platform/alarm.ts";
import type { Env } from "../../platform/env.ts";
import { QueryAllowance } from "../../platform/query-allowance.ts";
import { Tasks } from "../../platform/tasks.ts";
import { ScheduleSweep } from "../schedule-sweep.ts";
import { type FlushSessions, Upgrade } from "../upgrade.ts";
import { balance } from "./balancing.ts";
import { Databases } from "./databases.ts";
import type { ProfileKey } from "./directory.ts";
import { findHome, hasUnplacedRows, isMoveOf } from "./directory.ts";
import { announceMove, Move } from "./move.ts";
import type { MoverStub } from "./mover-stub.ts";
import { moves } from "./schema.ts";

const DUE = "due";
/** A purge makes room unannounced. */
const LOOK_AGAIN_MS = 10 * 60_000;

/** One for the deployment. It moves profiles one at a time, finishes an upgrade, and wakes late schedules. */
export class MoverObject extends DurableObject<Env> implements MoverStub {
  readonly #tasks = new Tasks(this.ctx.storage);
  readonly #databases = new Databases(this.env, new QueryAllowance(this.#tasks));
  readonly #inOrder = pLimit(1);
  readonly #upgrade: Upgrade;

  constructor(ctx: DurableObjectState, env: Env, flushSessions: FlushSessions) {
    super(ctx, env);
    this.#upgrade = new Upgrade(ctx.storage.kv, this.#databases, flushSessions);
    this.#tasks.add("upgrade", this.#upgrade, { isUrgent: true });
    this.#tasks.add("sweep", new ScheduleSweep(ctx.storage.kv, this.#databases, flushSessions));
    this.#tasks.add("move", {
      dueAt: () => ctx.storage.kv.get<number>(DUE) ?? NEVER,
      run: () => this.#run(),
    });
  }

  async wake(): Promise<void> {
    this.ctx.storage.kv.put(DUE, 0);
    this.#tasks.reschedule();
  }

  upgrade(waitMs: number): Promise<boolean> {
    this.#upgrade.begin();
    this.#tasks.runUrgent();
    return this.#upgrade.awaitSessions(waitMs);
  }

  move(key: ProfileKey, target: number): ReturnType<MoverStub["move"]> {
    const databases = this.#databases;
    return this.#inOrder(async () => {
      const [moving] = await databases.main.select().from(moves).where(isMoveOf(key));
      if (moving) return moving.target === target ? "moving" : "busy";
      const home = await findHome(databases, key);
      if (home === undefined && !(await hasUnplacedRows(databases, key))) return "unknown";
      if ((home ?? 0) === target) return "there";
      if (databases.isFull(await databases.bytes(target))) return "full";
      await this.wake();
      return (await announceMove(databases, key, home ?? 0, target)) ? "moving" : "busy";
    });
  }

  eraseCopy(key: ProfileKey, sessionId: string): Promise<void> {
    return this.#inOrder(async () => {
      const [moving] = await this.#databases.main.select().from(moves).where(isMoveOf(key));
      if (moving) await new Move(this.#databases, moving).eraseCopy(sessionId);
    });
  }

  override alarm(): Promise<void> {
    return this.#tasks.onAlarm();
  }

  async #run(): Promise<void> {
    await Move.releaseAll(this.#databases);
    do {
      for (
        let move = await Move.next(this.#databases);
        move;
        move = await Move.next(this.#databases)
      )
        await move.advance(this.#inOrder);
    } while (await this.#inOrder(() => this.#plan()));
  }

  /** Says whether there is more to move. */
  async #plan(): Promise<boolean> {
    if ((await this.#databases.main.$count(moves)) > 0) return true;
    const { isAnyFull, announced } = await balance(this.#databases);
    if (announced > 0) return true;
    if (isAnyFull) this.ctx.storage.kv.put(DUE, Date.now() + LOOK_AGAIN_MS);
    else this.ctx.storage.kv.delete(DUE);
    return false;
  }
}
