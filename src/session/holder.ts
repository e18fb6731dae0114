import { NEVER } from "../platform/alarm.ts";
import type { Env } from "../platform/env.ts";
import { checkProfile, type Principal, type Reach, reaches } from "../protocol/access.ts";
import { noSession, TurnlogError } from "../protocol/errors.ts";
import type { SessionInfo } from "../protocol/state.ts";
import { CLOSE } from "../protocol/subscription.ts";
import { BranchCopy } from "./branching/copy.ts";
import { parentNotice } from "./branching/lineage.ts";
import type { Chore } from "./chore.ts";
import { type Command, LiveSession } from "./live-session.ts";
import type { Facts } from "./store/checkpoint.ts";
import { Journal } from "./store/journal.ts";

/** An import whose next page has not come for this long is given up. */
const IMPORT_PATIENCE_MS = 60 * 60_000;

/** How a new session differs from an empty, open one. */
interface Beginning extends Partial<Omit<Facts, "tenant">> {
  first?: Command<void>;
}

interface Held {
  session: LiveSession;
  copy: BranchCopy;
  erasure: Chore;
}

/** The object's place for a session: empty until one is created, and again once it is erased. */
export class Holder {
  readonly env: Env;
  readonly #ctx: DurableObjectState;
  #held: Held | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    this.#ctx = ctx;
    this.env = env;
    const journal = Journal.open(ctx.storage);
    if (!journal) return;
    const { session } = this.#hold(journal);
    // The platform gives up on an alarm after six failures, as when the object could not start.
    void ctx.storage.getAlarm().then((at) => at === null && session.reschedule());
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

  /** Stores a session together with its first commit, or nothing. */
  create(creator: Principal, info: SessionInfo, { first, ...given }: Beginning): LiveSession {
    checkProfile(creator, info.profile);
    if (this.session?.stage === "deleting") {
      throw new TurnlogError(
        "unavailable",
        "a session with this id is being deleted; repeat the call",
      );
    }
    if (this.session)
      throw new TurnlogError("conflict", `the session id "${info.session_id}" is taken`);
    const { storage } = this.#ctx;
    const facts: Facts = {
      tenant: creator.tenant,
      stage: "open",
      origin: { kind: "new" },
      owesParent: false,
      ...given,
    };
    const journal = storage.transactionSync(() => {
      const created = Journal.create(storage, info, facts);
      const draft = created.draft();
      first?.(draft);
      created.commit(draft);
      return created;
    });
    const { session } = this.#hold(journal);
    session.attend();
    return session;
  }

  /** For a write that makes its session in passing. One that lies outside its reach stays absent. */
  createForWrite(writer: Principal, info: SessionInfo, first: Command<void>): LiveSession {
    if (!reaches(writer, this.session?.state.session ?? info)) throw noSession(info.session_id);
    return this.create(writer, info, { first });
  }

  /** Resolves once a branch has all of its history. */
  async copied(): Promise<void> {
    await this.#held?.copy.finish();
  }

  /** Marks the session as gone, then erases it from both stores. The alarm finishes what this cannot. */
  async delete(): Promise<void> {
    if (!this.#held) return;
    const { session, erasure } = this.#held;
    if (session.stage !== "deleting") {
      session.commit(() => undefined, { facts: { stage: "deleting" } });
      session.viewers.closeAll(CLOSE.gone, "the session was deleted");
    }
    if (await erasure.start()) return;
    throw new TurnlogError(
      "unavailable",
      "the session is closed, but not yet erased; repeat the call",
    );
  }

  #hold(journal: Journal): Held {
    const session = new LiveSession(this.#ctx, this.env, journal);
    const copy = new BranchCopy(session, async () => {
      if (this.session === session) await this.delete();
    });
    const erasure = session.addChore("erasure", {
      dueAt: () => (journal.now.facts.stage === "deleting" ? 0 : NEVER),
      run: async () => {
        await session.outbox.erase();
        session.retire();
        await this.#ctx.storage.deleteAll();
        this.#held = undefined;
      },
    });
    session.addChore("import", {
      dueAt: () => {
        const { facts, tally } = journal.now;
        const isWaiting = facts.stage === "filling" && facts.origin.kind === "import";
        return isWaiting ? tally.changedAt + IMPORT_PATIENCE_MS : NEVER;
      },
      run: () => this.delete(),
    });
    session.addChore("branch", copy);
    session.addChore("parent", parentNotice(session), { isUrgent: true });
    this.#held = { session, copy, erasure };
    return this.#held;
  }
}
