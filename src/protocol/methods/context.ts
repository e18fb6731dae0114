import { z } from "zod";
import { TurnlogError } from "../errors.ts";
import { count, figure, flag, id, nullish } from "../fields.ts";
import { LIMITS } from "../limits.ts";
import { message, modelRef, tokenUsage } from "../messages.ts";
import { checkOneOf, idempotent, inSession, MAY, method, omitMessages } from "../method.ts";
import { leaseIfHeld } from "./messages.ts";

// The calls about what a model is sent, and how much room that takes.

/** In the order that a breakdown lists them, ahead of the conversation. */
export const contextCategory = z.enum([
  "system_prompt",
  "tool_definitions",
  "rules",
  "skills",
  "mcp",
  "subagent_definitions",
  "memory",
]);

const contextFile = z.object({
  label: z.string(),
  path: z.string(),
  chars: count,
  est_tokens: count,
  loaded: z.boolean(),
  status: z.string(),
});

/** What only an agent knows about its context. The service repeats it, and never invents it. */
const contextReport = z.object({
  context_max: count.describe("The model's context window, in tokens"),
  context_categories: z
    .partialRecord(contextCategory, count.max(LIMITS.figure))
    .describe("Tokens that the agent sends besides the conversation"),
  context_files: z.array(contextFile).describe("The files of instructions that it found"),
});
export type ContextReport = Partial<z.infer<typeof contextReport>>;

export const categorySize = z.object({ id: z.string(), label: z.string(), tokens: count });

export const contextSource = z.enum([
  "provider_usage",
  "provider_usage_plus_estimate",
  "local_estimate",
]);

const compressOutcome = z.object({
  status: z.enum(["compressed", "aborted", "planned"]),
  compressed: z.boolean().describe("The context changed"),
  reason: z
    .enum(["too_short", "no_summary", "stale", "would_grow", "agent_is_compacting"])
    .optional()
    .describe("Why it did not"),
  message: z.string().describe("What happened, in a sentence"),
  fallback: z.string().optional().describe("Why excerpts stand in for a summary, if they do"),
  before_messages: count,
  after_messages: count,
  before_tokens: count.describe("Estimated"),
  after_tokens: count.describe("Estimated"),
  message_id: z.string().optional().describe("The compaction message that holds the summary"),
});
export type CompressOutcome = z.infer<typeof compressOutcome>;

export const contextMethods = {
  "session.compress": method({
    summary: "Replace the older part of the context with a summary. The transcript keeps it all.",
    may: MAY.staffOrAgent,
    readsMuch: ({ dry_run }) => dry_run === true,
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
      ...omitMessages,
      ...leaseIfHeld,
      ...idempotent,
    }),
    result: compressOutcome.extend({
      plan: z.string().optional(),
      to_summarise: z.array(message).optional().describe("An earlier summary comes first"),
    }),
    check(params) {
      const { summary, model, tokens, cost } = params;
      if (summary == null && (model ?? tokens ?? cost) != null) {
        throw new TurnlogError("badParams", "`model`, `tokens` and `cost` need a `summary`");
      }
      checkOneOf(params, "plan", "keep_turns", "keep_from_message_id");
    },
  }),
  "session.report": method({
    summary: "Tell the service what only an agent knows. Each key given replaces its last value.",
    may: MAY.agent,
    params: inSession.extend({ ...nullish(contextReport.shape), ...idempotent }),
    result: z.object({}),
  }),
  "session.context_breakdown": method({
    summary: "What fills the context: the conversation, and what the agent has reported.",
    may: MAY.read,
    params: inSession,
    result: z.object({
      categories: z.array(categorySize),
      context_max: count.describe("0 until the agent reports it"),
      context_used: count,
      context_percent: count,
      estimated_total: count,
      context_estimated: z.boolean(),
      context_source: contextSource,
      context_files: z.array(contextFile),
    }),
  }),
};
