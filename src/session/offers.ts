import { NEVER } from "../platform/alarm.ts";
import { type Env, inboxStub } from "../platform/env.ts";
import type { TurnState } from "../protocol/state.ts";
import type { Duty } from "./chore.ts";
import type { Journal } from "./store/journal.ts";
import { isClaimable } from "./turn/current.ts";

/** Names the offer that a turn state amounts to, if it is one. */
export function offerKey(turn: TurnState): string | undefined {
  return turn.current && isClaimable(turn)
    ? `${turn.current.turn_id}.${turn.current.grants}`
    : undefined;
}

/** Tells the agent's inbox when this session has a turn to claim. */
export class Offers implements Duty {
  readonly #journal: Journal;
  readonly #env: Env;
  /** Forgotten on waking; the inbox ignores an offer that it already has. */
  #sent: string | undefined;

  constructor(journal: Journal, env: Env) {
    this.#journal = journal;
    this.#env = env;
  }

  get #unsent(): string | undefined {
    const key = offerKey(this.#journal.now.state.turn);
    return key === this.#sent ? undefined : key;
  }

  get #inbox(): ReturnType<typeof inboxStub> {
    const { facts, state } = this.#journal.now;
    return inboxStub(this.#env, facts.tenant, state.session.agent);
  }

  dueAt(): number {
    return this.#unsent === undefined ? NEVER : 0;
  }

  async run(): Promise<void> {
    for (let key = this.#unsent; key !== undefined; key = this.#unsent) {
      const { facts, state } = this.#journal.now;
      const { session_id: sessionId, profile, agent } = state.session;
      const turnId = state.turn.current?.turn_id ?? "";
      await this.#inbox.offer({ key, tenant: facts.tenant, agent, sessionId, profile, turnId });
      this.#sent = key;
    }
  }

  /** A withdrawal may be lost: the next claim or delivery then finds the hint stale, and drops it. */
  withdrawAfter(before: TurnState): void {
    const key = offerKey(before);
    if (key === undefined || key === offerKey(this.#journal.now.state.turn)) return;
    this.#inbox.withdraw(key).catch(() => undefined);
  }
}
