import { and, desc, eq, gt, gte, lt, lte, sql } from "drizzle-orm";
import { lazy } from "../../platform/lazy.ts";
import { type LongJson, toJson } from "../../platform/long-json.ts";
import type { ObjectDatabase } from "../../platform/object-database.ts";
import { interpreted, isDelta } from "../../protocol/event-kinds.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { EventIds, type OwnId } from "./event-ids.ts";
import { log } from "./schema.ts";
import { AFTER, INLINE_LENGTH, LIMIT, type Spill } from "./spill.ts";
import type { AfterCommit } from "./transaction.ts";

/** JSON text holds no raw newline, so a run splits cheaply and is still the inside of an array. */
const SEPARATOR = ",\n";
/** A row that grows is written again whole, so it stays within one page of the database. */
const GROWING_LENGTH = 3500;
const LINE_START = /^\{"seq":(\d+),"type":"([^"\\]*)"/;

/** Neighbouring events, serialised once for the log, its readers and its viewers. */
export interface Run {
  /** Of its last event. */
  seq: number;
  deltas: number;
  body: string;
}

export interface Line {
  seq: number;
  type: string;
  json: string;
}

export function linesOf({ body }: Pick<Run, "body">): Line[] {
  return body.split(SEPARATOR).map((json) => {
    const [, seq, type] = LINE_START.exec(json) ?? [];
    if (type !== undefined) return { seq: Number(seq), type, json };
    const event: SessionEvent = JSON.parse(json);
    return { seq: event.seq, type: event.type, json };
  });
}

export function joinLines(lines: Line[]): string {
  return lines.map(({ json }) => json).join(SEPARATOR);
}

export function countOf({ body }: Run): number {
  let count = 1;
  for (let at = body.indexOf("\n"); at >= 0; at = body.indexOf("\n", at + 1)) count += 1;
  return count;
}

/** A run as it is stored. A long event has a row of its own. */
export type Row = Omit<Run, "body"> & { folds: number; body: string | LongJson };

/** What one commit adds to the log. */
export interface Addition {
  rows: Row[];
  ownIds: OwnId[];
  /** The session's `Counters`, as JSON. */
  counters: string;
}

export function runsOf(events: SessionEvent[]): Row[] {
  const runs: Row[] = [];
  for (const event of events) {
    const json = toJson(event);
    let run = runs.at(-1);
    if (
      typeof run?.body === "string" &&
      run.body.length + SEPARATOR.length + json.length <= INLINE_LENGTH
    ) {
      run.body += SEPARATOR + json;
    } else {
      run = { seq: 0, deltas: 0, folds: 0, body: json };
      runs.push(run);
    }
    run.seq = event.seq;
    if (isDelta(event.type)) run.deltas += 1;
    if (interpreted(event)) run.folds = 1;
  }
  return runs;
}

/** The session's events, in `seq` order. */
export class Log {
  readonly #db: ObjectDatabase;
  readonly #spill: Spill;
  readonly #runs = () =>
    this.#db.select({ seq: log.seq, deltas: log.deltas, body: log.body }).from(log);
  readonly #ascending = lazy(() =>
    this.#runs().where(gt(log.seq, AFTER)).orderBy(log.seq).limit(LIMIT).prepare(),
  );
  readonly #descending = lazy(() =>
    this.#runs().where(lt(log.seq, AFTER)).orderBy(desc(log.seq)).limit(LIMIT).prepare(),
  );
  readonly #insert = lazy(() =>
    this.#db
      .insert(log)
      .values({
        seq: sql.placeholder("seq"),
        deltas: sql.placeholder("deltas"),
        folds: sql.placeholder("folds"),
        names: sql.placeholder("names"),
        counters: sql.placeholder("counters"),
        body: sql.placeholder("body"),
      })
      .prepare(),
  );
  readonly #extend = lazy(() =>
    this.#db
      .update(log)
      .set({
        seq: sql`${sql.placeholder("seq")}`,
        deltas: sql`deltas + ${sql.placeholder("deltas")}`,
        counters: sql`${sql.placeholder("counters")}`,
        body: sql`body || ${sql.placeholder("body")}`,
      })
      .where(eq(log.seq, sql.placeholder("last")))
      .prepare(),
  );
  /** The last row, while it holds only deltas and no checkpoint covers it. */
  #growing: { seq: number; length: number } | undefined;
  readonly #ids: EventIds;
  #wokeAt = 0;

  constructor(db: ObjectDatabase, spill: Spill) {
    this.#db = db;
    this.#spill = spill;
    this.#ids = new EventIds(db, () => [...this.#flagged(this.#wokeAt, log.names)].flat());
  }

  /** Adds a commit's rows. The ids that callers chose stay in memory until the next checkpoint. */
  append(addition: Addition, afterCommit: AfterCommit): void {
    this.#insertRows(addition, afterCommit);
    afterCommit(() => this.#ids.hold(addition.ownIds));
  }

  /** Adds the rows of a commit that makes a checkpoint, and indexes every id so far. */
  appendIndexed(addition: Addition, afterCommit: AfterCommit): void {
    this.#ids.index(addition.ownIds, afterCommit);
    this.#insertRows(addition, afterCommit);
  }

  /**
   * Stores a commit of nothing but deltas, in one statement. It joins the row before if that is
   * small, since a row is billed again when it is dropped.
   */
  appendDeltas(row: Row & Run, counters: string): void {
    const { seq, deltas, body } = row;
    const last = this.#growing;
    const length = (last?.length ?? GROWING_LENGTH) + body.length;
    const joins = last !== undefined && length <= GROWING_LENGTH;
    if (joins)
      this.#extend().run({ seq, deltas, counters, body: SEPARATOR + body, last: last.seq });
    else this.#insert().run({ ...row, names: 0, counters });
    this.#growing = { seq, length: joins ? length : body.length };
  }

  /** Call once the tables have been emptied. */
  forget(): void {
    this.#growing = undefined;
    this.#ids.forget();
  }

  /** The `seq`s of those caller-chosen ids that are stored. */
  seqsOf(ids: string[]): { id: string; seq: number }[] {
    return this.#ids.find(ids);
  }

  /** Everything kept after a `seq`, oldest first. Read it without pausing: the last row may grow. */
  *after(seq: number): Generator<Run> {
    let isFirst = seq > 0;
    for (const run of this.#scan(seq, this.#ascending)) {
      const lines = isFirst ? linesOf(run).filter((line) => line.seq > seq) : undefined;
      isFirst = false;
      yield lines ? { ...run, body: joinLines(lines) } : run;
    }
  }

  /** Everything kept before a `seq`, newest first. */
  *before(seq: number): Generator<Line> {
    const straddling = this.#scan(seq - 1, this.#ascending).next().value;
    if (straddling)
      yield* linesOf(straddling)
        .filter((line) => line.seq < seq)
        .toReversed();
    for (const run of this.#scan(seq, this.#descending)) yield* linesOf(run).toReversed();
  }

  /** The events with these ascending `seq`s, reading each row once. */
  *at(seqs: number[]): Generator<Line> {
    let lines: Line[] = [];
    for (const seq of seqs) {
      if ((lines.at(-1)?.seq ?? 0) < seq) {
        const [row] = this.#ascending().all({ after: seq - 1, limit: 1 });
        lines = row ? linesOf({ body: this.#spill.load(row.body) }) : [];
      }
      yield* lines.filter((line) => line.seq === seq);
    }
  }

  /** On waking: the events after the checkpoint that the fold interprets. */
  tail(seq: number): Iterable<SessionEvent[]> {
    this.#wokeAt = seq;
    return this.#flagged(seq, log.folds);
  }

  lastCounters(): string | undefined {
    return this.#db
      .select({ counters: log.counters })
      .from(log)
      .orderBy(desc(log.seq))
      .limit(1)
      .get()?.counters;
  }

  /** Drops the deltas of at most `limit` rows, and says up to which `seq` none are left. */
  dropDeltas(after: number, through: number, limit: number): number {
    const rows = this.#db
      .select({ seq: log.seq, deltas: log.deltas, body: log.body })
      .from(log)
      .where(and(gt(log.seq, after), lte(log.seq, through), gte(log.deltas, 1)))
      .orderBy(log.seq)
      .limit(limit)
      .all();
    const emptied: number[] = [];
    for (const { seq, body } of rows) {
      const kept = linesOf({ body: this.#spill.load(body) }).filter(({ type }) => !isDelta(type));
      this.#spill.free(body);
      const last = kept.at(-1);
      if (last) {
        const rest = {
          seq: last.seq,
          deltas: 0,
          body: joinLines(kept),
        };
        this.#db.update(log).set(rest).where(eq(log.seq, seq)).run();
      } else {
        emptied.push(seq);
      }
    }
    this.#db
      .delete(log)
      .where(sql`${log.seq} in (select value from json_each(${JSON.stringify(emptied)}))`)
      .run();
    return rows.length < limit ? through : (rows.at(-1)?.seq ?? through);
  }

  #insertRows({ rows, ownIds, counters }: Addition, afterCommit: AfterCommit): void {
    const names = Number(ownIds.length > 0);
    for (const row of rows) {
      this.#insert().run({ ...row, names, counters, body: this.#spill.store(row.body) });
    }
    afterCommit(() => {
      this.#growing = undefined;
    });
  }

  *#flagged(seq: number, flag: typeof log.folds | typeof log.names): Generator<SessionEvent[]> {
    const query = lazy(() =>
      this.#runs()
        .where(and(gt(log.seq, AFTER), eq(flag, 1)))
        .orderBy(log.seq)
        .limit(LIMIT)
        .prepare(),
    );
    for (const { body } of this.#scan(seq, query)) yield JSON.parse(`[${body}]`);
  }

  #scan(
    from: number,
    query: () => { all(values: Record<string, unknown>): Run[] },
  ): Generator<Run> {
    return this.#spill.scan(
      from,
      (after, limit) => query().all({ after, limit }),
      ({ seq }) => seq,
    );
  }
}
