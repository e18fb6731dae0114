import { Alarm, NEVER } from "../platform/alarm.ts";
import type { Env } from "../platform/env.ts";
import { atMost, Waiters } from "../platform/waiting.ts";
import { noSession } from "../protocol/errors.ts";
import type { SessionState } from "../protocol/state.ts";
import { openRecord } from "../record/database.ts";
import { SessionWriter } from "../record/session-writer.ts";
import { Chore, type Duty } from "./chore.ts";
import type { Draft } from "./draft.ts";
import { Offers } from "./offers.ts";
import { Outbox } from "./outbox.ts";
import type { Facts } from "./store/checkpoint.ts";
import type { Amendment, Journal } from "./store/journal.ts";
import { Sweeper } from "./sweeper.ts";
import { nextDeadline, passDeadlines } from "./turn/deadlines.ts";
import { Viewers } from "./viewers.ts";

/** The longest that a reply or the alarm waits for another object. The work itself goes on. */
const PEER_WAIT_MS = 2000;

export type Command<R> = (draft: Draft) => R;

/** A stored session, wired to everything that must hear of its commits. */
export class LiveSession {
  readonly env: Env;
  readonly journal: Journal;
  readonly viewers: Viewers;
  readonly outbox: Outbox;

  /** Woken when the turn state changes. */
  readonly turnChanges = new Waiters();
  readonly #offers: Offers;
  readonly #alarm: Alarm;
  readonly #chores: Chore[] = [];
  /** Done before a write is answered, if they are due, and by the alarm if that fails. */
  readonly #urgent: Chore[] = [];
  #isRetired = false;

  constructor(ctx: DurableObjectState, env: Env, journal: Journal) {
    const { facts, state } = journal.now;
    const key = { tenant: facts.tenant, id: state.session.session_id };
    this.env = env;
    this.journal = journal;
    this.viewers = new Viewers(ctx, env, journal);
    const record = new SessionWriter(openRecord(env.DB), key, state.session.profile);
    this.outbox = new Outbox(journal, record, {
      hasViewers: () => this.viewers.hasAny,
      retitle: (title) =>
        this.commit((draft) => draft.emit("session.updated", { changes: { title } })),
    });

    this.#offers = new Offers(journal, env);
    this.#alarm = new Alarm(ctx.storage);
    this.addChore("deadlines", {
      dueAt: () => nextDeadline(journal.head),
      run: () => this.commit(passDeadlines),
    });
    this.addChore("offers", this.#offers, { isUrgent: true });
    this.addChore("outbox", this.outbox);
    this.addChore("sweep", new Sweeper(journal, env));
    this.addChore("viewers", this.viewers);
  }

  get state(): SessionState {
    return this.journal.now.state;
  }

  get id(): string {
    return this.state.session.session_id;
  }

  get stage(): Facts["stage"] {
    return this.journal.now.facts.stage;
  }

  get isLive(): boolean {
    return this.state.turn.current !== null || this.viewers.hasAny;
  }

  get tenant(): string {
    return this.journal.now.facts.tenant;
  }

  addChore(name: string, duty: Duty, { isUrgent = false } = {}): Chore {
    const chore = new Chore(name, duty, () => this.reschedule());
    this.#chores.push(chore);
    if (isUrgent) this.#urgent.push(chore);
    return chore;
  }

  /** Runs a command and stores its effect, all or nothing. Callers are answered through `write`. */
  commit<R>(command: Command<R>, amendment?: Amendment): R {
    if (this.stage === "deleting") {
      throw noSession(this.id);
    }
    const draft = this.journal.draft();
    const wasBehind = this.outbox.dueAt() !== NEVER;
    const result = command(draft);
    this.viewers.publish(this.journal.commit(draft, amendment));
    const before = draft.base.state.turn;
    if (draft.turn !== before) {
      this.#offers.withdrawAfter(before);
      this.turnChanges.wakeAll();
    }
    // Most commits of a stream move no deadline, and find the outbox due already.
    const { base } = draft;
    const isRoutine =
      !amendment && draft.state === base.state && draft.lease?.expiresAt === base.lease?.expiresAt;
    if (!isRoutine || !wasBehind) this.attend();
    return result;
  }

  /** Starts what cannot wait, and sets the alarm for the rest. */
  attend(): void {
    for (const chore of this.#urgent) if (chore.dueAt() <= Date.now()) void chore.start();
    this.reschedule();
  }

  /** Commits, and resolves once a claim or a query across sessions would see the effect. */
  async write<R>(command: Command<R>, amendment?: Amendment): Promise<R> {
    if (nextDeadline(this.journal.head) <= Date.now()) this.commit(passDeadlines);
    const result = this.commit(command, amendment);
    await this.announced();
    return result;
  }

  /** Resolves once inboxes and readers of the record would see every commit so far. */
  async announced(): Promise<void> {
    const running = this.#urgent.flatMap((chore) => chore.running ?? []);
    const marked = this.outbox.mark();
    if (running.length > 0) await atMost(PEER_WAIT_MS, Promise.all(running));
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
  eraseLog(): void {
    this.requireStored();
    const { epoch } = this.journal.now;
    this.journal.erase();
    this.viewers.reset(epoch);
    this.reschedule();
  }

  reschedule(): void {
    if (this.#isRetired) return;
    this.#alarm.ringBy(
      this.#chores.reduce((first, chore) => Math.min(first, chore.dueAt()), NEVER),
    );
  }

  async ring(): Promise<void> {
    this.#alarm.forget();
    const due = this.#chores.filter((chore) => chore.dueAt() <= Date.now());
    // Alarms never overlap, so a stuck chore must not hold this one.
    await atMost(PEER_WAIT_MS, Promise.all(due.map((chore) => chore.start())));
    this.reschedule();
  }

  /** Call before the object's storage is erased. */
  retire(): void {
    this.#isRetired = true;
  }
}
