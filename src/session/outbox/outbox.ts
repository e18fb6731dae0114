import pLimit from "p-limit";
import { NEVER } from "../../platform/alarm.ts";
import type { Env } from "../../platform/env.ts";
import { objectMemory } from "../../platform/memory.ts";
import type { QueryAllowance } from "../../platform/query-allowance.ts";
import type { Task } from "../../platform/task.ts";
import { atMost } from "../../platform/waiting.ts";
import { isDelta } from "../../protocol/event-kinds.ts";
import type { SessionWriter, Summary } from "../../record/index.ts";
import { Page, recordOf, requestItem, scheduleItem } from "../../record/index.ts";
import { isStreaming, ownRequests } from "../../transcript/turn-state.ts";
import { timelineEndingAt } from "../reads/timeline.ts";
import { storedSchedules } from "../schedules/stored.ts";
import type { Journal } from "../store/journal.ts";
import { type Line, linesOf } from "../store/log.ts";
import { MARK_WAIT_MS, Mark } from "./mark.ts";
import { accountOf, UnrecordedSpend } from "./unrecorded-spend.ts";

/** Gathers a burst into one batch, and leaves time to write it within a second. */
const FLUSH_DELAY_MS = 500;
/** A session that was asked for its mark this recently keeps it, so that its next write need not wait. */
const BUSY_MS = 100;
/** A flush that stands in for a mark gets this long. Then the mark is placed after all. */
const ENDING_WAIT_MS = 250;

/** How far the record has got. */
interface Progress {
  epoch: string;
  version: number;
  eventSeq: number;
  messageSeq: number;
  /** Version 0.1.0 recorded the events before this, but not their turns. */
  lacksTurnsBefore?: number;
  /** Where its profile was last found. */
  database?: number;
}

/** How far one flush must get. */
interface Target {
  epoch: string;
  seq: number;
  version: number;
  mayStayMarked: boolean;
}

const NOTHING_RECORDED: Progress = { epoch: "", version: 0, eventSeq: 0, messageSeq: 0 };

export interface OutboxHost {
  allowance: QueryAllowance;
  hasViewers(): boolean;
  /** The record gave the session's title a number, because another session holds it. */
  retitle(title: string): void;
}

/** Carries a session's settled events and messages to D1, from a stored checkpoint. */
export class Outbox implements Task {
  readonly #journal: Journal;
  readonly #writer: SessionWriter;
  readonly #host: OutboxHost;
  readonly #mark: Mark;
  readonly #spend: UnrecordedSpend;
  /** D1 gets a session's writes one at a time, in order. */
  readonly #inOrder = pLimit(1);
  #progress: Progress;
  /** When the oldest write that the record lacks was made. */
  #behindSince: number | undefined;
  /** When a write last had to be visible at once. */
  #markedAt = 0;
  /** The open requests and the schedules that the record has, as JSON, if that is known. */
  #standing: string | undefined;

  constructor(journal: Journal, env: Env, host: OutboxHost) {
    const { epoch, lifecycle, state } = journal.current;
    const { session_id: id, profile, agent } = state.session;
    const stored = journal.values.get<Progress>("outbox");
    const writer = recordOf(env).writer(
      { tenant: lifecycle.tenant, id },
      profile,
      agent,
      stored?.database,
      host.allowance,
    );
    this.#spend = new UnrecordedSpend(journal, env);
    this.#journal = journal;
    this.#writer = writer;
    this.#host = host;
    this.#mark = new Mark(writer);
    this.#progress = stored ?? { ...NOTHING_RECORDED, epoch };
    this.#standing = stored ? undefined : "[]";
    this.noteChange();
  }

  get isBehind(): boolean {
    const { lifecycle, counters } = this.#journal.current;
    return lifecycle.stage === "open" && counters.version > this.#progress.version;
  }

  /** Call after each change. On waking the oldest write's age is unknown, and the newest's is a bound. */
  noteChange(): void {
    if (!this.isBehind) return;
    this.#behindSince ??= Math.min(Date.now(), this.#journal.current.counters.changedAt);
  }

  dueAt(): number {
    return this.isBehind ? (this.#behindSince ?? 0) + FLUSH_DELAY_MS : NEVER;
  }

  run(): Promise<void> {
    return this.#inOrder(() => this.#flush(true));
  }

  /** Resolves once the record holds every write so far. */
  flush(): Promise<void> {
    return this.#inOrder(() => this.#flush(false));
  }

  /** A write's reply waits for this, so that readers of the record know to ask for a flush. */
  mark(): Promise<unknown> | undefined {
    this.#markedAt = Date.now();
    return this.isBehind ? this.#mark.place(this.#journal.current.counters.version) : undefined;
  }

  /** For the write that ends a turn. Seldom does another follow, so one query records it, where a mark makes two. */
  async flushOrMark(): Promise<void> {
    const isInBurst = this.#mark.isPlaced || Date.now() - this.#markedAt < FLUSH_DELAY_MS;
    if (!isInBurst) await atMost(ENDING_WAIT_MS, this.flush());
    await this.mark();
  }

  /** Gives a session that is still absent a row that no list shows, so that a purge finds it. */
  async reserve(): Promise<void> {
    await atMost(
      MARK_WAIT_MS,
      this.#inOrder(() => this.#writer.mark(0)),
    );
  }

  /** Writes the session's row ahead of its content, which settles the title and marks it. */
  recordRow(): Promise<void> {
    return this.#inOrder(async () => {
      if (!this.isBehind) return;
      const { version } = this.#journal.current.counters;
      await this.#write(undefined, this.#progress.version);
      this.#mark.noteRow(version);
    });
  }

  /** Takes a title if it is free, and calls `commit` before any flush can write the old one back. */
  takeTitle(title: string, commit: () => void): Promise<boolean> {
    return this.#inOrder(async () => {
      if (this.isBehind) await this.#write(undefined, this.#progress.version);
      const wasFree = await this.#writer.takeTitle(title);
      if (wasFree) commit();
      return wasFree;
    });
  }

  /** Forgets what was recorded, so that the next flush erases it and writes it all again. */
  forget(): Promise<void> {
    return this.#inOrder(async () => {
      if (this.#journal.current.lifecycle.stage !== "open") return;
      await this.#writer.markUnrecorded(this.#journal.current.counters.version);
      this.#save(NOTHING_RECORDED);
    });
  }

  /** Call before the log is erased: spend is never forgotten. */
  keepSpend(): void {
    const { epoch, eventSeq } = this.#progress;
    this.#spend.keep(epoch === this.#journal.current.epoch ? eventSeq : 0);
  }

  /** Waits for every write in flight first, so that none brings a row back. */
  erase(): Promise<void> {
    return this.#inOrder(async () => {
      await this.#mark.drained();
      this.keepSpend();
      // Erasing comes first, since it makes room in a database that is full. The row goes last, so
      // that a purge which is repeated finds the session until the ledger has all of its spend.
      await this.#writer.unlist();
      await this.#writer.eraseContent();
      await this.#spend.record();
      await this.#writer.eraseRow();
    });
  }

  #save(progress: Progress): void {
    this.#journal.values.put("outbox", { ...progress, database: this.#writer.database });
    this.#progress = progress;
  }

  async #flush(mayStayMarked: boolean): Promise<void> {
    const { seq, version } = this.#journal.current.counters;
    const startedAt = Date.now();
    while (this.isBehind && this.#progress.version < version) {
      const { epoch } = this.#journal.current;
      if (this.#progress.epoch !== epoch) {
        this.#standing = undefined;
        await this.#writer.eraseContent();
        await this.#spend.record();
        this.#save({ ...this.#progress, epoch, eventSeq: 0, messageSeq: 0 });
        continue;
      }
      const target = { epoch, seq, version, mayStayMarked };
      if (await objectMemory.within(this.#journal.largestWeight, () => this.#writePage(target)))
        break;
    }
    this.#behindSince = this.isBehind ? startedAt : undefined;
  }

  /** Says whether the record has reached the target. */
  async #writePage({ epoch, seq, version, mayStayMarked }: Target): Promise<boolean> {
    // The log may have been erased, or the session deleted, while this waited for room.
    if (!this.isBehind || this.#journal.current.epoch !== epoch) return false;
    const { page, next, hasAllMessages } = this.#nextPage();
    const { counters } = this.#journal.current;
    const isLast = !page.isFull || (hasAllMessages && next.eventSeq >= seq);
    const staysMarked =
      mayStayMarked && this.#mark.isPlaced && Date.now() - this.#markedAt < BUSY_MS;
    const reached = page.isFull ? version : counters.version;
    if (isLast) next.version = reached - Number(staysMarked && reached === counters.version);
    this.#mark.noteFlush(counters.version, next.version);
    // Stored before the first write, so that an erased log is noticed even if that write is cut short.
    if (this.#progress.version === 0) this.#save(this.#progress);
    await this.#write(page, next.version);
    this.#save(next);
    return isLast;
  }

  /** A page that is not full has caught up with the log. */
  #nextPage(): { page: Page; next: Progress; hasAllMessages: boolean } {
    const { state } = this.#journal.current;
    const page = new Page(accountOf(this.#journal.current), state.session.agent);
    const next = { ...this.#progress };
    for (const line of next.lacksTurnsBefore
      ? this.#journal.log.before(next.lacksTurnsBefore)
      : []) {
      this.#addIfEnding(page, line);
      next.lacksTurnsBefore = line.seq;
      if (page.isFull) return { page, next, hasAllMessages: false };
    }
    next.lacksTurnsBefore = undefined;
    for (const { position, id, changed, body } of this.#journal.messages.changedAfter(
      next.messageSeq,
    )) {
      if (!isStreaming(state.turn, id)) page.addMessage(position, body);
      next.messageSeq = changed;
      if (page.isFull) return { page, next, hasAllMessages: false };
    }
    for (const run of this.#journal.log.after(next.eventSeq)) {
      for (const line of linesOf(run)) {
        if (!isDelta(line.type)) page.addEvent(line.json);
        this.#addIfEnding(page, line);
      }
      next.eventSeq = run.seq;
      if (page.isFull) break;
    }
    return { page, next, hasAllMessages: true };
  }

  #addIfEnding(page: Page, { seq, type, json }: Line): void {
    const isEnding = type === "turn.completed" && JSON.parse(json).managed;
    const timeline = isEnding ? timelineEndingAt(this.#journal.log, seq) : undefined;
    if (timeline) page.addTurn(timeline);
  }

  async #write(page: Page | undefined, recorded: number): Promise<void> {
    const { state, preview, counters } = this.#journal.current;
    const standing = [
      ...ownRequests(state.turn).map(requestItem),
      ...storedSchedules(this.#journal).map(scheduleItem),
    ];
    const standingJson = JSON.stringify(standing);
    const summary: Summary = {
      ...state,
      preview: preview?.text ?? "",
      messageCount: this.#journal.messageCount,
      bytes: this.#journal.bytes,
      activeAt: counters.activeAt,
      isActive: state.turn.current !== null || this.#host.hasViewers(),
      standing: standingJson === this.#standing ? undefined : standing,
      announced: counters.version,
      recorded,
    };
    // A write that fails may have been stored.
    if (summary.standing) this.#standing = undefined;
    const title = await this.#writer.write(page, summary);
    this.#standing = standingJson;
    const { lifecycle, state: now } = this.#journal.current;
    const isCurrent = lifecycle.stage === "open" && now.session.title === state.session.title;
    if (title !== null && title !== state.session.title && isCurrent) this.#host.retitle(title);
  }
}
