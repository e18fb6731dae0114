import { overLimit } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { utf8Length } from "../../protocol/text.ts";

/** Of JSON text. */
export interface Size {
  bytes: number;
  characters: number;
}

export function sizeOf(pieces: Iterable<string>, before: Size = { bytes: 0, characters: 0 }): Size {
  let { bytes, characters } = before;
  for (const piece of pieces) {
    bytes += utf8Length(piece);
    characters += piece.length;
  }
  return { bytes, characters };
}

/** For what grows over several requests. No isolate could read a longer one back. */
export function checkUnicodeLength({ bytes, characters }: Size, what: string, slack = 0): void {
  if (bytes > characters && characters > LIMITS.unicodeLength + slack)
    throw overLimit("unicodeLength", LIMITS.unicodeLength, what);
}
