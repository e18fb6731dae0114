import pLimit from "p-limit";
import { Blobs } from "../../platform/blobs.ts";
import { fileIdsIn } from "../../protocol/file-references.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import type { LiveSession } from "../live-session.ts";
import type { Log } from "../store/log.ts";

// No commit looks for files. A day after a file came, one search of the log decides whether it stays.

export const UNNAMED_MS = DAY_MS;
/** As many connections as an invocation may have waiting. */
export const R2_AT_ONCE = 6;

export const blobsOf = ({ env, tenant }: LiveSession): Blobs => new Blobs(env, tenant);

/** Reads back from the end, since most files are named right after their upload. */
function unnamed(log: Log, end: number, ids: string[]): Set<string> {
  const left = new Set(ids);
  for (const { json } of left.size > 0 ? log.before(end + 1) : []) {
    for (const id of fileIdsIn(json)) left.delete(id);
    if (left.size === 0) break;
  }
  return left;
}

/** Keeps each due file that the log names, and releases the others. */
export async function sweepFiles(session: LiveSession): Promise<void> {
  const { files, log, head } = session.journal;
  const due = files.due(Date.now());
  const ids = due.flatMap(({ id }) => id ?? []);
  const unwanted = unnamed(log, head.seq, ids);
  const leaving = due.filter(({ id }) => id === null || unwanted.has(id));
  for (const { id, hold, checkAt } of due) {
    if (id !== null && !unwanted.has(id)) files.update(hold, { checkAt: null });
    else if (checkAt !== 0) files.drop(hold);
  }
  await pLimit(R2_AT_ONCE).map(leaving, async (row) => {
    await blobsOf(session).release(row);
    session.requireStored();
    files.remove(row.hold);
  });
  if (leaving.length > 0) session.touch();
}

/** Resolves once R2 holds nothing for this session. If it fails, the session's alarm goes on. */
export function eraseFiles(session: LiveSession): Promise<void> {
  session.journal.files.drop();
  session.tasks.reschedule();
  return sweepFiles(session);
}
