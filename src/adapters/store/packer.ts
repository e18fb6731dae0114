import { isObject } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { digestOf, encode } from "./codec.ts";
import type { Upload } from "./media.ts";
import { seal } from "./sealing.ts";

// What does not fit in a write goes ahead in the session's files, which a branch and an export take
// along. Short values can be too many for a file each, so they share one: a bundle. Whoever is shown
// one of them can download its bundle, so each is encrypted with a key that only its reference holds.

/** A longer value gets files of its own. */
const FILED_LENGTH = 2 ** 14;
/** Reading one value downloads about this much. */
const BUNDLE_BYTES = 2 ** 20;

export interface Bundled {
  /** The file's URI. */
  bundle: string;
  from: number;
  to: number;
  key: string;
}

/** As version 0.1.0 sent a value ahead: in events of a session's log. */
export interface InPieces {
  session_id: string;
  digest: string;
  pieces: number;
}

/** A value's JSON, or where that is. */
export type Packed = string | { files: string[] } | Bundled | InPieces;

export function isPacked(value: unknown): value is Packed {
  if (!isObject(value)) return typeof value === "string";
  const { files, bundle, pieces } = value;
  return Array.isArray(files) || typeof bundle === "string" || typeof pieces === "number";
}

/** Packs the values of one write, however often it is tried. Those over its limit are sent ahead. */
export class Packer {
  /** The longest text that the write may hold. */
  limit = Number.POSITIVE_INFINITY;
  readonly #upload: Upload;
  /** By digest. */
  readonly #setAside = new Map<string, Packed>();
  /** The values of the bundle that has yet to be uploaded. */
  readonly #bundle: { reference: Bundled; bytes: Uint8Array<ArrayBuffer> }[] = [];

  constructor(upload: Upload) {
    this.#upload = upload;
  }

  /** What it gives may lack its bundle's URI until `uploadBundle`, so it must not be copied before. */
  async pack(value: unknown, shown: unknown): Promise<Packed> {
    const json = await encode(value, shown);
    if (json.length <= this.limit) return json;
    const digest = await digestOf(json);
    const packed =
      this.#setAside.get(digest) ??
      (await (json.length > FILED_LENGTH ? this.#toFiles(json) : this.#toBundle(json)));
    this.#setAside.set(digest, packed);
    return packed;
  }

  async uploadBundle(): Promise<void> {
    const values = this.#bundle.splice(0);
    if (values.length === 0) return;
    const { uri } = await this.#upload(new Blob(values.map(({ bytes }) => bytes)), {});
    for (const { reference } of values) reference.bundle = uri;
  }

  async #toFiles(json: string): Promise<Packed> {
    const bytes = new TextEncoder().encode(json);
    const files: string[] = [];
    for (let at = 0; at < bytes.length; at += LIMITS.fileBytes)
      files.push((await this.#upload(bytes.subarray(at, at + LIMITS.fileBytes), {})).uri);
    return { files };
  }

  async #toBundle(json: string): Promise<Packed> {
    const { key, bytes } = await seal(json);
    const from = this.#bundle.at(-1)?.reference.to ?? 0;
    const reference = { bundle: "", from, to: from + bytes.length, key };
    this.#bundle.push({ reference, bytes });
    if (reference.to >= BUNDLE_BYTES) await this.uploadBundle();
    return reference;
  }
}
