import { waitUntil } from "cloudflare:workers";
import { and, eq, isNull, type SQL, sql } from "drizzle-orm";
import { logTaskFailure } from "../protocol/failure.ts";
import type { RecordDatabase } from "./database.ts";
import { passages, unconvertedSessions as unconverted } from "./schema.ts";
import { filingOf, scopesOf } from "./search-terms.ts";

// Version 0.1.0 filed everyone's passages together in the FTS5 table `search`, and SQL cannot fold
// their words. So the upgrade moves them to `word_index`. A search that finds some within its reach
// moves those first, and asks both tables while any are left. A step is one batch, so each passage is
// always in exactly one.

const STEP_SESSIONS = 50;
const STEP_PASSAGES = 100;
const STEP_BYTES = 100_000;
/** With two queries each, these fit in what a request may make on the free plan. */
const BACKGROUND_STEPS = 20;
/** A Worker may go on for 30 s after its response. */
const BACKGROUND_MS = 20_000;

/** An old passage has a separator on each side of every character of an unspaced script. */
export const passageText = sql`iif(words is null, replace(text, char(31), ''), text)`;

const OLD_UNSPACED =
  /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{So}]/gu;
const OLD_IGNORED = /(?=\p{Mn})[\u0591-\u06ed]|\p{Variation_Selector}/gu;
const OLD_PRESENTATION_FORMS = /[\ufb00-\ufdff\ufe70-\ufefc\uff10-\uff9f]+/g;
/** The old table costs in proportion to everyone's text, so it is asked little. */
const OLD_WORDS = 4;
const OLD_WORD_LENGTH = 8;

interface Reach {
  tenant: string;
  profile: string | undefined;
  sessionId: string | undefined;
}

interface Row {
  id: number;
  profile: string;
  session_id: string;
  seq: number;
  text: string;
}

/** Until when this isolate converts in the background. */
let busyUntil = 0;

function within({ tenant, profile, sessionId }: Reach): SQL | undefined {
  return and(
    eq(unconverted.tenant, tenant),
    profile === undefined ? undefined : eq(unconverted.profile, profile),
    sessionId === undefined ? undefined : eq(unconverted.sessionId, sessionId),
  );
}

export function unconvertedSessions(db: RecordDatabase, reach: Reach, limit: number) {
  return db
    .select({ profile: unconverted.profile, id: unconverted.sessionId })
    .from(unconverted)
    .where(within(reach))
    .orderBy(unconverted.profile, unconverted.sessionId)
    .limit(limit);
}

/** Converts a few passages, and tells whether they were the last within reach. */
async function step(db: RecordDatabase, reach: Reach): Promise<boolean> {
  const { tenant } = reach;
  const isNext = and(
    eq(unconverted.tenant, tenant),
    sql`(${unconverted.profile}, ${unconverted.sessionId}) in ${unconvertedSessions(db, reach, STEP_SESSIONS)}`,
  );
  const isLeft = sql`${passages.tenant} = ${unconverted.tenant} and ${passages.sessionId} = ${unconverted.sessionId}
    and ${passages.seq} >= ${unconverted.seq} and ${passages.words} is null`;
  const rows = await db.all<Row>(sql`
    select id, profile, session_id, seq, ${passageText} as text from (
      select *, sum(size) over (rows unbounded preceding) - size as read from (
        select ${passages.id} as passage, ${unconverted.profile}, octet_length(${passages.text}) as size
        from ${unconverted} cross join ${passages} where ${isNext} and ${isLeft} limit ${STEP_PASSAGES}))
    cross join ${passages} where id = passage and read < ${STEP_BYTES}`);
  const converted = await Promise.all(
    rows.map(async ({ id, profile, session_id, seq, text }) => [
      id,
      session_id,
      seq,
      text,
      ...filingOf(text),
      await scopesOf(tenant, profile, session_id),
    ]),
  );
  const nextSeq = sql`(select ${passages.seq} from ${passages} where ${isLeft} order by ${passages.seq} limit 1)`;
  const [, , , left] = await db.batch([
    db
      .update(passages)
      .set({
        text: sql`value ->> 3`,
        gaps: sql`value ->> 4`,
        words: sql`value ->> 5`,
        scopes: sql`value ->> 6`,
      })
      .from(sql`json_each(${JSON.stringify(converted)})`)
      // A passage may have been erased since it was read, and its id used again.
      .where(
        sql`${passages.id} = value ->> 0 and ${passages.words} is null
          and (+${passages.tenant}, +${passages.sessionId}, +${passages.seq}) = (${tenant}, value ->> 1, value ->> 2)`,
      ),
    db
      .update(unconverted)
      .set({ seq: nextSeq })
      .where(and(isNext, sql`${unconverted.seq} is not ${nextSeq}`)),
    db.delete(unconverted).where(and(isNext, isNull(unconverted.seq))),
    unconvertedSessions(db, reach, 1),
  ]);
  return left.length === 0;
}

/** Rests for twice as long as each step took, which leaves D1 to other callers. */
async function convertInBackground(db: RecordDatabase, reach: Reach): Promise<void> {
  for (let steps = 0; steps < BACKGROUND_STEPS && Date.now() < busyUntil; steps++) {
    const startedAt = Date.now();
    if (await step(db, reach)) break;
    await scheduler.wait(2 * (Date.now() - startedAt));
  }
}

/** Tells whether one step converted all within reach. If not, more follow after the response. */
export async function convertPassages(db: RecordDatabase, reach: Reach): Promise<boolean> {
  const failed = (error: unknown): false => {
    logTaskFailure(error, "search conversion");
    return false;
  };
  // A database that is full can still be searched.
  if (await step(db, reach).catch(failed)) return true;
  if (Date.now() < busyUntil) return false;
  busyUntil = Date.now() + BACKGROUND_MS;
  waitUntil(
    convertInBackground(db, reach)
      .catch(failed)
      .finally(() => {
        busyUntil = 0;
      }),
  );
  return false;
}

/** Converts some of anyone's passages, and tells whether none were left. */
export async function convertAnyPassages(db: RecordDatabase): Promise<boolean> {
  for (let steps = 0; steps < BACKGROUND_STEPS; steps++) {
    const [first] = await db.select({ tenant: unconverted.tenant }).from(unconverted).limit(1);
    if (!first) return true;
    await step(db, { ...first, profile: undefined, sessionId: undefined });
  }
  return false;
}

/** The query's longest words, as the table `search` spells them. */
export function oldMatchQuery(query: string): string {
  const words = query
    .replace(OLD_PRESENTATION_FORMS, (form) => form.normalize("NFKC"))
    .normalize("NFC")
    .replace(OLD_IGNORED, "")
    .match(/[\p{L}\p{N}\p{M}\p{So}\p{Co}]+/gu);
  return [...new Set(words)]
    .sort((a, b) => b.length - a.length)
    .slice(0, OLD_WORDS)
    .map((word) => [...word].slice(0, OLD_WORD_LENGTH).join(""))
    .map((word) => `"${word.replace(OLD_UNSPACED, " $& ")}"*`)
    .join(" ");
}
