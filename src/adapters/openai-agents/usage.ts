import type { RequestUsage, RunContext, Usage } from "@openai/agents-core";
import type { AssistantMessage, TokenUsage } from "../../protocol/messages.ts";
import { amount } from "../../transcript/loose-json.ts";
import { withoutOverlap } from "../../transcript/usage.ts";

export function tokensOf(requests: RequestUsage[]): TokenUsage {
  const sum = (count: (request: RequestUsage) => unknown): number =>
    requests.reduce((total, request) => total + amount(count(request)), 0);
  const read = sum(({ inputTokensDetails }) => inputTokensDetails?.cached_tokens);
  const write = sum(({ inputTokensDetails }) => inputTokensDetails?.cache_write_tokens);
  const reasoning = sum(({ outputTokensDetails }) => outputTokensDetails?.reasoning_tokens);
  const input = sum(({ inputTokens }) => inputTokens);
  const output = sum(({ outputTokens }) => outputTokens);
  return withoutOverlap({ input, output, reasoning, cache: { read, write } });
}

/** Items carry no usage. A run's context does, and this counts each of its requests once. */
export class UsageCounter {
  readonly #counted = new WeakMap<Usage, number>();

  /** Call when a run reads its history: whatever its context used before is not this session's. */
  start(context: RunContext | undefined): void {
    if (context && !this.#counted.has(context.usage)) {
      this.#counted.set(context.usage, context.usage.requestUsageEntries?.length ?? 0);
    }
  }

  /** Puts new usage on new replies. Returns the function to call once they are stored. */
  charge(context: RunContext | undefined, replies: AssistantMessage[]): () => void {
    if (!context || replies.length === 0) return () => {};
    const all = [...(context.usage.requestUsageEntries ?? [])];
    // A run that another process began brings the usage that it has already stored.
    const fresh = all.slice(this.#counted.get(context.usage) ?? -replies.length);
    for (const [index, reply] of replies.toReversed().entries()) {
      const requests = fresh.splice(index === replies.length - 1 ? 0 : -1);
      if (requests.length > 0) reply.tokens = tokensOf(requests);
    }
    return () => this.#counted.set(context.usage, all.length);
  }
}
