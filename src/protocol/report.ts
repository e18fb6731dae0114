import { z } from "zod";
import { count, nullish } from "./fields.ts";
import { LIMITS } from "./limits.ts";

// What only an agent knows about a session. The service repeats it, and never invents it.

const text = z.string();
const groups = z.record(text, z.array(text));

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

export const contextFile = z.object({
  label: text,
  path: text,
  chars: count,
  est_tokens: count,
  loaded: z.boolean(),
  status: text,
});

/** The part that is shown in Hermes' `Info`. */
export const reportedInfo = z.object({
  tools: groups.describe("Tool names by group"),
  skills: groups.describe("Skill names by group"),
  mcp_servers: z.array(
    z.object({
      name: text,
      status: text.nullish(),
      tool_count: count.nullish(),
      error: text.nullish(),
    }),
  ),
  approval_mode: text,
  yolo: z.boolean(),
  reasoning_effort_wire: text,
  terminal_backend: text,
  personality: text,
  version: text,
  release_date: text,
  update_command: text,
  update_behind: count.optional(),
  desktop_contract: count.optional(),
  project: z.object({ id: text, slug: text, name: text, primary_path: text.nullish() }).optional(),
  system_prompt: text.optional(),
  credential_warning: text.optional(),
});

const wholeReport = reportedInfo.extend({
  context_max: count.describe("The model's context window, in tokens"),
  context_categories: z
    .partialRecord(contextCategory, count.max(LIMITS.figure))
    .describe("Tokens that the agent sends besides the conversation"),
  context_files: z.array(contextFile),
  credits_lines: z.array(text),
  credits_usage_window: z.boolean(),
  dev_credits_spent_micros: count,
  active_subagents: count,
  cost_status: text,
});

export const agentReport = wholeReport.partial();

/** As the params of `session.report`. */
export const reportParams = nullish(wholeReport.shape);

export type AgentReport = z.infer<typeof agentReport>;
