import { digestOf } from "../platform/digest.ts";
import type { Message } from "../protocol/messages.ts";
import { clip, utf8Length } from "../protocol/text.ts";
import { spokenText } from "../transcript/parts.ts";
import { SURELY_FITS } from "./statements.ts";

// A reply's text is in an event, in its message, and in that message's `text`. And a row of these
// tables that passes about 1,000 bytes takes a page of 4 KB more. So a long row's longest string is
// stored apart, once for its session. The views `events` and `messages` put it back, and the
// message's first passage refers to it.

/** Valid JSON that `JSON.stringify` never writes. */
const GAP = String.raw`"\/"`;
/** With its keys and a short `text`, such a row still fits. */
const ROW_BYTES = 600;
const SHORT_TEXT_BYTES = 250;
const STRING = /"(?:[^"\\]|\\.)*"/g;

/** What a row stores of a value, and the hash of what it lacks. */
type Cut = [rest: string | null, hash: string | null];

const isShort = (json: string): boolean =>
  json.length <= ROW_BYTES / 3 || (json.length <= ROW_BYTES && utf8Length(json) <= ROW_BYTES);

/** A stored text with which a message's own starts. */
export interface Start {
  text: string;
  hash: string;
}

/** Cuts the rows of one page. */
export class LongTexts {
  readonly #kept = new Set<string>();
  readonly #store: (row: [seq: number, hash: string, json: string]) => void;

  constructor(store: (row: [seq: number, hash: string, json: string]) => void) {
    this.#store = store;
  }

  /** Where the longest string is not enough, all of the value is stored apart. */
  cut(seq: number, json: string | null): Cut {
    if (json === null || isShort(json)) return [json, null];
    const longest = (json.match(STRING) ?? []).reduce((a, b) => (b.length > a.length ? b : a), "");
    const rest = json.replace(STRING, (string) => (string === longest ? GAP : string));
    return isShort(rest) ? [rest, this.#keep(seq, longest)] : [GAP, this.#keep(seq, json)];
  }

  /** Gives a message's `text`, `data`, `data_hash`, `text_hash` and `text_length`. */
  cutMessage(seq: number, message: Message, json: string | null): [row: unknown[], start?: Start] {
    const [data, hash] = this.cut(seq, json);
    const spoken = spokenText(message);
    const text = clip(spoken, SURELY_FITS).toWellFormed();
    // SQLite counts characters only up to a NUL, and has its own way with half a surrogate pair.
    const isPlain = spoken.isWellFormed() && !spoken.includes("\0");
    if (utf8Length(text) <= SHORT_TEXT_BYTES) {
      const isInData = isPlain && data === json && "text" in message && message.text === text;
      return [
        json && isInData
          ? ["", data, null, null, [...text].length]
          : [text, data, hash, null, null],
      ];
    }
    if (isPlain && hash !== null && hash === digestOf(JSON.stringify(spoken)))
      return [["", data, hash, hash, [...text].length], { text: spoken, hash }];
    const start = { text, hash: this.#keep(seq, JSON.stringify(text)) };
    return [["", data, hash, start.hash, null], start];
  }

  #keep(seq: number, json: string): string {
    const hash = digestOf(json);
    if (!this.#kept.has(hash)) this.#store([seq, hash, json]);
    this.#kept.add(hash);
    return hash;
  }
}
