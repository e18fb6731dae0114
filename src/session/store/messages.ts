import { and, desc, eq, gt, gte, lt, sql } from "drizzle-orm";
import { lazy } from "../../platform/lazy.ts";
import { toJson } from "../../platform/long-json.ts";
import type { ObjectDatabase } from "../../platform/object-database.ts";
import type { Message } from "../../protocol/messages.ts";
import { estimateTokens } from "../../transcript/estimate.ts";
import { isCounted, metadataOf } from "../../transcript/parts.ts";
import { MAX_PINNED } from "../../transcript/summary/pinned.ts";
import type { Draft, Placed } from "../draft.ts";
import { messages, receipts } from "./schema.ts";
import { AFTER, LIMIT, type Spill } from "./spill.ts";
import type { AfterCommit } from "./transaction.ts";
import type { Unsaved } from "./unsaved.ts";

export interface StoredMessage {
  position: number;
  id: string;
  type: string;
  changed: number;
  /** JSON text. */
  body: string;
}

export interface Range {
  order?: "asc" | "desc";
  /** Exclusive: where the scan starts, in its order. */
  after?: number;
  /** Exclusive: where an ascending scan stops. */
  end?: number;
  type?: string;
}

export const parsed = ({ body }: Pick<StoredMessage, "body">): Message => JSON.parse(body);

/** Empties the row, which a scan that waits would keep beside its message. */
export function takeParsed(row: StoredMessage): Message {
  const { body } = row;
  row.body = "";
  return JSON.parse(body);
}

export const removedKey = (id: string): string => `removed:${id}`;

/** What the saved messages add up to, or by how much a save changed that. */
export interface Totals {
  counted: number;
  tokens: number;
}

const TYPE = sql.placeholder("type");
const ofType = sql`(${TYPE} is null or ${messages.type} = ${TYPE})`;

/**
 * The transcript. Changes to a message that is being streamed stay in memory until the next
 * checkpoint, since the log can replay them; reads show them all the same.
 */
export class Messages {
  readonly #db: ObjectDatabase;
  readonly #spill: Spill;
  readonly #unsaved: Unsaved;
  readonly #rows = () => {
    const { position, id, type, changed, body } = messages;
    return this.#db.select({ position, id, type, changed, body }).from(messages);
  };
  readonly #byId = lazy(() =>
    this.#db
      .select({
        position: messages.position,
        counted: messages.counted,
        tokens: messages.tokens,
        body: messages.body,
      })
      .from(messages)
      .where(eq(messages.id, sql.placeholder("id")))
      .prepare(),
  );
  readonly #ordered = {
    asc: lazy(() =>
      this.#rows()
        .where(and(gt(messages.position, AFTER), ofType))
        .orderBy(messages.position)
        .limit(LIMIT)
        .prepare(),
    ),
    desc: lazy(() =>
      this.#rows()
        .where(and(lt(messages.position, AFTER), ofType))
        .orderBy(desc(messages.position))
        .limit(LIMIT)
        .prepare(),
    ),
  };
  readonly #changed = lazy(() =>
    this.#rows()
      .where(gt(messages.changed, AFTER))
      .orderBy(messages.changed)
      .limit(LIMIT)
      .prepare(),
  );
  readonly #lastSummary = lazy(() =>
    this.#rows().where(sql`is_summary = 1`).orderBy(desc(messages.position)).limit(1).prepare(),
  );
  readonly #tokensFrom = lazy(() =>
    this.#db
      .select({ tokens: sql<number>`total(${messages.tokens})` })
      .from(messages)
      .where(and(gte(messages.position, sql.placeholder("position")), eq(messages.isSummary, 0)))
      .prepare(),
  );
  readonly #upsert = lazy(() =>
    this.#db
      .insert(messages)
      .values({
        position: sql.placeholder("position"),
        id: sql.placeholder("id"),
        type: TYPE,
        counted: sql.placeholder("counted"),
        tokens: sql.placeholder("tokens"),
        changed: sql.placeholder("changed"),
        isSummary: sql.placeholder("isSummary"),
        body: sql.placeholder("body"),
      })
      .onConflictDoUpdate({
        target: messages.position,
        set: {
          counted: sql`excluded.counted`,
          tokens: sql`excluded.tokens`,
          changed: sql`excluded.changed`,
          isSummary: sql`excluded.is_summary`,
          body: sql`excluded.body`,
        },
      })
      .prepare(),
  );

  constructor(db: ObjectDatabase, spill: Spill, unsaved: Unsaved) {
    this.#unsaved = unsaved;
    this.#db = db;
    this.#spill = spill;
  }

  find(id: string): Placed | undefined {
    return this.#unsaved.get(id) ?? this.findSaved(id);
  }

  /** As of the last checkpoint. */
  findSaved(id: string): Placed | undefined {
    const row = this.#byId().get({ id });
    return row && { position: row.position, message: JSON.parse(this.#spill.load(row.body)) };
  }

  positionOf(id: string): number | undefined {
    return this.#byId().get({ id })?.position;
  }

  *scan({
    order = "asc",
    after,
    end = Number.POSITIVE_INFINITY,
    type,
  }: Range = {}): Generator<StoredMessage> {
    const from = after ?? (order === "asc" ? 0 : Number.MAX_SAFE_INTEGER);
    const batch = (after: number, limit: number): StoredMessage[] =>
      this.#ordered[order]().all({ after, limit, type: type ?? null });
    for (const row of this.#spill.scan(from, batch, ({ position }) => position)) {
      if (row.position >= end) return;
      if (this.#unsaved.has(row.id)) {
        // The saved text goes first, so that a long step is not in memory three times.
        row.body = "";
        row.body = JSON.stringify(this.#unsaved.get(row.id)?.message);
      }
      yield row;
    }
  }

  /** Saved messages that changed after a `seq`, in the order of their last change. */
  changedAfter(seq: number): Generator<StoredMessage> {
    return this.#spill.scan(
      seq,
      (after, limit) => this.#changed().all({ after, limit }),
      ({ changed }) => changed,
    );
  }

  /** The newest completed compaction. */
  lastSummary(): StoredMessage | undefined {
    const row = this.#lastSummary().get();
    return row && { ...row, body: this.#spill.load(row.body) };
  }

  /** The newest summary, the system messages that it kept, and the position after which the rest of the context lies. */
  contextStart(): { summary?: StoredMessage; pinned: StoredMessage[]; after: number } {
    const summary = this.lastSummary();
    if (!summary) return { pinned: [], after: 0 };
    const { keepID, pinnedIDs } = metadataOf(parsed(summary));
    const kept = typeof keepID === "string" ? this.positionOf(keepID) : undefined;
    const after = Math.min(summary.position, (kept ?? summary.position + 1) - 1);
    const pinned = (Array.isArray(pinnedIDs) ? pinnedIDs.slice(0, MAX_PINNED) : []).flatMap(
      (id) => {
        const { position = 0, message } = (typeof id === "string" && this.find(id)) || {};
        if (message?.type !== "system" || position > after) return [];
        return {
          position,
          id,
          type: message.type,
          changed: position,
          body: JSON.stringify(message),
        };
      },
    );
    return { summary, pinned, after };
  }

  /** The estimated tokens of the saved messages from a position on, without summaries. */
  tokensFrom(position: number): number {
    return this.#tokensFrom().get({ position })?.tokens ?? 0;
  }

  /** By how much the unsaved changes raise the number of messages that lists count. */
  unsavedCount(): number {
    let added = 0;
    for (const { message } of this.#unsaved.all()) {
      const { id } = message;
      added += Number(isCounted(message)) - (this.#byId().get({ id })?.counted ?? 0);
    }
    return added;
  }

  /** Writes what is held, then the draft's changes. `heldLength` is the size of what was held. */
  save(
    { changes, removedFrom, base, seq }: Draft,
    afterCommit: AfterCommit,
  ): Totals & { heldLength: number } {
    let [counted, tokens, heldLength] = [0, 0, 0];
    const held = this.#unsaved
      .all()
      .filter(({ position, message }) => position < removedFrom && !changes.has(message.id));
    for (const gone of Number.isFinite(removedFrom) ? this.#remove(removedFrom, seq) : []) {
      counted -= gone.counted;
      tokens -= gone.tokens;
    }
    for (const { position, seq: changed, message } of [...held, ...changes.values()]) {
      const { id, type } = message;
      const old = position <= base.seq ? this.#byId().get({ id }) : undefined;
      this.#spill.free(old?.body);
      const json = toJson(message);
      const isSummary = Number(message.type === "compaction" && message.status === "completed");
      const own = { counted: Number(isCounted(message)), tokens: estimateTokens(message) };
      const body = this.#spill.store(json);
      this.#upsert().run({ position, id, type, changed, isSummary, ...own, body });
      counted += own.counted - (old?.counted ?? 0);
      tokens += own.tokens - (old?.tokens ?? 0);
      if (this.#unsaved.has(id)) heldLength += json.length;
    }
    afterCommit(() => this.#unsaved.clear());
    return { counted, tokens, heldLength };
  }

  /** A removed id keeps a receipt, so that a late retry of its append does not bring it back. */
  #remove(from: number, seq: number): Totals[] {
    const removed = gte(messages.position, from);
    this.#db
      .insert(receipts)
      .select(
        sql`select ${removedKey("")} || id, position, null, ${seq} from ${messages} where ${removed}`,
      )
      .onConflictDoNothing()
      .run();
    const gone = this.#db
      .delete(messages)
      .where(removed)
      .returning({
        counted: messages.counted,
        tokens: messages.tokens,
        cell: sql<string>`substr(body, 1, 40)`,
      })
      .all();
    for (const { cell } of gone) this.#spill.free(cell);
    return gone;
  }
}
