import { z } from "zod";
import { checkAgent, forbidden, type Principal } from "../access.ts";
import { branchKind } from "../core-events.ts";
import { TurnlogError } from "../errors.ts";
import { importParams } from "../export-file.ts";
import {
  count,
  epochMs,
  figure,
  flag,
  id,
  jsonObject,
  label,
  metadata,
  sqlText,
} from "../fields.ts";
import { liveInfo, transcriptRow } from "../hermes.ts";
import { LIMITS } from "../limits.ts";
import { message } from "../messages.ts";
import { anyProfile, idempotent, inSession, MAY, method } from "../method.ts";
import { sessionInfo, turnState } from "../state.ts";

// The calls that make, copy, cut back and erase sessions.

export const directory = sqlText.max(4096);
export const titleInput = z.string().max(10_000);

const seed = z.looseObject({
  role: z.string().nullish(),
  content: z.unknown().optional(),
  text: z.string().nullish(),
  display_kind: z.string().nullish(),
});
export type Seed = z.infer<typeof seed>;

const surface = { cols: count.nullish(), source: label, cwd: directory.nullish() };

const made = z.object({
  session_id: z.string(),
  stored_session_id: z.string(),
  message_count: count,
  info: liveInfo,
});
const branched = made.extend({ title: z.string(), parent: z.string() });
const withRows = { messages: z.array(transcriptRow) };
const withoutRows = { messages_omitted: z.literal(true) };

const branching = inSession.extend({
  name: titleInput.nullish(),
  message_id: id.nullish().describe("Keep the transcript up to and including this message"),
  before_message_id: id.nullish().describe("Keep the transcript before this message"),
  kind: branchKind.nullish().describe("Default `branch`"),
  ...idempotent,
});

/** A new session would lie outside a one-session token's reach. */
function checkMayCreate(_params: unknown, { sessionId }: Principal): void {
  if (sessionId !== undefined) throw forbidden("create other sessions");
}

const exportInfo = z.looseObject({
  id: z.string().nullish(),
  title: z.string().nullish(),
  parentID: z.string().nullish(),
  metadata: metadata.nullish(),
  location: z.looseObject({ directory }).nullish(),
  cost: figure.nullish(),
  tokens: jsonObject.nullish(),
  time: z
    .looseObject({
      created: epochMs.nullish(),
      updated: epochMs.nullish(),
      archived: epochMs.nullish(),
    })
    .nullish(),
});
export type ExportInfo = z.infer<typeof exportInfo>;

export const sessionMethods = {
  "session.create": method({
    summary: "Create a session: empty, seeded, or as the child of another.",
    may: MAY.chatOrAgent,
    params: anyProfile.extend({
      session_id: id.nullish().describe("An id of your own; a repeat returns that session"),
      agent: id.nullish().describe("Whose workers claim its turns"),
      metadata: metadata.nullish(),
      title: titleInput.nullish(),
      messages: z.array(seed).max(LIMITS.batchEvents).nullish(),
      parent_session_id: id.nullish(),
      kind: branchKind
        .nullish()
        .describe("With a parent. Default `branch` if seeded, else `subagent`"),
      model: label,
      provider: label,
      reasoning_effort: label,
      service_tier: label,
      fast: flag,
      hidden: flag,
      close_on_disconnect: flag,
      cwd_explicit: flag,
      room_plumbing: flag,
      follow_profile_config: flag,
      ...surface,
      ...idempotent,
    }),
    result: made.extend(withRows),
    check(params, principal) {
      if (params.session_id !== principal.sessionId) checkMayCreate(params, principal);
      if (params.agent != null) checkAgent(principal, params.agent);
      if (principal.scope === "chat" && params.messages?.some(({ role }) => role !== "user")) {
        throw forbidden("supply system or assistant messages");
      }
    },
  }),
  "session.get": method({
    summary: "Read a session's settings and turn state.",
    may: MAY.read,
    params: inSession,
    result: z.object({ session: sessionInfo, turn: turnState, seq: count, epoch: z.string() }),
  }),
  "session.update": method({
    summary: "Replace a session's metadata, or choose its model.",
    may: MAY.chatOrAgent,
    params: inSession.extend({
      metadata: metadata.nullish(),
      model: label,
      provider: label,
      reasoning_effort: label,
      ...idempotent,
    }),
    result: z.object({ session: sessionInfo }),
    check({ metadata }, { scope }) {
      // What a backend put there when it made the session stays its own.
      if (metadata && scope === "chat") throw forbidden("replace a session's metadata");
    },
  }),
  "session.title": method({
    summary: "Read the title or, given one, set it. Titles are unique within a profile.",
    may: MAY.read,
    params: inSession.extend({ title: titleInput.nullish(), ...idempotent }),
    result: z.object({
      title: z.string(),
      session_key: z.string().optional(),
      pending: z.boolean().optional(),
    }),
    check({ title }, { scope }) {
      if (title !== undefined && scope === "read") throw forbidden("set a title");
    },
  }),
  "session.branch": method({
    summary: "Copy a session's transcript into a new session, and return its rows.",
    may: MAY.chat,
    params: branching.extend({
      count: z.int().nullish().describe("Keep this many user and assistant messages with text"),
    }),
    result: branched.extend(withRows),
    check: checkMayCreate,
  }),
  "session.branch_whole": method({
    summary: "Branch without returning the rows.",
    may: MAY.chat,
    params: branching,
    result: branched.extend(withoutRows),
    check: checkMayCreate,
  }),
  "session.branch_stored": method({
    summary: "Branch the whole of `parent_session_id`.",
    may: MAY.chat,
    params: anyProfile.extend({ parent_session_id: id, ...surface, ...idempotent }),
    result: made.extend(withoutRows),
    blank: { parent_session_id: "nothingToBranch" },
    absent: "nothingToBranch",
    target: (params) => params.parent_session_id,
    check: checkMayCreate,
  }),
  "session.merge": method({
    summary:
      "Hand a child's result to its parent: as a steer during a turn, otherwise as a message.",
    may: MAY.agent,
    params: inSession.extend({
      text: z.string().nullish().describe("Default: the child's last reply"),
      result: z.unknown().optional().describe("Any JSON, logged as `resultJson`"),
      deliver: flag.describe("False only logs the merge, for an agent that has the result already"),
      ...idempotent,
    }),
    result: z.object({
      parent_session_id: z.string(),
      text: z.string(),
      message_id: z.string().nullable(),
      seq: count,
    }),
  }),
  "session.undo": method({
    summary:
      "Take the last prompt and all that followed out of the transcript. The log keeps them.",
    may: MAY.chat,
    params: inSession.extend({ intent: z.enum(["retry", "undo"]).nullish(), ...idempotent }),
    result: z.object({ removed: count }),
  }),
  "session.rewind": method({
    summary: "Take a message and all that followed out of the transcript. The log keeps them.",
    may: MAY.chat,
    params: inSession.extend({ message_id: id, ...idempotent }),
    result: z.object({ removed: count }),
  }),
  "session.delete": method({
    summary: "Erase a session from every store.",
    may: MAY.chat,
    params: inSession,
    result: z.object({ deleted: z.string() }),
    blank: { session_id: "missingSessionId" },
    absent: "notStored",
  }),
  "session.export": method({
    summary: "The session and its settled messages, in opencode's format.",
    may: MAY.read,
    params: inSession,
    result: z.object({ info: exportInfo, messages: z.array(message) }),
  }),
  "session.import": method({
    summary: "Create a session from an export, whole or in pages. A taken id makes a copy.",
    may: MAY.agent,
    params: anyProfile.extend({
      info: exportInfo.nullish().describe("On the first page"),
      messages: z.array(message).max(10 * LIMITS.batchEvents),
      more: flag.describe("Another page follows; the session is absent until the last"),
      session_id: id.nullish().describe("On later pages: what the first answered"),
      offset: count.nullish().describe("On later pages: how many messages were sent before"),
      agent: id.nullish(),
      ...idempotent,
    }),
    result: z.object({ session_id: z.string(), offset: count, done: z.boolean() }),
    reshape: importParams,
    check(params, principal) {
      checkMayCreate(params, principal);
      if (params.agent != null) checkAgent(principal, params.agent);
      if ((params.session_id == null) !== (params.offset == null)) {
        throw new TurnlogError("badParams", "a later page needs both `session_id` and `offset`");
      }
      if (params.session_id == null && params.info == null) {
        throw new TurnlogError("badParams", "info: expected an object");
      }
      if (JSON.stringify(params.info ?? {}).length > 2 * LIMITS.metadataLength) {
        throw new TurnlogError("tooLarge", `info: over ${2 * LIMITS.metadataLength} characters`);
      }
    },
  }),
};
