import { NEVER } from "../platform/alarm.ts";
import { atMost } from "../platform/waiting.ts";
import { isDelta } from "../protocol/event-kinds.ts";
import { Page } from "../record/page.ts";
import type { SessionWriter, Summary } from "../record/session-writer.ts";
import type { Duty } from "./chore.ts";
import type { Journal } from "./store/journal.ts";
import { linesOf } from "./store/log.ts";
import { isLive } from "./turn/current.ts";

/** Gathers a burst into one batch, and leaves time to write it within a second. */
const FLUSH_DELAY_MS = 500;
/** The longest that a write waits for D1. */
const MARK_WAIT_MS = 500;
const MARK_RETRY_MS = 1000;
/** A session written to this recently stays marked, so that its next write need not wait. */
const BUSY_MS = 100;

/** How far the record has got. */
interface Progress {
  epoch: string;
  version: number;
  eventSeq: number;
  messageSeq: number;
}

export interface OutboxHost {
  hasViewers(): boolean;
  /** The record gave the session's title a number, because another session holds it. */
  retitle(title: string): void;
}

/** Carries a session's settled events and messages to D1, from a stored checkpoint. */
export class Outbox implements Duty {
  readonly #journal: Journal;
  readonly #writer: SessionWriter;
  readonly #host: OutboxHost;
  #stored: Progress | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #dueAt: number | undefined;
  /** Set while D1 is known, or being told, to be behind. It resolves when a write may go on. */
  #marked: Promise<unknown> | undefined;
  #markRetryAt = 0;
  #markInFlight: Promise<unknown> = Promise.resolve();

  constructor(journal: Journal, writer: SessionWriter, host: OutboxHost) {
    this.#journal = journal;
    this.#writer = writer;
    this.#host = host;
  }

  get #progress(): Progress {
    const { epoch } = this.#journal.now;
    this.#stored ??= this.#journal.slots.get("outbox") ?? {
      epoch,
      version: 0,
      eventSeq: 0,
      messageSeq: 0,
    };
    return this.#stored;
  }

  set #progress(progress: Progress) {
    this.#journal.slots.put("outbox", progress);
    this.#stored = progress;
  }

  get #isBehind(): boolean {
    const { facts, tally } = this.#journal.now;
    return facts.stage === "open" && tally.version > this.#progress.version;
  }

  dueAt(): number {
    if (!this.#isBehind) return NEVER;
    // After waking, the age of the oldest unrecorded write is unknown; the newest is a bound.
    this.#dueAt ??= Math.min(Date.now(), this.#journal.now.tally.changedAt) + FLUSH_DELAY_MS;
    return this.#dueAt;
  }

  run(): Promise<void> {
    return this.#inTurn(() => this.#flush(true));
  }

  /** Resolves once the record holds every write so far. */
  flush(): Promise<void> {
    return this.#inTurn(() => this.#flush(false));
  }

  /** A write's reply waits for this, so that readers of the record know to ask for a flush. */
  mark(): Promise<unknown> | undefined {
    if (!this.#marked && this.#isBehind && Date.now() >= this.#markRetryAt) {
      const marking = this.#writer.mark(this.#journal.now.tally.version).catch(() => {
        this.#marked = undefined;
        this.#markRetryAt = Date.now() + MARK_RETRY_MS;
      });
      this.#markInFlight = Promise.all([this.#markInFlight, marking]).then(() => undefined);
      this.#marked = atMost(MARK_WAIT_MS, marking);
    }
    return this.#marked;
  }

  /** Gives a session that is still absent a row that no list shows, so that a purge finds it. */
  async reserve(): Promise<void> {
    await atMost(
      MARK_WAIT_MS,
      this.#inTurn(() => this.#writer.mark(0)),
    );
  }

  /** Writes the session's row ahead of its content, which settles the title and marks it. */
  recordRow(): Promise<void> {
    return this.#inTurn(async () => {
      if (!this.#isBehind) return;
      await this.#write(undefined, this.#progress.version);
      this.#marked ??= Promise.resolve();
    });
  }

  /** Takes a title if it is free, and calls `commit` before any flush can write the old one back. */
  takeTitle(title: string, commit: () => void): Promise<boolean> {
    return this.#inTurn(async () => {
      if (this.#isBehind) await this.#write(undefined, this.#progress.version);
      const isTaken = await this.#writer.takeTitle(title);
      if (isTaken) commit();
      return isTaken;
    });
  }

  /** Forgets what was recorded, so that the next flush erases it and writes it all again. */
  forget(): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#journal.now.facts.stage !== "open") return;
      await this.#writer.markUnrecorded(this.#journal.now.tally.version);
      this.#progress = { epoch: "", version: 0, eventSeq: 0, messageSeq: 0 };
    });
  }

  /** Waits for every write in flight first, so that none brings a row back. */
  erase(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#markInFlight;
      await this.#writer.erase();
    });
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => undefined);
    return result;
  }

  async #flush(mayStayMarked: boolean): Promise<void> {
    const { seq, version } = this.#journal.now.tally;
    const startedAt = Date.now();
    while (this.#isBehind && this.#progress.version < version) {
      const { epoch } = this.#journal.now;
      if (this.#progress.epoch !== epoch) {
        await this.#writer.eraseContent();
        this.#progress = { ...this.#progress, epoch, eventSeq: 0, messageSeq: 0 };
        continue;
      }
      const { page, next, hasAllMessages } = this.#nextPage();
      const { tally } = this.#journal.now;
      const isLast = !page.isFull || (hasAllMessages && next.eventSeq >= seq);
      const staysMarked =
        mayStayMarked && this.#marked !== undefined && Date.now() - tally.changedAt < BUSY_MS;
      const reached = page.isFull ? version : tally.version;
      if (isLast) next.version = reached - Number(staysMarked && reached === tally.version);
      if (next.version === tally.version) this.#marked = undefined;
      // Stored before the first write, so that an erased log is noticed even if that write is cut short.
      if (this.#progress.version === 0) this.#progress = { ...this.#progress };
      await this.#write(page, next.version);
      this.#progress = next;
      if (isLast) break;
    }
    this.#dueAt = this.#isBehind ? startedAt + FLUSH_DELAY_MS : undefined;
  }

  /** A page that is not full has caught up with the log. */
  #nextPage(): { page: Page; next: Progress; hasAllMessages: boolean } {
    const { facts, state } = this.#journal.now;
    const page = new Page(
      { tenant: facts.tenant, id: state.session.session_id },
      state.session.agent,
    );
    const next = { ...this.#progress };
    for (const { position, id, changed, body } of this.#journal.messages.changedAfter(
      next.messageSeq,
    )) {
      if (!isLive(state.turn, id)) page.addMessage(position, body);
      next.messageSeq = changed;
      if (page.isFull) return { page, next, hasAllMessages: false };
    }
    for (const run of this.#journal.log.after(next.eventSeq)) {
      for (const { type, json } of linesOf(run)) if (!isDelta(type)) page.addEvent(type, json);
      next.eventSeq = run.seq;
      if (page.isFull) break;
    }
    return { page, next, hasAllMessages: true };
  }

  async #write(page: Page | undefined, recorded: number): Promise<void> {
    const { state, preview, tally } = this.#journal.now;
    const summary: Summary = {
      ...state,
      preview: preview?.text ?? "",
      messageCount: this.#journal.rowCount,
      activeAt: tally.activeAt,
      isLive: state.turn.current !== null || this.#host.hasViewers(),
      announced: tally.version,
      recorded,
    };
    const title = await this.#writer.write(page, summary);
    const { facts, state: now } = this.#journal.now;
    const isCurrent = facts.stage === "open" && now.session.title === state.session.title;
    if (title !== null && title !== state.session.title && isCurrent) this.#host.retitle(title);
  }
}
