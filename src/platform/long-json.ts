import { isObject } from "../protocol/json.ts";
import { splitText } from "../protocol/text.ts";

// The largest value takes a quarter of an isolate's memory, and its JSON as much again. So the JSON
// of a long value is made a piece at a time, each as it is used.

/** In characters. */
export const LONG_LENGTH = 1024 * 1024;
const PIECE_LENGTH = 128 * 1024;

/** The characters of a value's strings and keys. It stops counting at `max`. */
export function lengthOf(value: unknown, max = Number.POSITIVE_INFINITY): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 1;
  let length = 1;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && length < max; at++)
      length += lengthOf(value[at], max - length);
    return length;
  }
  for (const key in value) {
    length += key.length + lengthOf(Reflect.get(value, key), max - length);
    if (length >= max) break;
  }
  return length;
}

const isLong = (value: unknown): boolean => lengthOf(value, LONG_LENGTH) >= LONG_LENGTH;

/** It must not depend on the key. */
type Replacer = (key: string, value: unknown) => unknown;

/** Joined, they are what `JSON.stringify` gives. */
export function* jsonPieces(given: unknown, replacer?: Replacer): Generator<string> {
  if (!isLong(given)) {
    yield JSON.stringify(given ?? null, replacer);
    return;
  }
  const value = replacer ? replacer("", given) : given;
  if (typeof value === "string") {
    yield '"';
    for (const piece of splitText(value, PIECE_LENGTH)) yield JSON.stringify(piece).slice(1, -1);
    yield '"';
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      yield index === 0 ? "[" : ",";
      yield* jsonPieces(item, replacer);
    }
    yield "]";
  } else if (isObject(value)) {
    let separator = "";
    yield "{";
    for (const [key, item] of Object.entries(value)) {
      if (item === undefined) continue;
      yield separator;
      yield* jsonPieces(key);
      yield ":";
      yield* jsonPieces(item, replacer);
      separator = ",";
    }
    yield "}";
  }
}

/** The JSON of a long value, which is made as it is read. */
export class LongJson {
  readonly #value: unknown;

  constructor(value: unknown) {
    this.#value = value;
  }

  /** Without quotes, commas and escapes. */
  get length(): number {
    return lengthOf(this.#value);
  }

  [Symbol.iterator](): Generator<string> {
    return jsonPieces(this.#value);
  }
}

/** Whether a value's JSON has more than `max` characters. */
export function isLongerThan(value: unknown, max: number): boolean {
  let length = 0;
  return jsonPieces(value).some((piece) => {
    length += piece.length;
    return length > max;
  });
}

export function toJson(value: unknown): string | LongJson {
  return isLong(value) ? new LongJson(value) : JSON.stringify(value);
}

/** The JSON of a value that was parsed from `json`. A long one that is unchanged takes no copy. */
export function rewritten(json: string, value: unknown): string {
  if (json.length < LONG_LENGTH) return JSON.stringify(value);
  let at = 0;
  for (const piece of jsonPieces(value)) {
    if (!json.startsWith(piece, at)) return JSON.stringify(value);
    at += piece.length;
  }
  return json.slice(0, at);
}
