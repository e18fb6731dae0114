import { overLimit, TurnlogError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

type JsonLimits = Record<"nesting" | "jsonValues", number>;

function checkNesting(value: unknown, depth: number, max: number): void {
  if (typeof value === "object" && value !== null) {
    if (depth > max) throw overLimit("nesting", max, "the depth of the JSON");
    for (const child of Array.isArray(value) ? value : Object.values(value)) {
      checkNesting(child, depth + 1, max);
    }
  } else if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TurnlogError("badParams", "a number is too large for a 64-bit float");
  }
}

/** The index of the quote that closes the string which opens at `start`. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end > 0; end = text.indexOf('"', end + 1)) {
    let slashes = 0;
    while (text[end - 1 - slashes] === "\\") slashes += 1;
    if (slashes % 2 === 0) return end;
  }
  return text.length;
}

/** Counts before parsing, which is what would use the memory. */
export function countValues(text: string): number {
  let values = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = endOfString(text, at);
    else if (char === "," || char === "[" || char === "{") values += 1;
  }
  return values;
}

/** The same JSON, but each string that is longer than `max` is empty. */
export function withoutLongStrings(text: string, max: number): string {
  let [kept, from] = ["", 0];
  for (let start = text.indexOf('"'); start >= 0; ) {
    const end = endOfString(text, start);
    if (end - start > max) [kept, from] = [kept + text.slice(from, start + 1), end];
    start = text.indexOf('"', end + 1);
  }
  return kept + text.slice(from);
}

/** Parses text from a caller. What it accepts survives `JSON.stringify` unchanged. */
export function parseJson(text: string, limits: JsonLimits = LIMITS): unknown {
  const max = limits.jsonValues;
  if (text.length > max && countValues(text) > max)
    throw overLimit("jsonValues", max, "the number of values in the JSON");
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const where = /position \d+/.exec(String(error));
    throw new TurnlogError("badJson", `the input is not valid JSON${where ? ` at ${where}` : ""}`);
  }
  checkNesting(value, 1, limits.nesting);
  return value;
}

/** The same object without its null and undefined entries. */
export function present<T extends object>(value: T): { [K in keyof T]?: NonNullable<T[K]> } {
  return Object.fromEntries(Object.entries(value).filter(([, entry]) => entry != null)) as {
    [K in keyof T]?: NonNullable<T[K]>;
  };
}

/** Undefined if the text is not JSON. */
export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
