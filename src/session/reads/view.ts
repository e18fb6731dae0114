import { rewritten } from "../../platform/long-json.ts";
import { eventForCustomer, mayDifferForCustomer } from "../../transcript/customer/events.ts";
import { messageForCustomer } from "../../transcript/customer/messages.ts";
import { withCustomerMetadata } from "../../transcript/customer/metadata.ts";
import { stateForCustomer } from "../../transcript/customer/state.ts";
import type { Head, Placed } from "../draft.ts";
import type { Checkpoint } from "../store/checkpoint.ts";
import type { Journal } from "../store/journal.ts";
import type { Line, Log, Run } from "../store/log.ts";
import { joinLines, linesOf } from "../store/log.ts";
import type { Messages, StoredMessage } from "../store/messages.ts";
import { parsed } from "../store/messages.ts";
import type { Values } from "../store/values.ts";

/** A session as one credential may read it. Every read goes through one: see `LiveSession.view`. */
export interface SessionView extends Pick<Journal, "current" | "head" | "conversationTokens"> {
  log: Pick<Log, "after" | "before" | "at" | "seqsOf">;
  messages: Pick<Messages, "scan" | "find" | "positionOf" | "changedAfter" | "contextStart">;
  values: Pick<Values, "get">;
}

/** Other messages are shown as they are stored, and need no parsing. */
const MAY_DIFFER = /"(hidden|error|native|system|skills?|synthetic|compaction|ratings)"/;

function shownRow(row: StoredMessage): StoredMessage[] {
  if (!MAY_DIFFER.test(row.body)) return [row];
  const message = messageForCustomer(parsed(row));
  return message ? [{ ...row, body: rewritten(row.body, message) }] : [];
}

function shownLine(line: Line): Line {
  if (!mayDifferForCustomer(line.type, line.json)) return line;
  const event = eventForCustomer(JSON.parse(line.json));
  return { seq: line.seq, type: event.type, json: rewritten(line.json, event) };
}

export function runForCustomer(run: Run): Run {
  return { ...run, body: joinLines(linesOf(run).map(shownLine)) };
}

function customerMessages({ messages }: Journal): SessionView["messages"] {
  const find = (id: string): Placed | undefined => {
    const placed = messages.find(id);
    const message = placed && messageForCustomer(placed.message);
    return message && { position: placed.position, message };
  };
  return {
    find,
    positionOf: (id) => find(id)?.position,
    *scan(range) {
      yield* messages.scan(range).flatMap(shownRow);
    },
    *changedAfter(seq) {
      yield* messages.changedAfter(seq).flatMap(shownRow);
    },
    contextStart() {
      const { summary, after } = messages.contextStart();
      return { summary: summary && shownRow(summary)[0], pinned: [], after };
    },
  };
}

/** An imported session's export starts from the `info` that it came with. */
function lifecycleForCustomer(lifecycle: Checkpoint["lifecycle"]): Checkpoint["lifecycle"] {
  const { origin } = lifecycle;
  if (origin.kind !== "import") return lifecycle;
  return { ...lifecycle, origin: { ...origin, info: withCustomerMetadata(origin.info) } };
}

/** The customer's view: no system message, hidden prompt, request for staff, or error's own words. */
export class CustomerView implements SessionView {
  readonly log: SessionView["log"];
  readonly messages: SessionView["messages"];
  readonly values: SessionView["values"];
  readonly #journal: Journal;
  readonly #shown = new WeakMap<Checkpoint, Checkpoint>();

  constructor(journal: Journal) {
    const { log } = journal;
    this.#journal = journal;
    this.messages = customerMessages(journal);
    this.values = journal.values;
    this.log = {
      *after(seq) {
        yield* log.after(seq).map(runForCustomer);
      },
      *before(seq) {
        yield* log.before(seq).map(shownLine);
      },
      *at(seqs) {
        yield* log.at(seqs).map(shownLine);
      },
      seqsOf: (ids) => log.seqsOf(ids),
    };
  }

  get current(): Checkpoint {
    const whole = this.#journal.current;
    const shown = this.#shown.get(whole) ?? {
      ...whole,
      state: stateForCustomer(whole.state),
      lifecycle: lifecycleForCustomer(whole.lifecycle),
      secrets: {},
    };
    this.#shown.set(whole, shown);
    return shown;
  }

  get head(): Head {
    return { ...this.#journal.head, state: this.current.state, secrets: {} };
  }

  get conversationTokens(): number {
    return this.#journal.conversationTokens;
  }
}
