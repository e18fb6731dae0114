import { Buffer, isAscii } from "node:buffer";
import type { Context } from "hono";
import type { Release } from "../platform/memory.ts";
import { LARGE_BYTES, likelyWeight, noRoom, workerMemory } from "../platform/memory.ts";
import { credentialId } from "../platform/rate.ts";
import type { Principal } from "../protocol/access.ts";
import { overLimit } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { AppEnv } from "./context.ts";

function checkSize(bytes: number): void {
  if (bytes > LIMITS.requestBytes)
    throw overLimit("requestBytes", LIMITS.requestBytes, "the request");
}

/** The room that a body holds until it is answered. Two of the largest never fit together, and one leaves room beside it. */
const roomFor = (bytes: number): number => Math.min(likelyWeight(bytes), LIMITS.requestBytes);

/** A body that may be large. It stays bytes until all of it has come, and there is room for its text. */
class Upload {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #caller: string;
  #release: Release | undefined;
  #isEnded = false;

  constructor(body: ReadableStream<Uint8Array>, caller: string) {
    this.#reader = body.getReader();
    this.#caller = caller;
  }

  async text(stated: number | undefined): Promise<string> {
    if (stated !== undefined) await this.#reserve(stated);
    const bytes = await this.#read();
    if (this.#release) {
      const isNarrow = isAscii(bytes) && !bytes.includes("\\u");
      const weight = Math.max(LARGE_BYTES, isNarrow ? bytes.length : likelyWeight(bytes.length));
      const begin = (): void => {
        this.release();
        this.#release = workerMemory.hold(weight);
      };
      await workerMemory.whenRoom(weight, begin, { replacing: this.#release });
    }
    return new TextDecoder().decode(bytes);
  }

  release(): void {
    this.#release?.();
  }

  /** One of no stated length needs room only once it proves large, and then all that it may take. */
  async #read(): Promise<Buffer> {
    const chunks: Uint8Array[] = [];
    for (let length = 0; ; ) {
      const { done, value } = await this.#reader.read().catch((error: unknown) => {
        throw this.#isEnded ? noRoom() : error;
      });
      if (this.#isEnded) throw noRoom();
      if (done) return Buffer.concat(chunks);
      length += value.byteLength;
      checkSize(length);
      if (length >= LARGE_BYTES && !this.#release) await this.#reserve(LIMITS.requestBytes);
      chunks.push(value);
    }
  }

  #reserve(bytes: number): Promise<void> {
    const tooSlow = Promise.withResolvers<void>();
    tooSlow.promise
      .then(() => {
        this.#isEnded = true;
        return this.#reader.cancel();
      })
      .catch(() => undefined);
    const begin = (): void => {
      this.#release = workerMemory.hold(roomFor(bytes), tooSlow.resolve);
    };
    return workerMemory.whenRoom(roomFor(bytes), begin, { caller: this.#caller });
  }
}

/**
 * Reads a request's text once there is room for it. The text is gone by the time of `use`. An async
 * function keeps all its variables while it waits, so `use` should not wait with a large value in one.
 */
export function withBody<P, T>(
  c: Context<AppEnv>,
  sender: Principal,
  parse: (text: string) => P,
  use: (parsed: P) => Promise<T>,
): Promise<T> {
  const { raw } = c.req;
  const header = c.req.header("transfer-encoding") ? undefined : c.req.header("content-length");
  const stated = header === undefined ? undefined : Number(header);
  checkSize(stated ?? 0);
  const isSmall = stated !== undefined && roomFor(stated) < LARGE_BYTES;
  if (isSmall || !raw.body) return raw.text().then(parse).then(use);
  const upload = new Upload(raw.body, credentialId(sender));
  return upload
    .text(stated)
    .then(parse)
    .then(use)
    .finally(() => upload.release());
}
