import type { JsonObject } from "../../protocol/json.ts";
import { without } from "./messages.ts";

/** Where the Claude store keeps `{key, summary}`, which name the server's directory and git branch. */
export const CLAUDE_STORE_KEY = "claudeAgentSdk";

/** For a session, or whatever else holds a session's `metadata`. */
export function withCustomerMetadata<T extends { metadata?: JsonObject | null }>(holder: T): T {
  const { metadata } = holder;
  return metadata ? { ...holder, metadata: without(metadata, CLAUDE_STORE_KEY) } : holder;
}
