import { interpreted } from "../../protocol/event-kinds.ts";
import type { KnownEvent } from "../../protocol/events.ts";
import { present } from "../../protocol/json.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import type { CoreParams, CoreResult } from "../../protocol/methods/core.ts";
import type { UsageTotals } from "../../protocol/state.ts";
import {
  addUsage,
  NO_USAGE,
  SPENDING_TYPES,
  type Spend,
  spendOf,
  toFigure,
  tokenCount,
  totalsOf,
} from "../../transcript/usage.ts";
import type { Draft } from "../draft.ts";
import type { Log } from "../store/log.ts";
import { estimateUnheardCall } from "./call-estimate.ts";
import { currentTurn } from "./current.ts";

// Each step is counted as it ends, by an estimate if need be, so no way of ending a run hides one. Some
// agents tell later what several steps used together. The log then gets the difference as a correction,
// and the ledger, the budgets and the session's sums add that up like any other entry.

type Total = CoreParams<"turn.usage">;

const PROMPT = ["input", "cache_read", "cache_write"] as const;
const REPLY = ["output", "reasoning"] as const;

const sumOf = (spends: Spend[]): UsageTotals =>
  spends.map(({ totals }) => totals).reduce(addUsage, NO_USAGE);

function negated(totals: UsageTotals): UsageTotals {
  const result = { ...totals };
  for (const key of [...PROMPT, ...REPLY, "cost", "calls"] as const) result[key] = 0 - totals[key];
  return result;
}

function stepOf({ type, payload }: KnownEvent): string | undefined {
  if (type === "session.usage.recorded") return payload.correction?.step;
  const isEnding = type === "session.step.ended" || type === "session.step.failed";
  return isEnding ? payload.assistantMessageID : undefined;
}

/** The endings of these steps and their corrections, newest first. The log has them after an undo too. */
function* countsOf(log: Log, seq: number, steps: string[]): Generator<KnownEvent> {
  const named = new Set(steps);
  let isPastFirst = false;
  for (const { type, json } of log.before(seq + 1)) {
    if (type === "turn.started" && isPastFirst) return;
    const event = SPENDING_TYPES.has(type) ? interpreted(JSON.parse(json)) : undefined;
    const step = event && stepOf(event);
    if (!event || step === undefined || !named.has(step)) continue;
    isPastFirst ||= step === steps[0] && event.type !== "session.usage.recorded";
    yield event;
  }
}

/** An agent's total may leave out a call that was cut short, or all that a killed process knew. */
function atLeast(counted: UsageTotals, given: UsageTotals): UsageTotals {
  const result = { ...counted };
  // An estimate cannot tell cached tokens from others, so each side is compared as a whole.
  for (const side of [PROMPT, REPLY]) {
    const more = side.reduce((sum, key) => sum + given[key] - counted[key], 0);
    if (more > 0) for (const key of side) result[key] = given[key];
  }
  // What it left out cost as much for each token as the rest.
  const scale = tokenCount(given) > 0 ? tokenCount(result) / tokenCount(given) : 1;
  return { ...result, cost: Math.max(counted.cost, toFigure(given.cost * scale)) };
}

function recordDifference(draft: Draft, step: string, { model, totals, ...rest }: Spend): void {
  // For readers that add up only what agents reported, and know nothing of estimates.
  const shown = (key: keyof UsageTotals): number => Math.max(0, totals[key]);
  const cache = { read: shown("cache_read"), write: shown("cache_write") };
  const tokens = { input: shown("input"), output: shown("output"), reasoning: shown("reasoning") };
  draft.emit("session.usage.recorded", {
    ...{ tokens: { ...tokens, cache }, cost: shown("cost"), ...present({ model }) },
    correction: { step, totals, ...rest },
  });
}

function countUnheard(draft: Draft, step: string, by: Pick<Spend, "model" | "agent">): void {
  const totals = totalsOf(estimateUnheardCall(draft));
  recordDifference(draft, step, { ...by, at: draft.now, totals, estimatedCalls: 1 });
}

/** For a lease that ends while its agent waits for a model's first output. */
export function countAwaitedStep(draft: Draft): void {
  const { lease } = draft;
  if (!lease?.awaitedStep) return;
  const { id, model } = lease.awaitedStep;
  countUnheard(draft, id, { model, agent: currentTurn(draft).agent });
  draft.lease = { ...lease, awaitedStep: undefined };
}

export function countTotal(draft: Draft, log: Log, total: Total): CoreResult<"turn.usage"> {
  const { steps, tokens, cost } = total;
  const [first = ""] = steps;
  const events = [...countsOf(log, draft.seq, steps)];
  const spends = events.flatMap((event) => spendOf(event) ?? []);
  const [counted, given] = [sumOf(spends), totalsOf(present({ tokens, cost }))];
  const model = total.model ?? spends[0]?.model;
  const entry = { at: draft.now, model, agent: spends[0]?.agent, estimatedCalls: 0 };
  const isAllEstimated =
    events.length === steps.length &&
    events.every((it) => it.type === "session.step.ended" && it.payload.estimate);

  if (events.length === 0 && !tokens && cost == null) {
    countUnheard(draft, first, entry);
  } else if (isAllEstimated) {
    // Each estimate is taken back from the model and the day that it was counted for.
    const placeOf = (it: Spend) => JSON.stringify([it.model, it.agent, Math.floor(it.at / DAY_MS)]);
    for (const same of Map.groupBy(spends, placeOf).values()) {
      const taken = { totals: negated(sumOf(same)), estimatedCalls: -same.length };
      recordDifference(draft, first, { ...entry, ...same[0], ...taken });
    }
    const { calls } = counted;
    const hasTokens = tokenCount(given) > 0;
    const used = hasTokens ? given : counted;
    const priced = (counted.cost * tokenCount(used)) / (tokenCount(counted) || 1);
    const totals = { ...used, cost: cost ?? toFigure(priced), calls };
    recordDifference(draft, first, { ...entry, totals, estimatedCalls: hasTokens ? 0 : calls });
  } else {
    const raised = { ...atLeast(counted, given), calls: counted.calls || 1 };
    const totals = addUsage(raised, negated(counted));
    // Sums of prices differ in their last digits.
    if (tokenCount(totals) > 0 || totals.cost > 1e-12)
      recordDifference(draft, first, { ...entry, totals });
  }
  return { seq: draft.seq };
}
