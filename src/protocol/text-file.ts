import { TurnlogError } from "./errors.ts";

/** A file's text, without its byte-order mark. Any other encoding would be garbled, so it is refused. */
export function decodeFile(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new TurnlogError("badParams", "this is not UTF-8 text: save it as UTF-8");
  }
}
