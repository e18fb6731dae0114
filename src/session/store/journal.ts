import type { Env } from "../../platform/env.ts";
import { LONG_LENGTH } from "../../platform/long-json.ts";
import { likelyWeight } from "../../platform/memory.ts";
import {
  hasSchema,
  migrate,
  type ObjectDatabase,
  openDatabase,
} from "../../platform/object-database.ts";
import type { Sealed } from "../../platform/root-key.ts";
import { seal, unseal } from "../../platform/root-key.ts";
import type { Principal } from "../../protocol/access.ts";
import { actorOf } from "../../protocol/access.ts";
import { PAGE_LENGTH } from "../../protocol/limits.ts";
import type { SessionInfo } from "../../protocol/state.ts";
import { estimateContext } from "../../transcript/estimate.ts";
import { Draft, type Head, type History } from "../draft.ts";
import { type Checkpoint, type Counters, headOf, type Lifecycle } from "./checkpoint.ts";
import { Files } from "./files.ts";
import { upgradeToFormat2 } from "./format-2.ts";
import type { Addition } from "./log.ts";
import { Log, type Row, runsOf } from "./log.ts";
import { Messages, parsed, takeParsed } from "./messages.ts";
import initial from "./migrations/0000_initial.sql";
import type { Amendment, LogStart } from "./next-checkpoint.ts";
import {
  blankCheckpoint,
  checkpointAfter,
  countersAfter,
  erasedCheckpoint,
  needsCheckpoint,
} from "./next-checkpoint.ts";
import { Receipts } from "./receipts.ts";
import * as tables from "./schema.ts";
import { fitsInline, Spill } from "./spill.ts";
import type { AfterCommit } from "./transaction.ts";
import { atomically } from "./transaction.ts";
import { Unsaved } from "./unsaved.ts";
import { Values } from "./values.ts";

/** A session that is smaller never waits for room in memory. */
const SMALL_BYTES = 1024 * 1024;
const MIGRATIONS = [initial, upgradeToFormat2];
/** The stored value that prices a session's first call. Only a tenant with a budget has it. */
export const TENANT_TOKEN_PRICE = "tenantTokenPrice";

/**
 * The commit point: stores a draft synchronously, all or nothing, and holds the result in memory.
 * A commit takes the cheapest of three paths that can hold it:
 *
 * - nothing but deltas: one statement, which usually extends the log's last row;
 * - other events that waking can replay: rows of the log, and any receipts and values;
 * - anything that adds, settles or removes a message: those, the messages and a new checkpoint.
 */
export class Journal {
  readonly log: Log;
  readonly messages: Messages;
  readonly values: Values;
  readonly files: Files;
  readonly #storage: DurableObjectStorage;
  readonly #db: ObjectDatabase;
  readonly #spill: Spill;
  readonly receipts: Receipts;
  readonly #env: Env;
  readonly #unsaved = new Unsaved(() => this.#replay(this.#current.counters.seq).changes);
  /** The last checkpoint, with the state and counters of the last commit. */
  #current!: Checkpoint;

  readonly #history: History = {
    find: (id) => this.messages.find(id),
    positionOf: (id) => this.messages.positionOf(id),
    between: (from, end) =>
      this.messages
        .scan({ after: from - 1, end })
        .map((row) => ({ position: row.position, message: takeParsed(row) })),
    event: (seq) => [...this.log.at([seq])].map(({ json }) => JSON.parse(json))[0],
    latest: (type) =>
      this.log
        .before(Number.MAX_SAFE_INTEGER)
        .filter((line) => line.type === type)
        .map(({ json }) => JSON.parse(json)),
    receipt: (key) => this.receipts.get(key),
    tenantTokenPrice: () => this.values.get<number>(TENANT_TOKEN_PRICE) ?? 0,
    hasFile: (id) => this.files.find(id) !== undefined,
    tokensBefore: (position) =>
      Math.max(0, this.conversationTokens - this.messages.tokensFrom(position)),
  };

  private constructor(storage: DurableObjectStorage, env: Env) {
    this.#env = env;
    migrate(storage, MIGRATIONS);
    this.#storage = storage;
    this.#db = openDatabase(storage);
    const spill = new Spill(this.#db);
    this.#spill = spill;
    this.log = new Log(this.#db, spill);
    this.messages = new Messages(this.#db, spill, this.#unsaved);
    this.values = new Values(storage.kv, spill);
    this.files = new Files(this.#db);
    this.receipts = new Receipts(this.#db, spill, this.values);
  }

  /** Call inside a transaction, with the session's first commit. */
  static create(
    storage: DurableObjectStorage,
    env: Env,
    session: SessionInfo,
    lifecycle: Lifecycle,
    start?: LogStart,
  ): Journal {
    const journal = new Journal(storage, env);
    journal.#current = blankCheckpoint(session, lifecycle, start);
    journal.values.put("checkpoint", journal.#current);
    return journal;
  }

  static open(storage: DurableObjectStorage, env: Env): Journal | undefined {
    if (!hasSchema(storage)) return undefined;
    const journal = new Journal(storage, env);
    journal.#wake();
    return journal;
  }

  get current(): Readonly<Checkpoint> {
    return this.#current;
  }

  get head(): Head {
    return headOf(this.#current);
  }

  /** How many messages lists count. */
  get messageCount(): number {
    return this.#current.messageCount + this.messages.unsavedCount();
  }

  /** The size of the session's database and of its files. */
  get bytes(): number {
    return this.#storage.sql.databaseSize + this.files.totals.bytes;
  }

  /** The room that its longest message or event may need. */
  get largestWeight(): number {
    if (this.#storage.sql.databaseSize < SMALL_BYTES) return 0;
    return likelyWeight(this.#spill.longest);
  }

  /** The room that a page of it may need. */
  get pageWeight(): number {
    const { databaseSize } = this.#storage.sql;
    return databaseSize < SMALL_BYTES
      ? 0
      : Math.max(Math.min(databaseSize, PAGE_LENGTH), this.largestWeight);
  }

  /** The estimated tokens of the messages that a model would be sent. */
  get conversationTokens(): number {
    const { summary, pinned, after } = this.messages.contextStart();
    if (!summary) return this.#current.tokens;
    return estimateContext([...pinned, summary].map(parsed)) + this.messages.tokensFrom(after + 1);
  }

  draft(by?: Principal): Draft {
    return new Draft(this.head, this.#history, Date.now(), by && actorOf(by));
  }

  /** Gives the rows that it added to the log. */
  commit(draft: Draft, amendment?: Amendment): Row[] {
    const last = this.#current;
    const moves = draft.events.length > 0 || draft.lease !== last.counters.lease || amendment;
    const hasSideWrites = draft.receipts.size + draft.values.size > 0;
    if (!moves && !hasSideWrites) return [];
    const rows = runsOf(draft.events);
    const length = rows.reduce((sum, { body }) => sum + body.length, 0);
    const counters = moves ? countersAfter(last.counters, draft, length, amendment) : last.counters;
    const lifecycle = amendment?.lifecycle && { ...last.lifecycle, ...amendment.lifecycle };
    const next = { ...last, state: draft.state, counters, lifecycle: lifecycle ?? last.lifecycle };
    const addition = { rows, ownIds: draft.ownIds, counters: JSON.stringify(counters) };
    if (lifecycle || needsCheckpoint(last, draft)) {
      this.#current = this.#storeCheckpoint(draft, addition, next);
      return rows;
    }
    const [only] = rows.length === 1 && !hasSideWrites ? rows : [];
    const body = only?.body;
    const isOneStatement = typeof body === "string" && fitsInline(body);
    if (isOneStatement && only?.deltas === draft.events.length) {
      this.log.appendDeltas({ ...only, body }, addition.counters);
    } else {
      this.#storeEvents(draft, addition, next, isOneStatement);
    }
    this.#current = next;
    this.#hold(draft);
    return rows;
  }

  /** Erases the log and all that was folded from it. `seq` goes on, under a new epoch. */
  erase(title: string | null): void {
    const next = erasedCheckpoint(this.#current, title);
    this.#storage.transactionSync(() => {
      this.values.keepAcross(() => {
        const { files: _, ...erased } = tables;
        for (const table of Object.values(erased)) this.#db.delete(table).run();
      });
      this.values.put("checkpoint", next);
    });
    this.log.forget();
    this.#unsaved.clear();
    this.receipts.cached.clear();
    this.#current = next;
  }

  #storeEvents(draft: Draft, addition: Addition, next: Checkpoint, isOneStatement: boolean): void {
    const write = (afterCommit: AfterCommit): void => {
      this.#storeSideWrites(draft, afterCommit);
      this.log.append(addition, afterCommit);
      // A lease that was only renewed has no row to ride on.
      const lacksRow = addition.rows.length === 0 && next.counters !== this.#current.counters;
      if (lacksRow) this.values.put("counters", next.counters);
    };
    atomically(this.#storage, write, { isOneStatement });
  }

  #storeCheckpoint(draft: Draft, addition: Addition, next: Checkpoint): Checkpoint {
    return atomically(this.#storage, (afterCommit) => {
      this.#storeSideWrites(draft, afterCommit);
      this.log.appendIndexed(addition, afterCommit);
      const checkpoint = checkpointAfter(next, draft, this.messages.save(draft, afterCommit));
      const { secrets } = checkpoint;
      const sealed = Object.keys(secrets).length > 0 ? seal(this.#env, secrets) : undefined;
      this.values.put("checkpoint", { ...checkpoint, secrets: {}, sealed });
      return checkpoint;
    });
  }

  #storeSideWrites({ receipts, values, seq }: Draft, afterCommit: AfterCommit): void {
    for (const [key, result] of receipts) this.receipts.put(key, result, seq, afterCommit);
    for (const [name, value] of values) {
      if (value === undefined) this.values.delete(name);
      else this.values.put(name, value);
    }
  }

  #hold({ changes }: Draft): void {
    const { lease, tail } = this.#current.counters;
    this.#unsaved.hold(changes, Math.max(lease?.stepLength ?? 0, tail) >= LONG_LENGTH);
  }

  get #checkpoint(): Checkpoint & { sealed?: Sealed } {
    return this.values.get("checkpoint") as Checkpoint;
  }

  /** Folds what was logged after the last checkpoint, up to a `seq`. */
  #replay(through: number, checkpoint = this.#checkpoint): Draft {
    const history = { ...this.#history, find: (id: string) => this.messages.findSaved(id) };
    const draft = new Draft(headOf(checkpoint), history, Date.now());
    for (const events of this.log.tail(checkpoint.counters.seq)) {
      for (const event of events) if (event.seq <= through) draft.apply(event);
    }
    return draft;
  }

  #wake(): void {
    const { sealed, ...checkpoint } = this.#checkpoint;
    const secrets = sealed && unseal<Head["secrets"]>(this.#env, sealed);
    const later = [
      JSON.parse(this.log.lastCounters() ?? "null"),
      this.values.get<Counters>("counters"),
    ];
    const counters = later.reduce(
      (a: Counters, b?: Counters) => (b && b.commit > a.commit ? b : a),
      checkpoint.counters,
    );
    const draft = this.#replay(Number.POSITIVE_INFINITY, checkpoint);
    this.#current = {
      ...checkpoint,
      secrets: secrets ?? checkpoint.secrets,
      state: draft.state,
      counters,
    };
    this.#hold(draft);
  }
}
