import { between, sql } from "drizzle-orm";
import type { LongJson } from "../../platform/long-json.ts";
import { forgetLastMatch } from "../../platform/memory.ts";
import type { ObjectDatabase } from "../../platform/object-database.ts";
import { clip } from "../../protocol/text.ts";
import { pieces } from "./schema.ts";

/** Reading a batch of rows must stay small, so longer text goes to the side. */
export const INLINE_LENGTH = 64 * 1024;
/** At three bytes for each UTF-16 unit, a row stays under 1 MB. */
const PIECE_LENGTH = 300_000;
const FEW_ROWS = 8;
export const BATCH_ROWS = 128;
/** A scan keeps its batch for as long as its reader takes. */
const BATCH_LENGTH = FEW_ROWS * INLINE_LENGTH;

/** Keeps large JSON text in rows of its own. A cell is either the text, or `@first-last` piece. */
export class Spill {
  readonly #db: ObjectDatabase;
  #longest: number | undefined;

  constructor(db: ObjectDatabase) {
    this.#db = db;
  }

  /** About the length of the longest value. Zero if none takes several pieces. */
  get longest(): number {
    if (this.#longest !== undefined) return this.#longest;
    // A long value is a run of full pieces. A row's length is known without reading it.
    const runs = sql`select count(*) as count from (
      select id - row_number() over (order by id) as run from ${pieces} where octet_length(text) >= ${PIECE_LENGTH - 1}
    ) group by run`;
    const { most } = this.#db.get<{ most: number }>(
      sql`select coalesce(max(count), 0) as most from (${runs})`,
    );
    this.#longest = most * PIECE_LENGTH;
    return this.#longest;
  }

  store(json: string | LongJson): string {
    if (typeof json === "string" && fitsInline(json)) return json;
    const { length } = json;
    if (length > PIECE_LENGTH) this.#longest = Math.max(this.longest, length);
    const ids = Array.from(
      fullPieces(typeof json === "string" ? [json] : json),
      (text) => this.#db.insert(pieces).values({ text }).returning({ id: pieces.id }).get().id,
    );
    return `@${ids[0]}-${ids.at(-1)}`;
  }

  load(cell: string): string {
    if (!isSpilled(cell)) return cell;
    forgetLastMatch();
    const rows = this.#db
      .select({ text: pieces.text })
      .from(pieces)
      .where(range(cell))
      .orderBy(pieces.id)
      .all();
    return rows.map(({ text }) => text).join("");
  }

  free(cell: string | undefined): void {
    if (cell !== undefined && isSpilled(cell)) this.#db.delete(pieces).where(range(cell)).run();
  }

  /**
   * Reads rows in batches, with their bodies loaded. The caller may pause between rows: no cursor
   * stays open, and a spilled body is loaded only straight after its row was read.
   */
  *scan<Row extends { body: string }>(
    from: number,
    batch: (after: number, limit: number) => Row[],
    keyOf: (row: Row) => number,
  ): Generator<Row> {
    // Many scans want only a row or two.
    for (let [after, limit] = [from, FEW_ROWS]; ; ) {
      const rows = batch(after, limit);
      const length = rows.reduce((sum, { body }) => sum + body.length, 0);
      const spilled = rows.findIndex((row, index) => index > 0 && isSpilled(row.body));
      for (const row of spilled < 0 ? rows : rows.slice(0, spilled)) {
        after = keyOf(row);
        row.body = this.load(row.body);
        yield row;
      }
      if (spilled < 0 && rows.length < limit) return;
      const fitting = Math.floor((BATCH_LENGTH * rows.length) / length);
      limit = Math.max(FEW_ROWS, Math.min(4 * limit, BATCH_ROWS, fitting));
    }
  }
}

export function fitsInline(json: string): boolean {
  return json.length <= INLINE_LENGTH;
}

/** The same text, in pieces of which only the last is short. */
function* fullPieces(texts: Iterable<string>): Generator<string> {
  let rest = "";
  for (const text of texts) {
    for (rest += text; rest.length > PIECE_LENGTH; ) {
      const piece = clip(rest, PIECE_LENGTH);
      yield piece;
      rest = rest.slice(piece.length);
    }
  }
  yield rest;
}

function isSpilled(cell: string): boolean {
  return cell.startsWith("@");
}

function range(cell: string) {
  const [first = 0, last = 0] = cell.slice(1).split("-").map(Number);
  return between(pieces.id, first, last);
}

export const AFTER = sql.placeholder("after");
export const LIMIT = sql.placeholder("limit");
