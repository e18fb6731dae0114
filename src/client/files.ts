import { badParam, overLimit } from "../protocol/errors.ts";
import {
  DEFAULT_MIME,
  type FileReference,
  fileIdOf,
  filesPath,
} from "../protocol/file-references.ts";
import type { UploadedFile } from "../protocol/files.ts";
import { LIMITS } from "../protocol/limits.ts";
import { readResult } from "./reply.ts";
import type { CallOptions, Turnlog } from "./turnlog.ts";

/** An upload gets as long as a call does, and a millisecond more for each of this many bytes. */
const SLOWEST_BYTES_PER_MS = 20;
const CALL_MS = 120_000;

type TransferOptions = Omit<CallOptions, "idempotencyKey">;

export interface UploadOptions extends TransferOptions {
  /** Default: that of a `File`. */
  name?: string | null | undefined;
  /** Default: that of a `Blob`. */
  mime?: string | undefined;
}

/** A `Blob` made of anything else, such as a stream or a promise, holds the text "[object …]". */
const isContent = (data: unknown): boolean =>
  typeof data === "string" ||
  data instanceof Blob ||
  data instanceof ArrayBuffer ||
  ArrayBuffer.isView(data);

const timeFor = (size: number): number => CALL_MS + size / SLOWEST_BYTES_PER_MS;

/**
 * Stores a file in a session, and gives an attachment for a prompt, a tool's result or a reply. The
 * same file gives the same attachment, so a repeat stores nothing more.
 */
export async function uploadFile(
  client: Turnlog,
  sessionId: string,
  data: Blob | Uint8Array | string,
  { name, mime, ...options }: UploadOptions = {},
): Promise<UploadedFile> {
  if (!isContent(data)) throw badParam("data", "expected a Blob, a Uint8Array or a string");
  const body = data instanceof Blob ? data : new Blob([data as Uint8Array<ArrayBuffer>]);
  if (body.size > LIMITS.fileBytes) throw overLimit("fileBytes", LIMITS.fileBytes, "the file");
  const type = mime || body.type || (typeof data === "string" ? "text/plain" : DEFAULT_MIME);
  // `fetch` would refuse such a header, in words that read like an outage.
  if (/[^ -~]/.test(type)) throw badParam("mime", "expected a media type, such as image/png");
  const label = name ?? (data instanceof File ? data.name : "");
  const { file } = (await client.request(
    `${filesPath(sessionId)}?${new URLSearchParams({ name: label })}`,
    { method: "POST", headers: { "content-type": type }, body },
    readResult,
    { timeoutMs: timeFor(body.size), ...options },
  )) as { file: UploadedFile };
  return file;
}

/** The bytes of an uploaded file, given its attachment or its URI. */
export async function downloadFile(
  client: Turnlog,
  sessionId: string,
  file: FileReference,
  options: TransferOptions = {},
): Promise<Uint8Array<ArrayBuffer>> {
  const id = fileIdOf(file);
  if (id === undefined) throw badParam("file", "expected an uploaded file, or its URI");
  return client.request(
    filesPath(sessionId, id),
    { method: "GET", headers: {} },
    async (response, url) => {
      if (!response.ok) await readResult(response, url);
      return new Uint8Array(await response.arrayBuffer());
    },
    options,
  );
}
