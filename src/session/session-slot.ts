import { NEVER } from "../platform/alarm.ts";
import type { Env } from "../platform/env.ts";
import { likelyWeight } from "../platform/memory.ts";
import type { TaskRunner } from "../platform/task.ts";
import {
  checkProfile,
  isCustomer,
  type Principal,
  type Reach,
  reaches,
} from "../protocol/access.ts";
import type { Call } from "../protocol/admit.ts";
import { DOCTOR_TENANT } from "../protocol/doctor.ts";
import { idTaken, noSession, TurnlogError } from "../protocol/errors.ts";
import { randomHex } from "../protocol/ids.ts";
import type { SessionInfo } from "../protocol/state.ts";
import { CLOSE } from "../protocol/subscription.ts";
import { CallChain } from "./call-chain.ts";
import { type Command, LiveSession } from "./live-session.ts";
import { reading } from "./reads/room.ts";
import type { Lifecycle } from "./store/checkpoint.ts";
import { Journal } from "./store/journal.ts";
import { heldLength } from "./store/line-buffer.ts";
import type { LogStart } from "./store/next-checkpoint.ts";

/** All that stays of a deleted session, so that its id is not taken over. */
const TOMBSTONE = "deleted";

/** How a new session differs from an empty, open one. */
interface Beginning extends Partial<Omit<Lifecycle, "tenant">> {
  first?: Command<void>;
  start?: LogStart;
}

interface Hooks {
  /** Told of a session when it is created, and each time that it wakes. */
  onOpen(session: LiveSession, slot: SessionSlot): void;
  onErase(session: LiveSession): Promise<void>;
}

interface Held {
  session: LiveSession;
  erasure: TaskRunner;
}

/** The object's place for a session: empty until one is created, and again once it is erased. */
export class SessionSlot {
  readonly env: Env;
  readonly chain = new CallChain();
  readonly #ctx: DurableObjectState;
  readonly #hooks: Hooks;
  #held: Held | undefined;

  constructor(ctx: DurableObjectState, env: Env, hooks: Hooks) {
    this.#hooks = hooks;
    this.#ctx = ctx;
    this.env = env;
    const journal = Journal.open(ctx.storage, env);
    if (journal) this.#hold(journal);
  }

  /** The session at any stage. */
  get session(): LiveSession | undefined {
    return this.#held?.session;
  }

  /** The session at any stage, unless it lies outside a credential's reach. */
  within(reach: Reach): LiveSession | undefined {
    const { session } = this;
    return session && reaches(reach, session.state.session) ? session : undefined;
  }

  /** The session, if it exists for this credential. */
  visible(reach: Reach): LiveSession | undefined {
    const session = this.within(reach);
    return session?.stage === "open" ? session : undefined;
  }

  /** The session, which must exist for this credential. */
  require(reach: Reach): LiveSession {
    const session = this.visible(reach);
    if (session) return session;
    throw new TurnlogError("unknownSession", "there is no such session");
  }

  /** The room for the line that an import or a restore has brought slices of, which any page may finish. */
  get unfinishedWeight(): number {
    const { session } = this;
    if (session?.stage !== "filling") return 0;
    return likelyWeight(heldLength(session.journal.values));
  }

  reading<T>(read: () => T | Promise<T>, call?: Call): Promise<T> {
    return reading(this.session?.journal, read, call);
  }

  /** Stores a session together with its first commit, or nothing. */
  create(
    creator: Principal,
    info: SessionInfo,
    { first, start, ...given }: Beginning,
  ): LiveSession {
    checkProfile(creator, info.profile);
    if (this.session?.stage === "deleting") {
      throw new TurnlogError(
        "unavailable",
        "a session with this id is being deleted; repeat the call",
      );
    }
    if (this.session) throw idTaken(info.session_id);
    if (this.wasDeleted && (creator.kind === "token" || isCustomer(creator))) {
      throw new TurnlogError(
        "conflict",
        `the session "${info.session_id}" was deleted: use another id`,
      );
    }
    const { storage } = this.#ctx;
    const lifecycle: Lifecycle = {
      tenant: creator.tenant,
      stage: "open",
      origin: { kind: "new" },
      owesParent: false,
      ledgerOrigin: randomHex(16),
      madeAt: Date.now(),
      ...given,
    };
    const journal = storage.transactionSync(() => {
      const created = Journal.create(storage, this.env, info, lifecycle, start);
      const draft = created.draft(creator);
      first?.(draft);
      created.commit(draft);
      return created;
    });
    const { session } = this.#hold(journal);
    session.tasks.runUrgent();
    return session;
  }

  /** For a write that makes its session in passing. One that lies outside its reach stays absent, and one that was deleted. */
  createForWrite(writer: Principal, info: SessionInfo, first: Command<void>): LiveSession {
    const isGone = this.session ? this.session.stage === "deleting" : this.wasDeleted;
    if (isGone || !reaches(writer, this.session?.state.session ?? info))
      throw noSession(info.session_id);
    return this.create(writer, info, { first });
  }

  /** Marks the session as gone, then erases it from both stores. The alarm finishes what this cannot. */
  async delete(): Promise<void> {
    if (!this.#held) return;
    const { session, erasure } = this.#held;
    if (session.stage !== "deleting") {
      // One that was never finished was never seen, and a retry must be able to make it.
      const deletedAt = session.stage === "open" ? Date.now() : undefined;
      if (deletedAt && session.tenant !== DOCTOR_TENANT) this.#ctx.storage.kv.put(TOMBSTONE, true);
      session.commit(() => undefined, { lifecycle: { stage: "deleting", deletedAt } });
      session.viewers.closeAll(CLOSE.gone, "the session was deleted");
    }
    if (await erasure.start()) return;
    throw new TurnlogError(
      "unavailable",
      "the session is closed, but not yet erased; repeat the call",
    );
  }

  get wasDeleted(): boolean {
    return this.#ctx.storage.kv.get(TOMBSTONE) === true;
  }

  #hold(journal: Journal): Held {
    const session = new LiveSession(this.#ctx, this.env, journal, this.chain);
    const erasure = session.tasks.add("erasure", {
      dueAt: () => (journal.current.lifecycle.stage === "deleting" ? 0 : NEVER),
      run: async () => {
        await this.#hooks.onErase(session);
        await session.outbox.erase();
        session.retire();
        const { storage } = this.#ctx;
        const wasDeleted = this.wasDeleted;
        // With no wait between them, the two are stored together.
        const erased = storage.deleteAll();
        if (wasDeleted) storage.kv.put(TOMBSTONE, true);
        await erased;
        this.#held = undefined;
      },
    });
    this.#held = { session, erasure };
    this.#hooks.onOpen(session, this);
    return this.#held;
  }
}
