import pLimit from "p-limit";
import { NEVER } from "../../platform/alarm.ts";
import type { Task } from "../../platform/task.ts";
import type { Overrun } from "../../protocol/budgets.ts";
import { limitSentence } from "../../protocol/budgets.ts";
import type { StructuredError } from "../../protocol/messages.ts";
import type { Reading } from "../../tenant/meter.ts";
import { lastSettings } from "../../tenant/settings.ts";
import { tenantSettings, tenantStub } from "../../tenant/stub.ts";
import { SPENDING_TYPES, spendOf, tokenCount } from "../../transcript/usage.ts";
import { announcedThrough, firstUnannounced, sourceOf } from "../announcing/progress.ts";
import type { Feature } from "../feature.ts";
import type { LiveSession } from "../live-session.ts";
import { knownAfter } from "../reads/timeline.ts";
import { TENANT_TOKEN_PRICE } from "../store/journal.ts";
import { cutOff } from "../turn/endings.ts";

const METERED_TYPES: ReadonlySet<string> = new Set([...SPENDING_TYPES, "turn.started"]);
const BATCH = 1000;

function overBudgetError({ resets_at }: Overrun): StructuredError {
  return { type: "overBudget", message: limitSentence(resets_at), resets_at };
}

/**
 * Reports a session's turns and model calls to its tenant's meter, before the write that holds them is
 * answered. Over budget, it lets the step in progress and its tools finish, and ends the turn at the next.
 */
class Metering implements Task {
  readonly #session: LiveSession;
  readonly #inOrder = pLimit(1);
  /** The meter has been told of all up to here. It ignores a repeat, so this need not be stored. */
  #through: number;
  /** The meter's last answer. After waking there is none, so it is asked again when the next step begins. */
  #mayBeOver: boolean;

  constructor(session: LiveSession) {
    this.#session = session;
    this.#through = announcedThrough(session.journal) ?? 0;
    this.#mayBeOver = session.state.turn.current !== null && !this.#hasBegunStep();
  }

  /** Whether a step has started since the last call was counted, or the turn was resumed. */
  #hasBegunStep(): boolean {
    const { state, journal } = this.#session;
    const step = state.turn.current?.step;
    if (!step || step.ended) return false;
    return (
      (journal.messages.positionOf(step.message_id) ?? 0) > (journal.current.counters.notable ?? 0)
    );
  }

  get #hasNews(): boolean {
    const isBehind = (this.#session.journal.current.counters.notable ?? 0) > this.#through;
    return isBehind || (this.#mayBeOver && this.#hasBegunStep());
  }

  /** An isolate that has not heard of the tenant, as when a schedule wakes a session, must ask first. */
  dueAt(): number {
    const { stage, tenant } = this.#session;
    const isFree = lastSettings(tenant)?.meteredSince === null;
    return stage === "open" && !isFree && this.#hasNews ? 0 : NEVER;
  }

  run(): Promise<void> {
    return this.#inOrder(async () => {
      do await this.#report();
      while (this.dueAt() === 0);
    });
  }

  async #report(): Promise<void> {
    const session = this.#session;
    const { env, tenant, journal } = session;
    const { meteredSince } = lastSettings(tenant) ?? (await tenantSettings(env, tenant));
    session.requireStored();
    if (meteredSince === null || !this.#hasNews) return;
    const { counters, lifecycle } = journal.current;
    const readings = this.#readings(meteredSince).take(BATCH).toArray();
    const { overrun, refused, tokenPrice } = await tenantStub(env, tenant).report(
      sourceOf(journal),
      lifecycle.ledgerOrigin,
      readings,
    );
    this.#through = readings[BATCH - 1]?.seq ?? counters.seq;
    this.#mayBeOver = overrun !== undefined;
    if (session.stage !== "open") return;
    // Stored, since a session may sleep while its first call waits for an agent or a model.
    if (tokenPrice > 0 && tokenCount(session.state.session.usage) === 0)
      journal.values.put(TENANT_TOKEN_PRICE, tokenPrice);
    const isRefused = refused && refused.turnId === session.state.turn.current?.turn_id;
    const cause = isRefused ? refused.overrun : this.#hasBegunStep() ? overrun : undefined;
    if (cause) session.commit((draft) => cutOff(draft, overBudgetError(cause)));
  }

  /** A subagent's turn is part of its parent's, and counts as none. */
  *#readings(since: number): Generator<Reading> {
    const { journal, state } = this.#session;
    const turns = journal.current.lifecycle.depth === undefined ? 1 : 0;
    for (const event of knownAfter(
      journal.log,
      firstUnannounced(journal, this.#through),
      METERED_TYPES,
    )) {
      const { seq, timestamp } = event;
      if (timestamp < since) continue;
      if (event.type === "turn.started") {
        const isRunning = event.payload.turnId === state.turn.current?.turn_id;
        yield {
          seq,
          at: timestamp,
          cost: 0,
          tokens: 0,
          turns,
          ...(isRunning && { turnId: event.payload.turnId }),
        };
      }
      const spend = spendOf(event);
      if (spend)
        yield {
          seq,
          at: spend.at,
          cost: spend.totals.cost,
          tokens: tokenCount(spend.totals),
          turns: 0,
        };
    }
  }
}

const meterings = new WeakMap<LiveSession, Metering>();

export function meteringOf(session: LiveSession): Task {
  const metering = meterings.get(session) ?? new Metering(session);
  meterings.set(session, metering);
  return metering;
}

export const budgets = {
  onOpen(session) {
    session.tasks.add("metering", meteringOf(session), { isUrgent: true });
  },
} satisfies Feature;
