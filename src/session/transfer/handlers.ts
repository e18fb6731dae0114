import { NEVER } from "../../platform/alarm.ts";
import { keyReused } from "../../platform/digest.ts";
import { Encoded } from "../../platform/reply.ts";
import type { Principal } from "../../protocol/access.ts";
import { checkAgent } from "../../protocol/access.ts";
import { badParam, offsetGap, TurnlogError } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import { judged, parseLine } from "../../protocol/json-lines.ts";
import { message } from "../../protocol/messages.ts";
import type { CoreParams } from "../../protocol/methods/core.ts";
import { fillMessage } from "../../protocol/token-defaults.ts";
import { awaitListed, newInfo } from "../creation/new-session.ts";
import type { Feature } from "../feature.ts";
import { importFiles } from "../files/carrying.ts";
import { requestDigest } from "../idempotency.ts";
import type { LiveSession } from "../live-session.ts";
import type { SessionSlot } from "../session-slot.ts";
import type { ImportOrigin } from "../store/checkpoint.ts";
import { heldLength, sizeWith, takeLines } from "../store/line-buffer.ts";
import { checkUnicodeLength } from "../store/message-size.ts";
import { exportOf } from "./export.ts";
import {
  exportedSettings,
  importedActivity,
  importedSettings,
  importMessages,
  importTotals,
} from "./import.ts";
import { timesInMilliseconds } from "./seconds.ts";

/** An import or a restore whose next page has not come for this long is given up. */
const PATIENCE_MS = 60 * 60_000;

/** What a message may have around the content of the longest step. */
const WRAPPER_LENGTH = 512 * 1024;

const hadLastPage = (): TurnlogError =>
  new TurnlogError("conflict", "this import has had its last page");

/** The messages of a history without times get those of each attempt, which is still the same import. */
function importDigest(params: CoreParams<"session.import">): string {
  const timeless = (key: string, value: unknown): unknown => (key === "time" ? undefined : value);
  const messages = params.info?.time ? params.messages : JSON.stringify(params.messages, timeless);
  return requestDigest({ ...params, messages, session_id: undefined });
}

/** The session that a page belongs to. The first page creates it, or finds it again by its key. */
function importing(
  slot: SessionSlot,
  params: CoreParams<"session.import">,
  principal: Principal,
): { session: LiveSession; origin: ImportOrigin } {
  const session = slot.within(principal);
  const lifecycle = session?.journal.current.lifecycle;
  const origin =
    lifecycle?.origin.kind === "import" && lifecycle.stage !== "deleting"
      ? lifecycle.origin
      : undefined;
  const key = params.idempotency_key ?? null;
  if (session && origin && params.offset != null) return { session, origin };
  const digest = importDigest(params);
  if (session && origin && key !== null && origin.key === key) {
    if ((lifecycle?.requestDigest ?? digest) !== digest) throw keyReused();
    return { session, origin };
  }
  if (params.offset != null || !params.info) {
    throw new TurnlogError(
      "unknownSession",
      `no import into "${params.session_id}" is in progress`,
    );
  }
  const described = timesInMilliseconds(params.info);
  const info = newInfo(
    params.session_id ?? "",
    principal,
    importedSettings(described),
    params.session ? exportedSettings(params.session, principal) : {},
    { agent: params.agent },
  );
  checkAgent(principal, info.agent);
  const messages = params.messages ?? [];
  const started: ImportOrigin = {
    kind: "import",
    key,
    info: described,
    ...present({ session: params.session }),
    received: messages.length,
    throughSeq: 0,
  };
  const created = slot.create(principal, info, {
    stage: "filling",
    origin: started,
    requestDigest: digest,
    // A first page that is refused leaves nothing behind.
    first: (draft) => {
      started.usage = importMessages(draft, started, messages);
    },
  });
  return { session: created, origin: started };
}

/** Keeps what is new in a slice of the next message, and takes that message once it is whole. */
function takeSlice(
  session: LiveSession,
  origin: ImportOrigin,
  offset: number,
  { at, text }: { at: number; text: string },
): number {
  if (offset < origin.received) return origin.received;
  if (session.stage === "open") throw hadLastPage();
  if (offset > origin.received) throw offsetGap(origin.received);
  const { values } = session.journal;
  const held = heldLength(values);
  if (at > held) throw badParam("slice.at", `expected ${held} or less`);
  const unseen = text.slice(held - at);
  checkUnicodeLength(sizeWith(values, unseen), "one message", WRAPPER_LENGTH);
  const next = { ...origin };
  session.commit(
    (draft) => {
      const messages = takeLines(values, draft, unseen).map((line) =>
        judged(message, parseLine(line), "messages[0]"),
      );
      messages.forEach(fillMessage);
      next.usage = importMessages(draft, origin, messages);
      next.received += messages.length;
    },
    { lifecycle: { origin: next }, activeAt: importedActivity(origin.info) },
  );
  return next.received;
}

/** Stores what is new in a page, and gives how many messages have come in all. */
function takePage(
  session: LiveSession,
  origin: ImportOrigin,
  { messages: page, offset, more }: CoreParams<"session.import">,
): number {
  const messages = page ?? [];
  const from = offset ?? 0;
  const end = from + messages.length;
  if (session.stage === "open") {
    if (end <= origin.received) return origin.received;
    throw hadLastPage();
  }
  if (from > origin.received) throw offsetGap(origin.received);
  if (!more && end < origin.received) {
    throw new TurnlogError(
      "conflict",
      `the last page must end at message ${origin.received} or later`,
    );
  }
  if ((end > origin.received || !more) && heldLength(session.journal.values) > 0) {
    throw badParam("slice", `expected the rest of message ${origin.received} first`);
  }
  const next = { ...origin, received: Math.max(origin.received, end) };
  session.commit(
    (draft) => {
      next.usage = importMessages(draft, origin, messages.slice(origin.received - from));
      if (!more) importTotals(draft, next);
      next.throughSeq = draft.seq;
    },
    {
      lifecycle: { origin: next, stage: more ? "filling" : "open" },
      activeAt: importedActivity(origin.info),
    },
  );
  return next.received;
}

export const transfer = {
  handlers: {
    "session.export": (session, { omit_files }, principal) =>
      new Encoded(exportOf(session, session.view(principal), { omitFiles: omit_files === true })),
  },
  slotHandlers: {
    async "session.import"(slot, params, principal) {
      let { session, origin } = importing(slot, params, principal);
      if (params.files?.length && session.stage === "filling") {
        await importFiles(session, principal, params.files);
        // Another page may have come meanwhile.
        ({ session, origin } = importing(slot, { ...params, offset: 0 }, principal));
      }
      const offset = params.slice
        ? takeSlice(session, origin, params.offset ?? 0, params.slice)
        : takePage(session, origin, params);
      const done = session.stage === "open";
      await (done ? awaitListed(session) : session.outbox.reserve());
      return { session: session.state.session, session_id: session.id, offset, done };
    },
  },
  onOpen(session, slot) {
    session.tasks.add("import", {
      dueAt() {
        const { lifecycle, counters } = session.journal.current;
        const isWaiting = lifecycle.stage === "filling" && lifecycle.origin.kind !== "branch";
        return isWaiting ? counters.changedAt + PATIENCE_MS : NEVER;
      },
      run: () => slot.delete(),
    });
  },
} satisfies Feature;
