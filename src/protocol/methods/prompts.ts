import { z } from "zod";
import { checkAgent } from "../access.ts";
import { TurnlogError } from "../errors.ts";
import { count, flag, id, jsonObject, metadata } from "../fields.ts";
import { LIMITS } from "../limits.ts";
import { attachments } from "../messages.ts";
import { anyProfile, idempotent, inSession, MAY, method } from "../method.ts";
import { joinParts, promptParts } from "../prompt-parts.ts";
import { modelChoice } from "../state.ts";

// What people do to a turn.

export const promptFields = {
  text: z.string(),
  files: attachments.files.nullable(),
  agents: attachments.agents.nullable(),
  skills: attachments.skills.nullable(),
  metadata: metadata.nullish(),
  model: modelChoice.nullish(),
  message_id: id.nullish().describe("The prompt's identity, and its id in the transcript"),
};

const prompt = z.strictObject(promptFields);
export type Prompt = z.infer<typeof prompt>;

/** Models refuse an empty message. */
export function checkPrompt({ text, files }: Pick<Prompt, "text" | "files">): void {
  if (text.trim() === "" && !files?.length) {
    throw new TurnlogError("badValue", "text: expected some text, or a file");
  }
}

function correction(summary: string) {
  return method({
    summary,
    may: MAY.chat,
    params: inSession.extend({
      text: z.string().regex(/\S/, "expected some text"),
      message_id: promptFields.message_id,
      ...idempotent,
    }),
    blank: { text: "badValue" },
    result: z.object({
      status: z.enum(["queued", "redirected", "rejected"]),
      text: z.string(),
      message_id: z.string().optional(),
    }),
  });
}

const approvalChoice = z.enum(["once", "session", "always", "deny"]);

export const promptMethods = {
  "prompt.submit": method({
    summary: "Start a turn, or queue one behind the turn in progress.",
    may: MAY.chat,
    params: inSession.extend({
      ...promptFields,
      text: z.union([z.string(), promptParts]).describe("Text, or text and image parts"),
      display_kind: id.nullish().describe("`hidden` keeps the prompt from people"),
      queued: flag.describe("When busy, only queue, whatever `when_busy` says"),
      when_busy: z.enum(["queue", "steer", "redirect"]).nullish().describe("Default `queue`"),
      truncate_before_message_id: id
        .nullish()
        .describe("Rewind to this message in the same commit, as editing a prompt needs"),
      truncate_before_row_id: count.nullish().describe("The same by a prompt's `row_id`"),
      truncate_before_user_ordinal: count.nullish().describe("The same by counting prompts from 0"),
      confirm_truncate: flag.describe("Needed with a row or an ordinal"),
      confirm_empty_truncate: flag.describe("Needed too when that names the first prompt"),
      confirm_deep_truncate: flag,
      rebind_survivor_row_ids: z.union([z.boolean(), z.array(z.unknown())]).nullish(),
      interrupted: flag,
      surface: id.nullish(),
      voice_turn: flag,
      voice_context: z.string().max(LIMITS.metadataLength).nullish(),
      title_preview: z.string().max(LIMITS.metadataLength).nullish(),
      ...idempotent,
    }),
    result: z.object({
      status: z.enum(["streaming", "queued", "steered", "redirected"]),
      message_id: z.string(),
      user_row_id: count.optional(),
      seq: count.describe("Of the prompt's `user_message.sent`"),
    }),
    check(params, principal) {
      checkPrompt(joinParts(params));
      for (const { name } of params.agents ?? []) checkAgent(principal, name);
    },
  }),
  "prompt.cancel": method({
    summary: "Withdraw a queued prompt.",
    may: MAY.chat,
    params: inSession.extend({ message_id: id, ...idempotent }),
    result: z.object({ cancelled: z.boolean() }),
  }),
  "session.steer": correction("Give the running turn a correction for its next step."),
  "session.redirect": correction("Tell the running turn to change course now."),
  "session.interrupt": method({
    summary: "End the turn at once, with or without its agent, and cancel what is queued.",
    may: MAY.chat,
    params: inSession.extend({
      expected_hosted_task_id: id.nullish().describe("Interrupt only the turn with this `turn_id`"),
      ...idempotent,
    }),
    result: z.object({
      status: z.enum(["interrupted", "not_interrupted"]),
      interrupted: z.boolean().describe("A turn was ended"),
      cancelled: z.array(z.object({ message_id: z.string(), text: z.string() })),
    }),
  }),
  "request.answer": method({
    summary: "Answer an agent's request. The first answer wins; later ones get `expired`.",
    may: MAY.chat,
    params: anyProfile.extend({ session_id: id.nullish(), id, result: jsonObject, ...idempotent }),
    result: z.object({ status: z.enum(["ok", "expired"]) }),
  }),
  "approval.respond": method({
    summary: "Answer the named approval, the oldest, or all of them.",
    may: MAY.chat,
    params: inSession.extend({
      choice: approvalChoice.nullish().describe("Default `deny`"),
      all: flag,
      request_id: id.nullish(),
      ...idempotent,
    }),
    result: z.object({ resolved: count }),
  }),
  "approval.pending": method({
    summary: "List the open approvals, oldest first.",
    may: MAY.read,
    params: inSession,
    result: z.object({
      approvals: z.array(z.looseObject({ request_id: z.string(), choices: z.array(z.unknown()) })),
    }),
  }),
  "approval.received": method({
    summary: "Confirm that an approval is on screen; `acknowledged` says whether it is still open.",
    may: MAY.chat,
    params: inSession.extend({ request_id: id }),
    result: z.object({ acknowledged: z.boolean() }),
  }),
};
