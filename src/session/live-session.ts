import { NEVER } from "../platform/alarm.ts";
import type { Env, SessionStub } from "../platform/env.ts";
import { sessionStub } from "../platform/env.ts";
import { lazy } from "../platform/lazy.ts";
import { QueryAllowance } from "../platform/query-allowance.ts";
import { Tasks } from "../platform/tasks.ts";
import { Waiters } from "../platform/waiting.ts";
import type { Principal } from "../protocol/access.ts";
import { hasCustomerView } from "../protocol/access.ts";
import { noSession } from "../protocol/errors.ts";
import type { SessionInfo, SessionState } from "../protocol/state.ts";
import type { CallChain } from "./call-chain.ts";
import type { Draft } from "./draft.ts";
import { Outbox } from "./outbox/outbox.ts";
import type { SessionView } from "./reads/view.ts";
import { CustomerView } from "./reads/view.ts";
import type { Lifecycle } from "./store/checkpoint.ts";
import type { Journal } from "./store/journal.ts";
import type { Amendment } from "./store/next-checkpoint.ts";
import { Offers } from "./tasks/offers.ts";
import { Sweeper } from "./tasks/sweeper.ts";
import { nextDeadline, passDeadlines } from "./turn/deadlines.ts";
import { concernsAgent } from "./turn/signals.ts";
import { Viewers } from "./viewers/viewers.ts";

export type Command<R> = (draft: Draft) => R;

/** A stored session, wired to everything that must hear of its commits. */
export class LiveSession {
  readonly env: Env;
  readonly journal: Journal;
  readonly viewers: Viewers;
  readonly outbox: Outbox;
  readonly tasks: Tasks;
  /** Woken when the turn state changes, and when the first viewer comes or the last one goes. */
  readonly turnChanges = new Waiters();
  readonly #customerView = lazy(() => new CustomerView(this.journal));
  readonly #chain: CallChain;
  readonly #offers: Offers;
  readonly #sweeper: Sweeper;
  #isRetired = false;

  constructor(ctx: DurableObjectState, env: Env, journal: Journal, chain: CallChain) {
    this.#chain = chain;
    this.env = env;
    this.journal = journal;
    this.viewers = new Viewers(ctx, env, journal, (principal) => this.view(principal));
    this.tasks = new Tasks(ctx.storage);
    this.outbox = new Outbox(journal, env, {
      allowance: new QueryAllowance(this.tasks),
      hasViewers: () => this.viewers.hasAny,
      retitle: (title) =>
        this.commit((draft) => draft.emit("session.updated", { changes: { title } })),
    });
    this.#offers = new Offers(journal, env);
    this.#sweeper = new Sweeper(journal, env);
    this.tasks.add("deadlines", {
      dueAt: () => (this.stage === "open" ? nextDeadline(journal.head) : NEVER),
      run: () => this.commit(passDeadlines),
    });
    this.tasks.add("offers", this.#offers, { isUrgent: true });
    this.tasks.add("outbox", this.outbox);
    this.tasks.add("sweep", this.#sweeper);
    this.tasks.add("receipts", journal.receipts);
    this.tasks.add("viewers", this.viewers);
    this.tasks.add("chain", chain);
  }

  get state(): SessionState {
    return this.journal.current.state;
  }

  get id(): string {
    return this.state.session.session_id;
  }

  get stage(): Lifecycle["stage"] {
    return this.journal.current.lifecycle.stage;
  }

  /** It has a turn or a socket. */
  get isActive(): boolean {
    return this.state.turn.current !== null || this.viewers.hasAny;
  }

  get tenant(): string {
    return this.journal.current.lifecycle.tenant;
  }

  /** What a credential may read of it. A reply never comes from `journal` or `state` themselves. */
  view(reader: Pick<Principal, "kind" | "scope">): SessionView {
    return hasCustomerView(reader) ? this.#customerView() : this.journal;
  }

  /** Its settings, as a credential may read them. */
  info(reader: Principal): SessionInfo {
    return this.view(reader).current.state.session;
  }

  /** Another session of this tenant. */
  peer(id: string): Pick<SessionStub, "perform"> {
    return {
      perform: async (name, args) => {
        const hops = await this.#chain.extend(this.tasks);
        return sessionStub(this.env, this.tenant, id).perform(name, args, hops);
      },
    };
  }

  /** Runs a command and stores its effect, all or nothing. Callers are answered through `write`. */
  commit<R>(command: Command<R>, amendment?: Amendment, by?: Principal): R {
    if (this.stage === "deleting") {
      throw noSession(this.id);
    }
    const draft = this.journal.draft(by);
    const wasBehind = this.outbox.isBehind;
    const { notable } = this.journal.current.counters;
    const result = command(draft);
    this.viewers.publish(this.journal.commit(draft, amendment));
    this.outbox.noteChange();
    const before = draft.base.state.turn;
    if (draft.turn !== before) {
      this.#offers.withdrawAfter(before);
      this.#sweeper.noteEnding();
      this.turnChanges.wakeAll();
      if (concernsAgent(draft)) this.viewers.nudgeAgents();
    }
    // Most commits of a stream move no deadline, and leave the outbox as due as it was.
    const { base } = draft;
    const isRoutine =
      !amendment &&
      draft.receipts.size === 0 &&
      draft.state === base.state &&
      this.journal.current.counters.notable === notable &&
      draft.lease?.expiresAt === base.lease?.expiresAt;
    if (!isRoutine || this.outbox.isBehind !== wasBehind) this.tasks.runUrgent();
    return result;
  }

  /**
   * Commits for a caller, or for the service itself, and resolves once a claim or a query across
   * sessions would see the effect. Such a query may see an agent's work in mid-turn a second late.
   */
  async write<R>(by: Principal | undefined, command: Command<R>): Promise<R> {
    const [result, recorded] = this.#commitAndRecord(by, command);
    await this.#awaitWith(recorded);
    return result;
  }

  /** Resolves once inboxes and readers of the record would see every commit so far. */
  awaitVisible(): Promise<void> {
    return this.#awaitWith(this.outbox.mark());
  }

  /** Apart from `write`, which would keep the draft in memory while it waits. */
  #commitAndRecord<R>(
    by: Principal | undefined,
    command: Command<R>,
  ): [R, Promise<unknown> | undefined] {
    if (nextDeadline(this.journal.head) <= Date.now()) this.commit(passDeadlines);
    const [result, draft] = this.commit((made) => [command(made), made] as const, undefined, by);
    return [result, this.#recording(draft)];
  }

  /** A request is no work in mid-turn: it waits for a person, who may find it in a list. */
  #recording({ isByAgent, lease, turn, base }: Draft): Promise<unknown> | undefined {
    if (!isByAgent || turn.requests.length > base.state.turn.requests.length)
      return this.outbox.mark();
    return lease ? undefined : this.outbox.flushOrMark();
  }

  async #awaitWith(marked: Promise<unknown> | undefined): Promise<void> {
    const urgent = this.tasks.awaitUrgent();
    if (urgent) await urgent;
    await marked;
    this.requireStored();
  }

  /** Call after a wait, before reading: an erased session's tables are gone, or a later session's. */
  requireStored(): void {
    if (this.#isRetired) throw noSession(this.id);
  }

  /** Has the record look at the session again, for a change that no event holds. */
  touch(): void {
    if (this.stage === "open") this.commit(() => undefined, { touch: true });
  }

  /** Erases the log, and keeps the session. */
  eraseLog(title = this.state.session.title): void {
    this.requireStored();
    const { epoch } = this.journal.current;
    this.outbox.keepSpend();
    this.journal.erase(title);
    this.viewers.reset(epoch);
    this.outbox.noteChange();
    this.tasks.reschedule();
  }

  /** Call before the object's storage is erased. */
  retire(): void {
    this.#isRetired = true;
    this.tasks.stop();
  }
}
