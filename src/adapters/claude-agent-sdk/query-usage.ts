import type { SDKResultMessage } from "@anthropic-ai/claude-agent-sdk";
import type { Recall, TokenUsage } from "../../client/index.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { amount, fields } from "../../transcript/loose-json.ts";
import { addTokens, NO_TOKENS, subtractTokens } from "../../transcript/usage.ts";

// Steps count their own tokens. Only a query's result has the cost, and the tokens of subagents and of
// compaction. It gives them as totals of the SDK's whole session, which are kept after each query that finishes.

export interface Totals {
  cost: number;
  tokens: TokenUsage;
}

const sumOf = ({ input, output, cache }: TokenUsage): number =>
  input + output + cache.read + cache.write;

export function totalsOf({ total_cost_usd: cost, modelUsage }: SDKResultMessage): Totals {
  const each = Object.values(modelUsage).map((used) => ({
    input: used.inputTokens,
    output: used.outputTokens,
    reasoning: 0,
    cache: { read: used.cacheReadInputTokens, write: used.cacheCreationInputTokens },
  }));
  return { cost, tokens: each.reduce(addTokens, NO_TOKENS) };
}

function storedTotals({ cost, tokens }: JsonObject): Totals {
  const { input, output, cache } = fields(tokens);
  const [read, write] = [amount(fields(cache).read), amount(fields(cache).write)];
  return {
    cost: amount(cost),
    tokens: { input: amount(input), output: amount(output), reasoning: 0, cache: { read, write } },
  };
}

/** What was used since the last query that finished. `steps` are the tokens of this query's. */
export function usedSince(totals: Totals, steps: TokenUsage, known: Recall | undefined): Totals {
  const before = storedTotals(known?.state ?? {});
  // A session that was not saved with its totals starts them again.
  if (sumOf(totals.tokens) < sumOf(addTokens(before.tokens, steps))) return totals;
  const cost = Math.max(0, totals.cost - before.cost);
  return { cost, tokens: subtractTokens(totals.tokens, before.tokens) };
}
