import { and, eq, gte, ne, type SQL, sql } from "drizzle-orm";
import type { RecordDatabase, SessionKey } from "../database.ts";
import { isSession } from "../database.ts";
import { withKeptIds } from "../passage-ids.ts";
import { sessions, usage } from "../schema.ts";
import { eraseContent, eraseFrom } from "../session-erasure.ts";
import { arraysOf, columns, STATEMENT_LENGTH } from "../statements.ts";
import type { ProfileKey } from "./directory.ts";
import { FROM_START } from "./home.ts";
import { runAll } from "./run-all.ts";

// Makes a profile's rows in one database equal those in another. Each function may be repeated, and
// what is written to the source meanwhile is noted there, to be copied again.

const PAGE_ROWS = 400;
const ERASE_ROWS = 5000;

interface Table {
  name: string;
  /** Orders the rows that are copied together, and tells them apart. */
  key: string[];
  /** For a table whose rows can be large. */
  size?: string;
  /** The target gives this column its value. */
  own?: string;
}

const LOG: Table[] = [
  ...["event_rows", "message_rows", "requests", "turns"].map((name) => ({ name, key: ["seq"] })),
  { name: "texts", key: ["hash"] },
];
const PASSAGES: Table = {
  name: "passages",
  key: ["seq", "id"],
  own: "id",
  size: "octet_length(text) + coalesce(octet_length(words), 0)",
};
const ITEMS: Table = { name: "items", key: ["kind", "id"], size: "octet_length(data)" };
const SESSIONS: Table = { name: "sessions", key: ["id"], own: "title" };
const USAGE: Table = { name: "usage", key: ["at", "origin", "seq"] };
/** A dialect's, which is small. */
const TREES: Table = {
  name: "spawn_trees",
  key: ["path", "piece"],
  size: "octet_length(subagents)",
};

type Row = Record<string, unknown>;

interface Rows {
  table: Table;
  where: SQL | undefined;
}

const ofProfile = ({ tenant, profile }: ProfileKey): SQL =>
  sql`tenant = ${tenant} and profile = ${profile}`;

function nextPage({ table, where }: Rows): SQL {
  const [name, key] = [sql.identifier(table.name), sql.raw(table.key.join(", "))];
  const next = sql`from ${name} where ${where} order by ${key} limit ${PAGE_ROWS}`;
  if (!table.size) return sql`select * ${next}`;
  return sql`select * from ${name} where ${where} order by ${key} limit (
    select count(*) from (
      select sum(size) over (rows unbounded preceding) - size as read from (select ${sql.raw(table.size)} as size ${next}))
    where read < ${STATEMENT_LENGTH})`;
}

function inserts(table: Table, rows: Row[]): SQL[] {
  const names = Object.keys(rows[0] ?? {}).filter((name) => name !== table.own);
  const isPassages = table === PASSAGES;
  const list = sql.join(
    (isPassages ? ["id", ...names] : names).map((name) => sql.identifier(name)),
    sql`, `,
  );
  const sent = isPassages ? [...names, "id"] : names;
  const values = columns(names.length);
  return [...arraysOf(rows.map((row) => JSON.stringify(sent.map((name) => row[name]))))].map(
    (array) => {
      const select = isPassages
        ? withKeptIds(array, sql.raw(`(value ->> ${names.length})`), values)
        : sql`select ${values} from json_each(${array})`;
      return sql`insert or replace into ${sql.identifier(table.name)} (${list}) ${select}`;
    },
  );
}

/** Copies a page of every table at a time, with one query to each database. */
async function copyRows(
  source: RecordDatabase,
  target: RecordDatabase,
  wanted: Rows[],
): Promise<void> {
  for (let left = wanted; left.length > 0; ) {
    const pages = await runAll<Row>(source, left.map(nextPage));
    await runAll(
      target,
      left.flatMap(({ table }, index) => inserts(table, pages[index] ?? [])),
    );
    left = left.flatMap(({ table }, index) => {
      const rows = pages[index] ?? [];
      // A UTF-16 unit takes at most three bytes, so a page this short was not cut.
      const isWhole = rows.length < PAGE_ROWS && JSON.stringify(rows).length < STATEMENT_LENGTH / 3;
      if (isWhole) return [];
      const after = sql`(${sql.raw(table.key.join(", "))}) > ${table.key.map((name) => rows.at(-1)?.[name])}`;
      return [{ table, where: and(wanted.find((each) => each.table === table)?.where, after) }];
    });
  }
}

async function profileOf(db: RecordDatabase, key: SessionKey): Promise<string | undefined> {
  const [row] = await db.select({ profile: sessions.profile }).from(sessions).where(isSession(key));
  return row?.profile;
}

/** A session of another profile may have taken its id since. */
export async function eraseSession(
  db: RecordDatabase,
  { tenant, profile }: ProfileKey,
  id: string,
): Promise<void> {
  if ((await profileOf(db, { tenant, id })) !== profile) return;
  await eraseContent(db, { tenant, id });
  await db.delete(sessions).where(isSession({ tenant, id }));
}

/** Copies its row and its items, and its log from a `seq` on. */
export async function copySession(
  source: RecordDatabase,
  target: RecordDatabase,
  owner: ProfileKey,
  id: string,
  from: number,
): Promise<void> {
  const key = { tenant: owner.tenant, id };
  const [[row], holder] = await Promise.all([
    source.all<Row>(sql`select * from ${sessions} where ${ofProfile(owner)} and id = ${id}`),
    profileOf(target, key),
  ]);
  if (!row) return eraseSession(target, owner, id);
  // Only a record that was restored has two rows of one id. A rebuild writes the right one.
  if (holder !== undefined && holder !== owner.profile) return;
  if (holder !== undefined) await eraseFrom(target, key, from);
  // A copy that still has this title has changed, and will be copied again.
  const hasTitle = sql`${ofProfile(owner)} and title_base = ${row.title_base} and title_number = ${row.title_number}`;
  // The row goes first and is erased last, so that a session without one has nothing else.
  await runAll(target, [
    sql`update ${sessions} set title_number = null where ${and(hasTitle, ne(sessions.id, id))}`,
    ...inserts(SESSIONS, [row]),
  ]);
  const own = sql`tenant = ${key.tenant} and session_id = ${id}`;
  const where = sql`${own} and seq >= ${from}`;
  await copyRows(source, target, [
    ...LOG.map((table) => ({ table, where })),
    { table: ITEMS, where: own },
  ]);
  // The target takes no passage before its text. One whose text is newer than that copy is noted as changed.
  await copyRows(source, target, [{ table: PASSAGES, where }]);
}

export async function eraseLedger(
  db: RecordDatabase,
  owner: ProfileKey,
  from = FROM_START,
): Promise<void> {
  const some = sql`select origin, seq from ${usage} where ${and(ofProfile(owner), gte(usage.at, from))} limit ${ERASE_ROWS}`;
  for (let erased = ERASE_ROWS; erased >= ERASE_ROWS; ) {
    const { meta } = await db
      .delete(usage)
      .where(and(eq(usage.tenant, owner.tenant), sql`(origin, seq) in (${some})`));
    erased = meta.changes;
  }
}

/** Copies the entries from a time on. */
export async function copyLedger(
  source: RecordDatabase,
  target: RecordDatabase,
  owner: ProfileKey,
  from: number,
): Promise<void> {
  await eraseLedger(target, owner, from);
  await copyRows(source, target, [
    { table: USAGE, where: and(ofProfile(owner), gte(usage.at, from)) },
  ]);
}

export async function eraseTrees(db: RecordDatabase, owner: ProfileKey): Promise<void> {
  await db.run(sql`delete from ${sql.identifier(TREES.name)} where ${ofProfile(owner)}`);
}

export async function copyTrees(
  source: RecordDatabase,
  target: RecordDatabase,
  owner: ProfileKey,
): Promise<void> {
  await eraseTrees(target, owner);
  await copyRows(source, target, [{ table: TREES, where: ofProfile(owner) }]);
}
