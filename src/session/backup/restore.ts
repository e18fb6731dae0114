import type { Principal } from "../../protocol/access.ts";
import { forbidden, reaches } from "../../protocol/access.ts";
import type { SessionHeader } from "../../protocol/backup-records.ts";
import { sessionHeader } from "../../protocol/backup-records.ts";
import { badParam, isClientError, offsetGap, TurnlogError } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import { atLine, judged, parseLine } from "../../protocol/json-lines.ts";
import type { CoreParams, CoreResult } from "../../protocol/methods/core.ts";
import { methods } from "../../protocol/methods/index.ts";
import { restoreReport } from "../context/report.ts";
import { awaitListed } from "../creation/new-session.ts";
import type { LiveSession } from "../live-session.ts";
import { storeSchedules } from "../schedules/stored.ts";
import { firstTime } from "../schedules/times.ts";
import type { SessionSlot } from "../session-slot.ts";
import type { Lifecycle, RestoreOrigin } from "../store/checkpoint.ts";
import { heldLength, takeLines } from "../store/line-buffer.ts";
import { abandon, interrupt, offerAgain } from "../turn/endings.ts";
import { stampOf } from "./read.ts";
import { checkPage, takeRecord, unlessImpossible } from "./replay.ts";

// Builds a session from its records, page by page. Until the last it is absent, and does nothing by
// itself. Its parent hears nothing of it, and the ledger gets none of its old spend: both have their
// own place in the backup.

type Page = CoreParams<"backup.restore">;
type Progress = CoreResult<"backup.restore">;

function originOf(session: LiveSession | undefined): RestoreOrigin | undefined {
  const lifecycle = session?.journal.current.lifecycle;
  const isFilling = lifecycle?.stage === "filling";
  return isFilling && lifecycle.origin.kind === "restore" ? lifecycle.origin : undefined;
}

function readHeader(line: string, { session_id }: Page, principal: Principal): SessionHeader {
  const header = atLine(1, () => {
    const read = judged(sessionHeader, parseLine(line));
    if (read.session.session_id !== session_id) {
      throw badParam("session.session_id", "it names another session");
    }
    judged(methods["session.report"].params, { ...read.report, session_id }, "report");
    for (const { cron, time_zone } of read.schedules ?? [])
      if (cron !== null) firstTime(cron, time_zone, Date.now());
    return read;
  });
  if (!reaches(principal, header.session)) throw forbidden("restore another profile's session");
  return header;
}

/** What to say of a session that has the id already. */
function compare({ journal, stage }: LiveSession, { stamp, epoch, seq }: SessionHeader): Progress {
  const { current } = journal;
  if (stage === "open" && [stampOf(current), current.lifecycle.restored?.stamp].includes(stamp)) {
    return { outcome: "present", offset: 0, notes: [] };
  }
  const isSame = current.epoch === epoch || stampOf({ ...current, epoch }, seq) === stamp;
  const note = isSame
    ? "another state of this session is there; delete it to restore this one"
    : "another session has this id";
  return { outcome: "skipped", offset: 0, notes: [note] };
}

/** Makes the session from a first page, unless it is under way. Answers if the id is taken. */
async function begin(
  slot: SessionSlot,
  page: Page,
  principal: Principal,
): Promise<Progress | undefined> {
  const line = page.text.slice(0, page.text.indexOf("\n") + 1);
  if (line === "") throw badParam("text", "expected the whole of the session's first record");
  const header = readHeader(line, page, principal);
  const digest = page.digest ?? header.stamp;
  const unfinished = originOf(slot.within(principal));
  if (unfinished?.digest === digest) return undefined;
  if (unfinished || slot.session?.stage === "deleting") await slot.delete();
  if (slot.session) return compare(slot.session, header);
  slot.create(
    principal,
    { ...header.session, selected: {} },
    {
      stage: "filling",
      origin: { kind: "restore", header, digest, received: line.length, lines: 1 },
      restored: { stamp: header.stamp, at: Date.now(), countedThrough: header.seq },
      ...present({ requestDigest: header.request_digest, depth: header.depth }),
      start: { epoch: header.epoch, erasedThrough: header.erased_through },
      first: (draft) => restoreReport(draft, header.report),
    },
  );
  return undefined;
}

function takeText(session: LiveSession, origin: RestoreOrigin, text: string): void {
  const { header } = origin;
  const next = { ...origin, received: origin.received + text.length };
  session.commit(
    (draft) => {
      for (const line of takeLines(session.journal.values, draft, text)) {
        atLine(++next.lines, () => takeRecord(draft, header, line));
      }
      const { session: folded, turn } = draft.state;
      draft.state = { turn, session: { ...header.session, selected: folded.selected } };
      checkPage(session.journal, draft);
    },
    { lifecycle: { origin: next } },
  );
}

function open(session: LiveSession, header: SessionHeader): void {
  const { journal } = session;
  if (heldLength(journal.values) > 0 || journal.current.counters.seq !== header.seq) {
    throw new TurnlogError("badParams", `the records end before the log does, at ${header.seq}`);
  }
  if (session.state.turn.current) {
    // These drafts are thrown away. A turn that cannot end would block its session for good.
    unlessImpossible("its turn could never end", () => {
      for (const end of [offerAgain, interrupt, abandon]) end(journal.draft());
    });
  }
  const restored = { stamp: header.stamp, at: Date.now(), countedThrough: header.seq };
  const origin: Lifecycle["origin"] = header.imported
    ? { kind: "import", ...header.imported }
    : { kind: "new" };
  session.commit(
    (draft) => {
      if (draft.turn.current?.held) offerAgain(draft);
      storeSchedules(draft, header.schedules ?? []);
      // The model call that this cuts off was made elsewhere, and is counted there.
      Object.assign(restored, { at: draft.now, countedThrough: draft.seq });
    },
    {
      lifecycle: { stage: "open", origin, restored },
      activeAt: header.active_at,
      changedAt: Math.min(header.changed_at, Date.now()),
    },
  );
}

export async function restorePage(
  slot: SessionSlot,
  page: Page,
  principal: Principal,
): Promise<Progress> {
  const offset = page.offset ?? 0;
  const answer = offset === 0 ? await begin(slot, page, principal) : undefined;
  if (answer) return answer;
  const session = slot.within(principal);
  const origin = originOf(session);
  if (!session || !origin || origin.digest !== (page.digest ?? origin.digest)) {
    // It has finished, or was given up. A first page says which.
    return { outcome: "partial", offset: 0, notes: [] };
  }
  if (offset > origin.received) throw offsetGap(origin.received);
  const text = page.text.slice(origin.received - offset);
  try {
    takeText(session, origin, text);
    if (!page.more) open(session, origin.header);
  } catch (error) {
    // No later page could mend it, and it must not keep the id.
    if (isClientError(error)) await slot.delete();
    throw error;
  }
  const received = origin.received + text.length;
  if (page.more) {
    await session.outbox.reserve();
    return { outcome: "partial", offset: received, notes: [] };
  }
  await awaitListed(session);
  const [was, is] = [origin.header.session.title, session.state.session.title];
  const notes = was === is ? [] : [`its title "${was}" is taken, so it is now "${is}"`];
  return { outcome: "restored", offset: received, notes };
}
