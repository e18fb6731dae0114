import {
  hasSchema,
  migrate,
  type ObjectDatabase,
  openDatabase,
} from "../../platform/object-database.ts";
import { isDelta } from "../../protocol/event-kinds.ts";
import { randomHex } from "../../protocol/ids.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import { IDLE_TURN } from "../../transcript/fold-turn.ts";
import { displayKind } from "../../transcript/parts.ts";
import { previewOf } from "../../transcript/title.ts";
import { NO_USAGE } from "../../transcript/usage.ts";
import { Draft, type Head, type History } from "../draft.ts";
import { isLive } from "../turn/current.ts";
import type { Checkpoint, Facts, Tally } from "./checkpoint.ts";
import { Log, type Run, runsOf } from "./log.ts";
import { Messages, parsed } from "./messages.ts";
import initial from "./migrations/0000_initial.sql";
import { Receipts } from "./receipts.ts";
import * as tables from "./schema.ts";
import { Slots } from "./slots.ts";
import { fitsInline, Spill } from "./spill.ts";

const MIGRATIONS = [initial];

/** Bounds what waking replays. A long reply raises it, so that saving stays linear overall. */
const TAIL_LENGTH = 256 * 1024;

function blank(session: SessionInfo, facts: Facts): Checkpoint {
  return {
    state: { session, turn: IDLE_TURN },
    epoch: randomHex(12),
    secrets: {},
    facts,
    tally: {
      commit: 0,
      seq: 0,
      lease: null,
      settled: 0,
      version: 1,
      changedAt: Date.now(),
      activeAt: session.created_at,
      tail: 0,
    },
    rows: 0,
    tokens: 0,
    preview: null,
    rewrites: 0,
    heldLength: 0,
    erasedThrough: 0,
    lastEnding: null,
  };
}

function previewAfter(draft: Draft, preview: Checkpoint["preview"]): Checkpoint["preview"] {
  if (preview && preview.position < draft.removedFrom) return preview;
  for (const { message, position } of draft.changes.values()) {
    const text =
      message.type === "user" && displayKind(message) !== "hidden" ? previewOf(message.text) : "";
    if (text) return { text, position };
  }
  return null;
}

/** What a commit changes besides its draft. */
export interface Amendment {
  facts?: Partial<Facts>;
  activeAt?: number;
  /** Has the D1 record look again, though no event says why. */
  touch?: boolean;
}

/** The commit point: stores a draft in one synchronous transaction, and holds the result in memory. */
export class Journal {
  readonly log: Log;
  readonly messages: Messages;
  readonly slots: Slots;
  readonly #storage: DurableObjectStorage;
  readonly #db: ObjectDatabase;
  readonly #receipts: Receipts;
  /** The last checkpoint, with the state and tally of the last commit. */
  #now!: Checkpoint;

  readonly #history: History = {
    find: (id) => this.messages.find(id),
    from: (position) =>
      this.messages
        .scan({ after: position - 1 })
        .map((row) => ({ position: row.position, message: parsed(row) })),
    event: (seq) => [...this.log.at([seq])].map(({ json }) => JSON.parse(json))[0],
    receipt: (key) => this.#receipts.get(key),
  };

  private constructor(storage: DurableObjectStorage) {
    migrate(storage, MIGRATIONS);
    this.#storage = storage;
    this.#db = openDatabase(storage);
    const spill = new Spill(this.#db);
    this.log = new Log(this.#db, spill);
    this.messages = new Messages(this.#db, spill);
    this.slots = new Slots(storage.kv, spill);
    this.#receipts = new Receipts(this.#db, spill);
  }

  /** Call inside a transaction, with the session's first commit. */
  static create(storage: DurableObjectStorage, session: SessionInfo, facts: Facts): Journal {
    const journal = new Journal(storage);
    journal.#now = blank(session, facts);
    journal.slots.put("checkpoint", journal.#now);
    return journal;
  }

  static open(storage: DurableObjectStorage): Journal | undefined {
    if (!hasSchema(storage)) return undefined;
    const journal = new Journal(storage);
    journal.#wake();
    return journal;
  }

  get now(): Readonly<Checkpoint> {
    return this.#now;
  }

  get head(): Head {
    const { state, epoch, secrets, tally } = this.#now;
    return { state, epoch, secrets, seq: tally.seq, lease: tally.lease };
  }

  /** Hermes' `message_count`. */
  get rowCount(): number {
    return this.#now.rows + this.messages.unsavedRows();
  }

  draft(): Draft {
    return new Draft(this.head, this.#history, Date.now());
  }

  commit(draft: Draft, amendment?: Amendment): Run[] {
    const last = this.#now;
    const isEmpty = draft.events.length === 0 && draft.lease === last.tally.lease && !amendment;
    if (isEmpty && draft.receipts.size === 0) return [];
    const tally = this.#tally(draft, amendment);
    const saves = amendment?.facts !== undefined || this.#needsCheckpoint(draft);
    let next: Checkpoint = { ...last, state: draft.state, tally };
    const runs = runsOf(draft.events);
    const store = (): void => {
      for (const [key, result] of draft.receipts) this.#receipts.put(key, result);
      this.log.append(runs, draft.ownIds, JSON.stringify(tally), saves);
      if (saves)
        next = this.#save(draft, { ...next, facts: { ...last.facts, ...amendment?.facts } });
      else if (runs.length === 0 && !isEmpty) this.slots.put("tally", tally);
    };
    // Most commits are one statement, which is atomic by itself.
    const [only] = saves || draft.receipts.size > 0 || runs.length > 1 ? [] : runs;
    const isOneRow = only !== undefined && fitsInline(only.body);
    if (isOneRow && only.deltas === draft.events.length) {
      this.log.appendDeltas(only, JSON.stringify(tally));
    } else {
      if (isOneRow) store();
      else this.#storage.transactionSync(store);
      this.log.appended(draft.ownIds, saves);
    }
    if (saves) {
      this.messages.saved();
    } else {
      this.messages.hold(draft.changes);
      for (const { body } of runs) tally.tail += body.length;
    }
    this.#now = next;
    return runs;
  }

  /** Erases the log and all that was folded from it. `seq` goes on, under a new epoch. */
  erase(session: SessionInfo = this.#now.state.session): void {
    const { facts, tally, rewrites } = this.#now;
    const next: Checkpoint = {
      ...blank({ ...session, usage: NO_USAGE, compactions: 0, selected: {} }, facts),
      tally: {
        ...tally,
        // The erasure takes a `seq`, so that a cursor from before it is told from one after it.
        seq: tally.seq + 1,
        commit: tally.commit + 1,
        settled: 0,
        version: tally.version + 1,
        tail: 0,
      },
      rewrites: rewrites + 1,
      erasedThrough: tally.seq + 1,
    };
    this.#storage.transactionSync(() => {
      this.slots.keepAcross(() => {
        for (const table of Object.values(tables)) this.#db.delete(table).run();
      });
      this.slots.put("checkpoint", next);
    });
    this.log.appended([], true);
    this.messages.saved();
    this.#now = next;
  }

  #tally(draft: Draft, amendment: Amendment | undefined): Tally {
    const last = this.#now.tally;
    const settled = draft.events.filter(({ type }) => !isDelta(type));
    const isChange = settled.length > 0 || amendment !== undefined;
    const isActivity = settled.some(
      ({ type }) => type !== "session.updated" && type !== "session.closed",
    );
    return {
      commit: last.commit + 1,
      seq: draft.seq,
      lease: draft.lease,
      settled: last.settled + settled.length,
      version: last.version + Number(isChange),
      changedAt: isChange ? draft.now : last.changedAt,
      activeAt: amendment?.activeAt ?? (isActivity ? draft.now : last.activeAt),
      tail: last.tail,
    };
  }

  /** Anything else can be replayed from the log, and nothing reads it from the tables. */
  #needsCheckpoint(draft: Draft): boolean {
    const { tally, secrets, heldLength } = this.#now;
    return (
      Number.isFinite(draft.removedFrom) ||
      draft.secrets !== secrets ||
      tally.tail > Math.max(TAIL_LENGTH, 2 * heldLength) ||
      draft.changes
        .values()
        .some(({ position, message }) => position > tally.seq || !isLive(draft.turn, message.id))
    );
  }

  #save(draft: Draft, next: Checkpoint): Checkpoint {
    const { rows, tokens, heldLength } = this.messages.save(
      draft.changes,
      draft.removedFrom,
      draft.base.seq,
    );
    const has = (type: string): boolean => draft.events.some((event) => event.type === type);
    const rewrote = Number.isFinite(draft.removedFrom) || has("session.message.content.updated");
    const ended = draft.turn.last !== null && draft.turn.last !== draft.base.state.turn.last;
    const checkpoint: Checkpoint = {
      ...next,
      secrets: draft.secrets,
      tally: { ...next.tally, tail: 0 },
      rows: next.rows + rows,
      tokens: next.tokens + tokens,
      preview: previewAfter(draft, next.preview),
      rewrites: next.rewrites + Number(rewrote),
      heldLength,
      lastEnding: ended ? { seq: draft.seq, at: draft.now } : next.lastEnding,
    };
    this.slots.put("checkpoint", checkpoint);
    return checkpoint;
  }

  #wake(): void {
    const checkpoint = this.slots.get<Checkpoint>("checkpoint") as Checkpoint;
    this.#now = checkpoint;
    for (const events of this.log.tail(checkpoint.tally.seq)) {
      const draft = this.draft();
      for (const event of events) draft.apply(event);
      this.messages.hold(draft.changes);
      this.#now = { ...this.#now, state: draft.state };
    }
    const later = [JSON.parse(this.log.lastTally() ?? "null"), this.slots.get<Tally>("tally")];
    const tally = later.reduce(
      (a: Tally, b?: Tally) => (b && b.commit > a.commit ? b : a),
      checkpoint.tally,
    );
    this.#now = { ...this.#now, tally };
  }
}
