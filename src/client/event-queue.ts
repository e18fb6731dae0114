import { overLimit } from "../protocol/errors.ts";
import { JOINABLE_TYPES } from "../protocol/event-kinds.ts";
import type { TurnEvent } from "../protocol/events.ts";
import { LIMITS } from "../protocol/limits.ts";
import { nameBlob, refuseBlob, storedJson } from "./stored-json.ts";

/** Characters in a batch. At three bytes each, it stays far below the limit of a request. */
const BATCH_LENGTH = 1_000_000;
/** Deltas are joined up to here, so that even a fully escaped one fits in a batch. */
const JOINED_LENGTH = 150_000;
/** Room for the rest of the request. */
const ENVELOPE_BYTES = 4096;
/** Adapters keep a tool's raw output in these, beside what its model was given. */
const TOOL_OUTPUT = /^session\.tool\.(progress|success|failed)$/;

/** An event as JSON text, or the id of a signal to acknowledge. */
type Entry = { json: string } | { ack: string };

export interface Batch {
  events: string[];
  ack: string[];
}

/** A delta's JSON up to its text. Deltas with the same head belong to the same part. */
export function deltaHead(type: string, rest: object = {}): string {
  return JSON.stringify({ type, payload: { ...rest, delta: "" } }).slice(0, -'""}}'.length);
}

/**
 * What a turn has written and the service has not confirmed, in order. Events become text as they
 * enter, so a caller that changes an object afterwards changes nothing here.
 */
export class EventQueue {
  /** Characters held. */
  length = 0;
  #entries: Entry[] = [];
  /** The newest delta, while more may still be joined to it. */
  #head = "";
  #text = "";

  /** How many entries there are. Nothing is joined to an entry once it has been counted. */
  count(): number {
    this.#seal();
    return this.#entries.length;
  }

  add(event: TurnEvent): void {
    if (JOINABLE_TYPES.has(event.type) && event.metadata === undefined) {
      const { delta, ...rest } = event.payload;
      if (typeof delta === "string") {
        this.addDelta(deltaHead(event.type, rest), delta);
        return;
      }
    }
    this.#seal();
    this.#push(storedJson(event, TOOL_OUTPUT.test(event.type) ? nameBlob : refuseBlob));
  }

  addDelta(head: string, text: string): void {
    if (head !== this.#head || this.#text.length + text.length > JOINED_LENGTH) this.#seal();
    this.#head = head;
    this.#text += text;
    this.length += text.length;
    // One that is too large is refused now, to the caller who wrote it.
    if (text.length > JOINED_LENGTH) this.#seal();
  }

  addAck(id: string): void {
    this.#seal();
    this.#entries.push({ ack: id });
  }

  /** The oldest entries after the first `skipped`. The service applies acks after a call's events, so none may follow one. */
  peek(skipped: number, maxEntries: number): Batch {
    this.#seal();
    const batch: Batch = { events: [], ack: [] };
    let length = 0;
    for (const entry of this.#entries.slice(skipped, skipped + maxEntries)) {
      const isFirst = length === 0;
      length += "ack" in entry ? entry.ack.length : entry.json.length;
      if (!isFirst && length > BATCH_LENGTH) break;
      if ("ack" in entry) batch.ack.push(entry.ack);
      else if (batch.ack.length > 0) break;
      else batch.events.push(entry.json);
    }
    return batch;
  }

  remove({ events, ack }: Batch): void {
    this.#entries.splice(0, events.length + ack.length);
    for (const json of events) this.length -= json.length;
  }

  #seal(): void {
    const [head, text] = [this.#head, this.#text];
    if (head === "") return;
    this.#head = "";
    this.#text = "";
    this.length -= text.length;
    this.#push(`${head}${JSON.stringify(text)}}}`);
  }

  #push(json: string): void {
    const max = LIMITS.requestBytes - ENVELOPE_BYTES;
    if (json.length * 3 > max && new TextEncoder().encode(json).length > max) {
      throw overLimit("requestBytes", LIMITS.requestBytes, "the size of an event");
    }
    this.#entries.push({ json });
    this.length += json.length;
  }
}
