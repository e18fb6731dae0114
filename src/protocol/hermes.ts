import { z } from "zod";
import { count, jsonObject } from "./fields.ts";

// The shapes that Hermes' methods share. Their times are float Unix seconds.

export const seconds = z.number().describe("Unix time in seconds");

export const transcriptRow = z
  .looseObject({
    role: z.enum(["user", "assistant", "tool", "system"]),
    text: z.string().optional(),
    timestamp: seconds.optional(),
    row_id: count,
    message_id: z.string(),
    display_kind: z.string().optional(),
    display_metadata: z.unknown().optional(),
    reasoning: z.string().optional(),
    name: z.string().optional(),
    context: z.string().optional(),
    args: jsonObject.optional(),
    tool_call_id: z.string().optional(),
  })
  .meta({ id: "TranscriptRow" });

export const liveInfo = z
  .looseObject({
    model: z.string(),
    provider: z.string(),
    reasoning_effort: z.string(),
    service_tier: z.string(),
    fast: z.boolean(),
    cwd: z.string(),
    branch: z.string().nullable(),
    title: z.string(),
    stored_session_id: z.string(),
    profile_name: z.string(),
    running: z.boolean(),
    turn_started_at: seconds.nullable(),
    lazy: z.boolean().describe("No agent has taken a turn yet"),
  })
  .meta({ id: "Info" });

export type TranscriptRow = z.infer<typeof transcriptRow>;
export type LiveInfo = z.infer<typeof liveInfo>;
