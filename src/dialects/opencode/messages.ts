import { z } from "zod";
import { count, jsonObject } from "../../protocol/fields.ts";
import * as m from "../../protocol/messages.ts";
import { NO_TOKENS } from "../../transcript/usage.ts";
import { toMessageId, toSessionId, toShellId } from "./ids.ts";

// opencode's schemas are closed where ours are open. These take a value that ours have accepted,
// and give the nearest one that its schemas decode; what they already decode comes out equal.

const object = z.looseObject;

/** A field that opencode can do without, left out if it would refuse it. */
export const ifValid = <T extends z.ZodType>(schema: T) => schema.optional().catch(undefined);

/** The items that opencode knows. */
const known = <T extends z.ZodType>(item: T) =>
  z.array(ifValid(item)).transform((items) => items.filter((each) => each !== undefined));

const sessionId = z.string().transform(toSessionId);
export const messageId = z.string().transform(toMessageId);
export const shellId = z.string().transform(toShellId);

/** Within what a date can hold. */
export const instant = z.number().transform((ms) => Math.min(Math.max(ms, 0), 8.64e15));
const times = (...names: string[]) =>
  object({
    created: instant,
    ...Object.fromEntries(names.map((name) => [name, ifValid(instant)])),
  });

export const finish = z
  .enum(["stop", "length", "tool-calls", "content-filter", "error", "unknown"])
  .catch("unknown");
export const reason = z.enum(["auto", "manual"]).catch("auto");
export const shellStatus = z.enum(["running", "exited", "timeout", "killed"]).catch("exited");
const outcome = z.enum(["succeeded", "failed", "interrupted"]);

const location = object({
  directory: z.string(),
  workspaceID: ifValid(z.string().regex(/^wrk_[\w-]+$/)),
});
export const place = m.place.extend({ location });

export const metadata = object({ keepID: z.union([messageId, z.unknown()]).optional() });

/** opencode wants at least one item. */
export const toolContent = known(m.toolContent.options[0]).transform((items) =>
  items.length > 0 ? items : [{ type: "text", text: "" }],
);

const toolState = z
  .discriminatedUnion("status", [
    object({ status: z.literal(["streaming", "running"]) }),
    object({ status: z.literal("completed"), content: toolContent }),
    object({ status: z.literal("error"), content: toolContent.optional() }),
  ])
  .catch({
    status: "error",
    input: {},
    error: { type: "unknown", message: "The tool call is in a state that opencode lacks." },
  });

export const parts = known(
  z.discriminatedUnion("type", [
    object({ type: z.literal("text") }),
    object({ type: z.literal("reasoning"), time: times("completed").optional() }),
    object({ type: z.literal("tool"), state: toolState, time: times("ran", "completed") }),
  ]),
);

/** Standard and padded, whichever alphabet and line breaks it came in. */
const base64 = z.string().transform((text) => {
  const digits = text
    .replace(/^data:[^,]*,/, "")
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z0-9+/]/g, "");
  return digits.length % 4 === 1 ? "" : digits.padEnd(Math.ceil(digits.length / 4) * 4, "=");
});

export const files = z
  .array(
    object({
      data: base64,
      source: z
        .union([
          object({ type: z.literal("inline") }),
          object({ type: z.literal("uri"), uri: z.string() }),
        ])
        .catch({ type: "inline" }),
    }),
  )
  .optional();

const variant = <const T extends string, S extends z.ZodRawShape>(type: T, shape: S) =>
  object({ id: messageId, time: times(), ...shape, type: z.literal(type) });

const compaction = variant("compaction", {
  reason,
  time: times().catch({ created: 0 }),
  metadata: ifValid(metadata),
}).transform((given) =>
  ["running", "completed", "failed"].includes(String(given.status))
    ? given
    : {
        id: given.id,
        type: given.type,
        time: given.time,
        reason: given.reason,
        status: "failed",
        error: { type: "unknown", message: "The compaction is in a state that opencode lacks." },
      },
);

const plain = ["agent-switched", "model-switched", "synthetic", "system", "skill"] as const;
const variants = [
  variant("location-switched", { location, previous: ifValid(place) }),
  variant("user", { files }),
  variant("shell", {
    shellID: shellId,
    status: shellStatus,
    exit: ifValid(z.number()),
    time: times("completed"),
  }),
  variant("assistant", {
    content: parts,
    finish: finish.optional(),
    retry: object({ at: instant }).optional(),
    time: times("firstToken", "streamed", "completed"),
  }),
  variant("idle", { outcome: outcome.catch("failed") }),
  ...plain.map((type) => variant(type, {})),
] as const;

export const MESSAGE_TYPES = ["compaction", ...variants.map(({ shape }) => shape.type.value)];

/** Fails only for a type that opencode lacks. */
export const message = z.discriminatedUnion("type", [compaction, ...variants]);

export const sessionInfo = object({
  id: sessionId,
  parentID: ifValid(sessionId),
  fork: ifValid(
    object({
      sessionID: sessionId,
      boundary: object({ type: z.enum(["before", "through"]), messageID: messageId }),
    }),
  ),
  projectID: z.string().catch("global"),
  agent: ifValid(z.string()),
  model: ifValid(m.modelRef),
  cost: z.number().catch(0),
  tokens: m.tokenUsage.catch(NO_TOKENS),
  outcome: ifValid(outcome),
  time: times("busy", "idle", "viewed", "archived")
    .extend({ created: instant.catch(0), updated: instant.catch(0) })
    .catch({ created: 0, updated: 0 }),
  title: ifValid(z.string()),
  location: location.catch({ directory: "/" }),
  subpath: ifValid(z.string()),
  metadata: ifValid(jsonObject),
  permissions: ifValid(
    z.array(
      object({
        action: z.string(),
        resource: z.string(),
        effect: z.enum(["allow", "deny", "ask"]),
      }),
    ),
  ),
  revert: ifValid(
    object({
      messageID: messageId,
      partID: z.string().optional(),
      snapshot: z.string().optional(),
      files: ifValid(
        z.array(
          object({
            file: z.string(),
            patch: z.string(),
            additions: count,
            deletions: count,
            status: z.enum(["added", "deleted", "modified"]),
          }),
        ),
      ),
    }),
  ),
});
export type SessionInfo = z.output<typeof sessionInfo>;
