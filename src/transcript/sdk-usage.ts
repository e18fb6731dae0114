import type { LanguageModelUsage } from "ai";
import type { TokenUsage } from "../protocol/messages.ts";

/** The AI SDK's totals include cached and reasoning tokens; the transcript counts each token once. */
export function tokensOf(usage: LanguageModelUsage): TokenUsage {
  const { cacheReadTokens: read = 0, cacheWriteTokens: write = 0 } = usage.inputTokenDetails;
  const { reasoningTokens: reasoning = 0 } = usage.outputTokenDetails;
  const { inputTokens = 0, outputTokens = 0 } = usage;
  return {
    input: usage.inputTokenDetails.noCacheTokens ?? Math.max(0, inputTokens - read - write),
    output: usage.outputTokenDetails.textTokens ?? Math.max(0, outputTokens - reasoning),
    reasoning,
    cache: { read, write },
  };
}
