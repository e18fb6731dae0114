import type { KnownEvent, KnownType } from "../protocol/events.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ModelRef, TokenUsage } from "../protocol/messages.ts";
import type { UsageTotals } from "../protocol/state.ts";

export const NO_USAGE: UsageTotals = {
  input: 0,
  output: 0,
  reasoning: 0,
  cache_read: 0,
  cache_write: 0,
  cost: 0,
  calls: 0,
};

export const NO_TOKENS: TokenUsage = {
  input: 0,
  output: 0,
  reasoning: 0,
  cache: { read: 0, write: 0 },
};

/** What one model call used, or a correction of what was counted for some. */
export interface Spend {
  at: number;
  model: ModelRef | undefined;
  agent: string | undefined;
  totals: UsageTotals;
  /** Those of `totals.calls` that gave no count. */
  estimatedCalls: number;
}

interface Billed {
  cost?: number;
  tokens?: TokenUsage;
}

export function totalsOf({ cost = 0, tokens = NO_TOKENS }: Billed): UsageTotals {
  const { input, output, reasoning, cache } = tokens;
  return {
    input,
    output,
    reasoning,
    cache_read: cache.read,
    cache_write: cache.write,
    cost,
    calls: 1,
  };
}

/** A sum as a message, an export or an event can hold it. Only totals and the ledger go higher. */
export function toFigure(sum: number): number {
  return Math.max(-LIMITS.figure, Math.min(sum, LIMITS.figure));
}

/** The tokens among some totals, in the form that a message has them. */
export function tokensInTotals(totals: UsageTotals): TokenUsage {
  const { input, output, reasoning, cache_read: read, cache_write: write } = totals;
  return addTokens(NO_TOKENS, { input, output, reasoning, cache: { read, write } });
}

/** Most SDKs count cached tokens into the input, and reasoning into the output. The transcript counts each token once. */
export function withoutOverlap({ input, output, reasoning, cache }: TokenUsage): TokenUsage {
  return {
    input: Math.max(0, input - cache.read - cache.write),
    output: Math.max(0, output - reasoning),
    reasoning,
    cache,
  };
}

export function tokenCount({
  input,
  output,
  reasoning,
  cache_read,
  cache_write,
}: UsageTotals): number {
  return input + output + reasoning + cache_read + cache_write;
}

function spend(at: number, call: Billed & { model?: ModelRef }, agent?: string): Spend | undefined {
  if (call.cost === undefined && call.tokens === undefined) return undefined;
  return { at, model: call.model, agent, totals: totalsOf(call), estimatedCalls: 0 };
}

/** The types of the events that may have a `Spend`. */
export const SPENDING_TYPES: ReadonlySet<string> = new Set<KnownType>([
  "session.step.ended",
  "session.step.failed",
  "session.usage.recorded",
  "session.message.appended",
]);

export function spendOf(event: KnownEvent): Spend | undefined {
  switch (event.type) {
    case "session.step.ended":
    case "session.step.failed": {
      const { estimate, model, agent } = event.payload;
      if (!estimate) return spend(event.timestamp, event.payload, agent);
      return { at: event.timestamp, model, agent, totals: totalsOf(estimate), estimatedCalls: 1 };
    }
    case "session.usage.recorded": {
      const { model, estimated, correction } = event.payload;
      const { at = event.timestamp, agent, totals = totalsOf(event.payload) } = correction ?? {};
      const estimatedCalls = correction?.estimatedCalls ?? Number(estimated === true);
      return { at, model, agent, totals, estimatedCalls };
    }
    case "session.message.appended": {
      const { message, copied } = event.payload;
      if (copied || message.type !== "assistant") return undefined;
      return spend(message.time.created, message, message.agent);
    }
    default:
      return undefined;
  }
}

/** An infinite sum would turn into null in JSON. */
const add = (a: number, b: number): number => (Number.isFinite(a + b) ? a + b : a);

export function addUsage(a: UsageTotals, b: UsageTotals): UsageTotals {
  return {
    input: add(a.input, b.input),
    output: add(a.output, b.output),
    reasoning: add(a.reasoning, b.reasoning),
    cache_read: add(a.cache_read, b.cache_read),
    cache_write: add(a.cache_write, b.cache_write),
    cost: add(a.cost, b.cost),
    calls: a.calls + b.calls,
  };
}

export function addTokens(a: TokenUsage, b: TokenUsage): TokenUsage {
  return combineTokens(a, b, (x, y) => toFigure(x + y));
}

/** No count goes below zero. */
export function subtractTokens(a: TokenUsage, b: TokenUsage): TokenUsage {
  return combineTokens(a, b, (x, y) => Math.max(0, x - y));
}

export function combineTokens(
  a: TokenUsage,
  b: TokenUsage,
  by: (a: number, b: number) => number,
): TokenUsage {
  return {
    input: by(a.input, b.input),
    output: by(a.output, b.output),
    reasoning: by(a.reasoning, b.reasoning),
    cache: { read: by(a.cache.read, b.cache.read), write: by(a.cache.write, b.cache.write) },
  };
}
