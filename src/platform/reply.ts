import { overLimit } from "../protocol/errors.ts";
import { toTurnlogError } from "../protocol/failure.ts";
import { PAGE_LENGTH } from "../protocol/limits.ts";
import { splitText } from "../protocol/text.ts";
import { LARGE_BYTES, noRoom, objectMemory, type Release, weightOf } from "./memory.ts";

/** A long text is encoded and written in slices, so that it is never in memory twice. */
const WRITE_LENGTH = 256 * 1024;

const GROUP_LENGTH = LARGE_BYTES / 4;

/** A result as JSON text: whole, or streamed when it is large. */
export type Body = string | ReadableStream<Uint8Array>;

/** JSON text that goes out as it is stored, without being parsed. It is read once, lazily. */
export class RawJson {
  readonly pieces: Iterable<string>;

  constructor(pieces: Iterable<string>) {
    this.pieces = pieces;
  }
}

/** A whole result that is already encoded. */
export class Encoded {
  readonly body: Body;

  constructor(body: Body) {
    this.body = body;
  }
}

/** What a handler returns for the result type `R`. */
export type Reply<R> = Encoded | (R extends unknown ? { [K in keyof R]: R[K] | RawJson } : never);

/** An array of items, each the JSON text of one or more elements. */
export function rawArray(items: Iterable<string>): RawJson {
  return new RawJson(
    (function* () {
      let separator = "";
      yield "[";
      for (const item of items) {
        yield separator;
        yield item;
        separator = ",";
      }
      yield "]";
    })(),
  );
}

function piecesOf(result: object, end = "}"): Generator<string> {
  const entries = Object.entries(result);
  const isRaw = ([, value]: [string, unknown]): boolean => value instanceof RawJson;
  const plain = JSON.stringify(Object.fromEntries(entries.filter((entry) => !isRaw(entry))));
  return joined([plain.slice(0, -1)], entries.filter(isRaw), end);
}

/** It empties `start`, so that a long prompt is gone before a long context is read. */
function* joined(start: string[], raw: [string, RawJson][], end: string): Generator<string> {
  let separator = start[0] === "{" ? "" : ",";
  yield start.pop() ?? "";
  for (const [key, value] of raw) {
    yield `${separator}${JSON.stringify(key)}:`;
    yield* value.pieces;
    separator = ",";
  }
  yield end;
}

/** For results that a page budget already bounds. */
export function encodeWhole(result: object): string {
  return [...piecesOf(result)].join("");
}

/** This kind of stream waits for the reader, and for the object's writes to be durable. It breaks when `ended` settles. */
export function streamOf(
  pieces: Iterable<string> | AsyncIterable<string | Uint8Array>,
  ended?: Promise<void>,
): ReadableStream<Uint8Array> {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  const encoder = new TextEncoder();
  let giveUp = (): void => undefined;
  /** False once the reader has gone. A write that is under way outlasts an abort. */
  const write = (bytes: Uint8Array): Promise<boolean> =>
    new Promise((resolve) => {
      giveUp = () => resolve(false);
      writer.write(bytes).then(() => resolve(true), giveUp);
    });
  const pump = async (): Promise<void> => {
    try {
      for await (const piece of pieces) {
        for (const slice of typeof piece === "string" ? splitText(piece, WRITE_LENGTH) : [piece]) {
          const bytes = typeof slice === "string" ? encoder.encode(slice) : slice;
          if (!(await write(bytes))) return;
        }
      }
    } catch (error) {
      // The reader sees a broken body, never a short one that looks whole.
      return writer.abort(new Error(toTurnlogError(error, { chore: "stream" }).message));
    }
    await writer.close();
  };
  pump().catch(() => undefined);
  ended
    ?.then(() => {
      giveUp();
      return writer.abort(new Error(noRoom().message));
    })
    .catch(() => undefined);
  return readable;
}

/** Joins small pieces up to `length`. A longer one is passed on alone, since joining would copy it. */
function* gathered(pieces: Iterable<string>, length: number): Generator<string[], undefined> {
  let text = "";
  for (const piece of pieces) {
    const isLong = piece.length >= length;
    if (!isLong) text += piece;
    if (!isLong && text.length < length) continue;
    yield isLong ? [text, piece] : [text];
    text = "";
  }
  if (text) yield [text];
}

/**
 * Makes each piece only while there is room. It holds room for its largest until it ends, since the
 * generators that made that one may keep it.
 */
async function* paced(
  pieces: Iterable<string>,
  first: string[],
  end: () => void,
): AsyncGenerator<string> {
  const groups = gathered(pieces, GROUP_LENGTH);
  let room = LARGE_BYTES;
  let release: Release | undefined;
  try {
    let texts = first.length > 0 ? first.splice(0) : groups.next().value;
    for (; texts; texts = groups.next().value) {
      const weight = texts.reduce((sum, text) => sum + weightOf(text), 0);
      if (weight > room) {
        release?.();
        [room, release] = [weight, objectMemory.hold(weight, end)];
      }
      yield* texts;
      // A large piece has room for the next, and a short one is the last.
      if (weight >= LARGE_BYTES || weight < GROUP_LENGTH) continue;
      await objectMemory.whenRoom(room, () => undefined, { replacing: release, isRead: true });
    }
  } finally {
    release?.();
  }
}

/** For what a session reads from its storage. */
export function storedStream(
  pieces: Iterable<string>,
  first: string[] = [],
): ReadableStream<Uint8Array> {
  const ended = Promise.withResolvers<void>();
  return streamOf(paced(pieces, first, ended.resolve), ended.promise);
}

/** A call between objects carries 32 MiB, at two bytes a character; a stream has no limit. */
export function bodyOf(json: string, wholeLength: number = PAGE_LENGTH): Body {
  return json.length < wholeLength ? json : storedStream([json]);
}

export function encode(result: object): Body {
  if (result instanceof Encoded) return result.body;
  if (!Object.values(result).some((value) => value instanceof RawJson))
    return bodyOf(JSON.stringify(result));
  const pieces = piecesOf(result);
  let first = "";
  for (let next = pieces.next(); !next.done; next = pieces.next()) {
    if (first.length + next.value.length >= PAGE_LENGTH)
      return storedStream(pieces, [first, next.value]);
    first += next.value;
  }
  return first;
}

/** Streams a result with one more field at its end, whose JSON is made only after all the rest. */
export function encodeWith(result: object, key: string, json: () => AsyncIterable<string>): Body {
  const pieces = piecesOf({ ...result, [key]: new RawJson([]) }, "");
  const ended = Promise.withResolvers<void>();
  async function* all(): AsyncGenerator<string> {
    yield* paced(pieces, [], ended.resolve);
    yield* json();
    yield "}";
  }
  return streamOf(all(), ended.promise);
}

/** Just under what a socket frame may hold; a larger one would vanish silently. */
export const FRAME_BYTES = 30 * 1024 * 1024;

/** For transports that cannot stream. */
export async function textOf(body: Body, room: number = FRAME_BYTES): Promise<string> {
  const check = (size: number): void => {
    if (size > room)
      throw overLimit(
        "frameBytes",
        FRAME_BYTES,
        "this reply, which POST /rpc/<method> can stream,",
      );
  };
  if (typeof body === "string") {
    check(body.length);
    return body;
  }
  const decoder = new TextDecoder();
  let [text, bytes] = ["", 0];
  for await (const chunk of body) {
    bytes += chunk.byteLength;
    check(bytes);
    text += decoder.decode(chunk, { stream: true });
  }
  return text;
}
