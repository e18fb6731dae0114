import type { AssistantMessage, StructuredError, TokenUsage } from "../../protocol/messages.ts";
import { estimateResult, estimateTokens } from "../../transcript/estimate.ts";
import { toolParts } from "../../transcript/parts.ts";
import { NO_TOKENS, toFigure, tokenCount } from "../../transcript/usage.ts";
import type { Draft } from "../draft.ts";

/** A call that the model's provider turned away, before it said anything, is not billed. */
function wasRefused({ content }: AssistantMessage, error: StructuredError | undefined): boolean {
  return (
    content.length === 0 &&
    error !== undefined &&
    !["aborted", "lease.expired", "overBudget"].includes(error.type)
  );
}

/**
 * What a model call that gave no count is likely to have used: the context before it, and what it
 * wrote. Only agents know prices, so its cost is at the rate of the session's calls so far.
 */
export function estimateCall(
  draft: Draft,
  step: AssistantMessage,
  error: StructuredError | undefined,
): { tokens: TokenUsage; cost: number } {
  if (wasRefused(step, error)) return { tokens: NO_TOKENS, cost: 0 };
  const input = draft.tokensBefore(draft.find(step.id)?.position ?? draft.seq);
  const results = toolParts(step).reduce((sum, part) => sum + estimateResult(part), 0);
  return priced(draft, input, estimateTokens(step) - results, error !== undefined);
}

/** The same for a call that was stopped before it had a step. */
export function estimateUnheardCall(draft: Draft): { tokens: TokenUsage; cost: number } {
  return priced(draft, draft.tokensBefore(draft.seq + 1), 0, true);
}

/** A first call that was cut short takes the tenant's rate. Else stopping each one would evade a budget. */
function tokenPrice(draft: Draft, wasCutShort: boolean): number {
  const { usage } = draft.state.session;
  if (tokenCount(usage) > 0) return Math.max(usage.cost, 0) / tokenCount(usage);
  return wasCutShort ? draft.tenantTokenPrice : 0;
}

function priced(
  draft: Draft,
  input: number,
  output: number,
  wasCutShort: boolean,
): { tokens: TokenUsage; cost: number } {
  const cost = toFigure(tokenPrice(draft, wasCutShort) * (input + output));
  return { tokens: { ...NO_TOKENS, input, output }, cost };
}
