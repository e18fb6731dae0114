import { z } from "zod";
import { forbidden } from "../access.ts";
import { TurnlogError } from "../errors.ts";
import { count, figure, flag, id, jsonObject, label } from "../fields.ts";
import { liveInfo, liveUsage, transcriptRow } from "../hermes.ts";
import { message, modelRef, tokenUsage } from "../messages.ts";
import { anyProfile, idempotent, inSession, MAY, method } from "../method.ts";
import { leaseIfHeld } from "./messages.ts";

// The calls that may use the deployment's own model.

const compressOutcome = z.object({
  status: z.enum(["compressed", "aborted", "planned"]),
  compressed: z.boolean().describe("The context changed"),
  lock_held: z.boolean().describe("The agent is streaming a compaction of its own"),
  message: z.string().describe("What happened, or why nothing did"),
  removed: z.int(),
  before_messages: count,
  after_messages: count,
  before_tokens: count.describe("Estimated"),
  after_tokens: count.describe("Estimated"),
  message_id: z.string().optional().describe("The compaction message that holds the summary"),
  summary: z.object({
    noop: z.boolean(),
    aborted: z.boolean(),
    refused_would_grow: z.boolean(),
    fallback_used: z.boolean(),
    headline: z.string(),
    token_line: z.string(),
    note: z.string().optional(),
  }),
});
export type CompressOutcome = z.infer<typeof compressOutcome>;

export const summaryMethods = {
  "session.compress": method({
    summary: "Replace the older part of the context with a summary. The transcript keeps it all.",
    may: MAY.chatOrAgent,
    params: inSession.extend({
      focus_topic: z.string().max(1000).nullish().describe("What the summary should dwell on"),
      summary: z
        .string()
        .regex(/\S/, "expected some text")
        .nullish()
        .describe("Your own summary. Default: one from the configured model"),
      fallback: flag.describe("Allow excerpts in place of a summary if no model gives one"),
      keep_turns: count.nullish().describe("Keep this many of the latest turns. Default: up to 2"),
      keep_from_message_id: id.nullish().describe("Keep this message and all later ones"),
      dry_run: flag.describe("Change nothing; answer with `to_summarise` and `plan`"),
      plan: z
        .string()
        .regex(/^[0-9a-f]+(\.\d{1,15}){3}$/, "expected the `plan` of a dry run")
        .nullish()
        .describe("From a dry run: replace exactly what it listed, unless that has changed"),
      model: modelRef.nullish().describe("With `summary`: the model that wrote it"),
      tokens: tokenUsage.nullish().describe("With `summary`: what writing it used"),
      cost: figure.nullish().describe("With `summary`: what writing it cost"),
      omit_messages: flag,
      ...leaseIfHeld,
      ...idempotent,
    }),
    result: compressOutcome.extend({
      turn_isolation: z.literal(false),
      usage: liveUsage,
      info: liveInfo,
      messages: z.array(transcriptRow).describe("The whole transcript, summarised turns included"),
      plan: z.string().optional(),
      to_summarise: z.array(message).optional().describe("An earlier summary comes first"),
    }),
    check({ summary, model, tokens, cost, plan, keep_turns, keep_from_message_id }, { scope }) {
      if (summary != null && scope === "chat") throw forbidden("supply a summary");
      if (summary == null && (model ?? tokens ?? cost) != null) {
        throw new TurnlogError("badParams", "`model`, `tokens` and `cost` need a `summary`");
      }
      if ([plan, keep_turns, keep_from_message_id].filter((given) => given != null).length > 1) {
        throw new TurnlogError(
          "badParams",
          "expected only one of `plan`, `keep_turns` and `keep_from_message_id`",
        );
      }
    },
  }),
  "llm.oneshot": method({
    summary: "Ask the configured model one question. Nothing is stored.",
    may: MAY.agent,
    params: anyProfile.extend({
      instructions: z.string().nullish(),
      input: z.string().nullish(),
      template: z.string().max(200).nullish().describe("`commit_message`, in place of the two"),
      variables: jsonObject.nullish().describe("For the template: diff, recent_commits, avoid"),
      task: z.string().max(200).nullish().describe("Accepted, and without effect"),
      temperature: z.number().min(0).max(2).nullish().describe("Default 0.3"),
      max_tokens: z.int().min(1).nullish().describe("Default 1024"),
      session_id: label.describe("Use this session's model, if TURNLOG_MODEL lists it"),
    }),
    result: z.object({ text: z.string() }),
  }),
};
