import { overLimit } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Draft } from "../draft.ts";
import { type Size, sizeOf } from "./message-size.ts";
import type { Values } from "./values.ts";

// How a value that is larger than a request comes in: as a line of JSON that several calls each bring
// a slice of. The slices of an unfinished line are stored with their commits.

const HELD = "line";
const sliceName = (index: number): string => `line:${index}`;

interface Held extends Size {
  slices: number;
}

const NOTHING: Held = { slices: 0, characters: 0, bytes: 0 };

/** How much of an unfinished line has come. */
export function heldLength(values: Values): number {
  return values.get<Held>(HELD)?.characters ?? 0;
}

/** Of the unfinished line, once this text is added to it. */
export function sizeWith(values: Values, text: string): Size {
  return sizeOf([text], values.get<Held>(HELD));
}

/** Gives the lines that this text ends, and has the draft keep what follows them. Once for each draft. */
export function takeLines(values: Values, draft: Draft, text: string): string[] {
  let held = values.get<Held>(HELD) ?? NOTHING;
  const lines = text.split("\n");
  if (held.characters + (lines[0]?.length ?? 0) > LIMITS.lineLength) {
    throw overLimit("lineLength", LIMITS.lineLength, "one message or event");
  }
  const rest = lines.pop() ?? "";
  if (lines.length > 0 && held.slices > 0) {
    const names = Array.from({ length: held.slices }, (_, index) => sliceName(index));
    lines[0] = [...names.map((name) => values.get<string>(name)), lines[0]].join("");
    for (const name of [...names, HELD]) draft.values.set(name, undefined);
    held = NOTHING;
  }
  if (rest !== "") {
    draft.values.set(sliceName(held.slices), rest);
    draft.values.set(HELD, { slices: held.slices + 1, ...sizeOf([rest], held) });
  }
  return lines;
}
