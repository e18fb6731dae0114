import { and, eq, type SQL, sql } from "drizzle-orm";
import { LONG_LENGTH } from "../platform/long-json.ts";
import { interpreted } from "../protocol/event-kinds.ts";
import type { SessionEvent } from "../protocol/events.ts";
import type { AssistantMessage, Message } from "../protocol/messages.ts";
import { isHidden, spokenText } from "../transcript/parts.ts";
import type { FinishedTimeline } from "../transcript/turn-figures.ts";
import { spendOf } from "../transcript/usage.ts";
import { oneOf, type RecordDatabase } from "./database.ts";
import { EventPacks, insertPacks } from "./event-packs.ts";
import type { Item } from "./items.ts";
import { feedbackItem, feedbackStatements } from "./items.ts";
import type { Account, LedgerEntry } from "./ledger.ts";
import { entryOf, ledgerChange, ledgerStatements } from "./ledger.ts";
import { LongTexts } from "./long-texts.ts";
import { NEW_ID } from "./passage-ids.ts";
import { type Change, PAST_END } from "./placement/home.ts";
import { messageRows, passages, requests, texts, turns } from "./schema.ts";
import { passagesOf } from "./search-terms.ts";
import type { Statement } from "./statements.ts";
import { arraysOf, columns, ifItFits, STATEMENT_LENGTH } from "./statements.ts";
import { TURN_COLUMNS, turnValues } from "./turns.ts";

type Table = "texts" | "messages" | "passages" | "requests" | "turns";
export type Rewind = [from: number, to: number];

/** D1 runs one batch at a time, so a page must not hold it for long. */
const PAGE_LENGTH = 2 * STATEMENT_LENGTH;

/** One batch of a session's changes. Writing it twice gives the same rows. */
export class Page {
  /** To erase before the page is written. */
  readonly rewinds: Rewind[] = [];
  readonly #account: Account;
  readonly #entries: LedgerEntry[] = [];
  readonly #agent: string;
  readonly #events: EventPacks;
  readonly #rows: Record<Table, string[]> = {
    texts: [],
    messages: [],
    passages: [],
    requests: [],
    turns: [],
  };
  readonly #texts = new LongTexts((row) => this.#add("texts", JSON.stringify(row)));
  readonly #feedback = new Map<string, Item>();
  readonly #positions: number[] = [];
  #length = 0;
  #firstSeq = PAST_END;
  #unindexed: Iterator<string> | undefined;

  constructor(account: Account, agent: string) {
    this.#account = account;
    this.#agent = agent;
    this.#events = new EventPacks({ tenant: account.tenant, id: account.sessionId });
  }

  get isFull(): boolean {
    return this.#length >= PAGE_LENGTH;
  }

  /** It changes no row of its session before this. */
  get firstSeq(): number {
    return this.#firstSeq;
  }

  get ledgerChanges(): Change[] {
    const { origin } = this.#account;
    return this.#entries.length > 0
      ? [ledgerChange(this.#entries.map(({ at }) => ({ at, origin })))]
      : [];
  }

  addEvent(json: string): void {
    const event: SessionEvent = JSON.parse(json);
    const { seq, type, sessionId: _id, eventId, timestamp, payload, ...envelope } = event;
    this.#firstSeq = Math.min(this.#firstSeq, seq);
    const [whole, others] = [payload, envelope].map((part) =>
      json.length >= LONG_LENGTH ? null : ifItFits(JSON.stringify(part)),
    );
    const fits = whole && others;
    const [rest, hash] = this.#texts.cut(seq, fits ? whole : null);
    const extra = fits && others !== "{}" ? others : null;
    this.#length += this.#events.add({ seq, type, timestamp, eventId, payload: rest, extra, hash });
    // Reading a large event costs time even though little of it is sent.
    if (!fits) this.#length += json.length / 16;

    const known = interpreted(event);
    if (known?.type === "session.rewound") this.rewinds.push([known.payload.fromSeq, seq]);
    if (known?.type === "session.request.opened" && !known.payload.request.via)
      this.#add("requests", JSON.stringify([seq, known.payload.request.id]));
    if (known?.type === "session.feedback.set") {
      const item = feedbackItem(known);
      this.#feedback.set(item.id, item);
    }
    const spend = known && spendOf(known);
    if (spend) this.#entries.push(entryOf(seq, spend, this.#agent));
  }

  addTurn(timeline: FinishedTimeline): void {
    this.#firstSeq = Math.min(this.#firstSeq, timeline.completed.seq);
    this.#add("turns", JSON.stringify(turnValues(timeline, this.#agent)));
  }

  addMessage(position: number, json: string): void {
    const message: Message = JSON.parse(json);
    // An unknown variant may hold anything under `time`.
    const created = (message as Partial<AssistantMessage>).time?.created;
    const [cut, start] = this.#texts.cutMessage(position, message, ifItFits(json));
    const row = [
      position,
      message.id,
      message.type,
      typeof created === "number" ? created : null,
      ...cut,
    ];
    this.#positions.push(position);
    this.#firstSeq = Math.min(this.#firstSeq, position);
    this.#add("messages", JSON.stringify(row));
    if (isHidden(message)) return;
    this.#addPassages(
      passagesOf(spokenText(message), start).map((passage) =>
        JSON.stringify([position, message.id, ...passage]),
      ),
    );
  }

  /** The rest of a text too long for one batch, to write after this page. It is made as it is asked for. */
  sequel(): Page | undefined {
    if (!this.#unindexed) return undefined;
    const page = new Page(this.#account, this.#agent);
    page.#addPassages(this.#unindexed);
    return page;
  }

  statements(db: RecordDatabase, scopes: string): Statement[] {
    const { tenant, sessionId: id } = this.#account;
    const replaced = (table: typeof messageRows | typeof passages): Statement =>
      db
        .delete(table)
        .where(
          and(eq(table.tenant, tenant), eq(table.sessionId, id), oneOf(table.seq, this.#positions)),
        );
    const from = (rows: string[], values: SQL, lead = sql``): SQL[] =>
      [...arraysOf(rows)].map(
        (array) =>
          sql`select ${lead}${tenant}, ${id}, ${values} from json_each(${array}) where true`,
      );
    const rows = this.#rows;
    return [
      ...(this.#positions.length > 0 ? [replaced(messageRows), replaced(passages)] : []),
      ...[...arraysOf(this.#events.rows)].map((packs) => insertPacks(db, { tenant, id }, packs)),
      ...from(rows.texts, columns(3)).map((select) =>
        db.insert(texts).select(select).onConflictDoNothing(),
      ),
      ...ledgerStatements(db, this.#account, this.#entries),
      ...from(rows.requests, columns(2)).map((select) =>
        db.insert(requests).select(select).onConflictDoNothing(),
      ),
      ...from(rows.turns, columns(TURN_COLUMNS)).map((select) =>
        db.insert(turns).select(select).onConflictDoNothing(),
      ),
      ...feedbackStatements(db, { tenant, id }, [...this.#feedback.values()]),
      ...from(rows.messages, columns(9)).map((select) => db.insert(messageRows).select(select)),
      ...from(rows.passages, sql`${columns(6)}, ${scopes}`, sql`${NEW_ID}, `).map((select) =>
        db.insert(passages).select(select),
      ),
    ];
  }

  #addPassages(rows: Iterator<string>): void {
    for (let row = rows.next(); !row.done; row = rows.next()) {
      this.#add("passages", row.value);
      if (this.#length < 2 * PAGE_LENGTH) continue;
      this.#unindexed = rows;
      return;
    }
  }

  #add(table: Table, row: string): void {
    this.#rows[table].push(row);
    this.#length += row.length;
  }
}
