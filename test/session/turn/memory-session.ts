import { newInfo } from "../../../src/session/creation/new-session.ts";
import { Draft } from "../../../src/session/draft.ts";
import { passDeadlines } from "../../../src/session/turn/deadlines.ts";
import { IDLE_TURN } from "../../../src/transcript/fold-turn.ts";

/** The turn's state machine over plain memory, with a clock that the test moves. */
export class MemorySession {
  now = 1_000_000;
  log = [];
  readonly blank = { session: newInfo("s", { kind: "root", tenant: "t" }), turn: IDLE_TURN };
  head = { state: this.blank, seq: 0, epoch: "epoch", lease: null, secrets: {} };
  #placed = new Map();
  #receipts = new Map();

  get turn() {
    return this.head.state.turn;
  }

  get messages() {
    return [...this.#placed.values()].map(({ message }) => message);
  }

  pass(ms: number) {
    this.now += ms;
    this.run(passDeadlines);
  }

  /** Commits what the command did, unless it throws. */
  run(command, params?) {
    const history = {
      find: (id) => this.#placed.get(id),
      positionOf: (id) => this.#placed.get(id)?.position,
      between: (from, end) =>
        this.#placed.values().filter(({ position }) => position >= from && position < end),
      event: (seq) => this.log[seq - 1],
      latest: (type) => this.log.filter((event) => event.type === type).toReversed(),
      tenantTokenPrice: () => 0,
      tokensBefore: () => 0,
      receipt: (key) => this.#receipts.get(key),
    };
    const draft = new Draft(this.head, history, this.now);
    const result = command(draft, params);
    for (const [id, { position }] of this.#placed)
      if (position >= draft.removedFrom) this.#placed.delete(id);
    for (const [id, change] of draft.changes) this.#placed.set(id, change);
    for (const [key, receipt] of draft.receipts) this.#receipts.set(key, receipt);
    this.log.push(...draft.events);
    const { state, seq, lease, secrets } = draft;
    this.head = { ...this.head, state, seq, lease, secrets };
    return result;
  }
}
