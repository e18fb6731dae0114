import { type Agent, type AgentOutputType, Handoff } from "@openai/agents-core";
import type { AgentTurn } from "../../client/index.ts";

export type AnyAgent<C> = Agent<C, AgentOutputType>;

/** Holds the names of all that a turn was handed to, in order, since one name may be two agents'. */
const MARK = "openai-agents.handoff";

export const targetsOf = <C>({ handoffs }: AnyAgent<C>): AnyAgent<C>[] =>
  handoffs.map((it) => (it instanceof Handoff ? it.agent : it));

/** Which agent has a turn. Each handoff is logged, so that any worker goes on with the same one. */
export class Handoffs<C> {
  readonly first: AnyAgent<C>;
  readonly #turn: AgentTurn;
  readonly #path: AnyAgent<C>[] = [];

  constructor(turn: AgentTurn, first: AnyAgent<C>) {
    this.#turn = turn;
    this.first = first;
  }

  get current(): AnyAgent<C> {
    return this.#path.at(-1) ?? this.first;
  }

  add(agent: AnyAgent<C>): void {
    this.#path.push(agent);
    const payload = { turn: this.#turn.turnId, path: this.#path.map(({ name }) => name) };
    this.#turn.emit({ type: MARK, hidden: true, payload });
  }

  /** Follows the handoffs of the turn's earlier leases, as far as this deployment still has them. */
  async recall(): Promise<void> {
    const { client, resumed, sessionId: session_id, signal, turnId } = this.#turn;
    if (!resumed) return;
    const params = { session_id, types: [MARK], order: "desc" as const, limit: 1 };
    const { events } = await client.call("event.list", params, { signal });
    const { turn, path } = events[0]?.payload ?? {};
    if (turn !== turnId || !Array.isArray(path)) return;
    for (const name of path) {
      const next = targetsOf(this.current).find((it) => it.name === name);
      if (!next) return;
      this.#path.push(next);
    }
  }
}
