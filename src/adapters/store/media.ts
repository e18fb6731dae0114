import { fromBase64, toBase64 } from "@exodus/bytes/base64.js";
import { downloadFile, fileIdOf, type Turnlog, type UploadedFile } from "../../client/index.ts";
import { readDataUrl } from "../../protocol/data-url.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { digestOf, mapChildren, type Texts, textsOf } from "./codec.ts";

// Large media leaves a write for the session's files. An item names its base64 by digest either way,
// so the file that takes its place in the transcript carries that digest.

/** A smaller file costs less in its message than a request for it would. */
const UPLOADED_LENGTH = 64 * 1024;
/** These hold a caller's own values, in which nothing is one of the transcript's files. */
const OPAQUE = new Set(["input", "native", "metadata"]);

export type Upload = (bytes: Blob | Uint8Array, file: JsonObject) => Promise<UploadedFile>;

function objectsIn(value: unknown): JsonObject[] {
  if (typeof value !== "object" || value === null) return [];
  const below = Object.entries(value).flatMap(([key, it]) =>
    OPAQUE.has(key) ? [] : objectsIn(it),
  );
  return isObject(value) ? [value, ...below] : below;
}

function base64Of({ mime, data, uri }: JsonObject): string {
  if (typeof mime !== "string") return "";
  if (typeof uri === "string") return readDataUrl(uri)?.base64 ?? "";
  return typeof data === "string" ? data : "";
}

/** Undefined unless the bytes give the same text back. */
function exactBytes(base64: string): Uint8Array | undefined {
  try {
    const bytes = fromBase64(base64);
    return bytes.length <= LIMITS.fileBytes && toBase64(bytes) === base64 ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/** Moves the large media of one write, each file once however often the write is tried. */
export class MediaMover {
  readonly #upload: Upload;
  readonly #uploaded = new Map<string, UploadedFile>();

  constructor(upload: Upload) {
    this.#upload = upload;
  }

  async move<T>(changes: T): Promise<T> {
    const moved = new Map<unknown, JsonObject>();
    for (const file of objectsIn(changes)) {
      const base64 = base64Of(file);
      const bytes = base64.length >= UPLOADED_LENGTH && exactBytes(base64);
      if (!bytes) continue;
      const digest = await digestOf(base64);
      const uploaded = this.#uploaded.get(digest) ?? (await this.#upload(bytes, file));
      this.#uploaded.set(digest, uploaded);
      moved.set(file, { ...file, ...uploaded, mime: file.mime, base64_digest: digest });
    }
    const swapped = (value: unknown): unknown =>
      typeof value === "object" && value !== null
        ? (moved.get(value) ?? mapChildren(value, swapped))
        : value;
    return moved.size > 0 ? (swapped(changes) as T) : changes;
  }
}

/** The long texts of a transcript, and those that were moved out of it. */
export function textsAndMedia(client: Turnlog, sessionId: string, shown: unknown): Texts {
  const texts = textsOf(shown);
  let files: Map<unknown, JsonObject> | undefined;
  return async (digest) => {
    files ??= new Map(objectsIn(shown).map((file) => [file.base64_digest, file]));
    const file = files.get(digest);
    if (!file || !fileIdOf(file)) return texts(digest);
    return toBase64(await downloadFile(client, sessionId, file));
  };
}
