import { fileIdOf } from "../protocol/file-references.ts";
import type { UploadedFile } from "../protocol/files.ts";
import { isObject } from "../protocol/json.ts";
import type { ToolContent } from "../protocol/messages.ts";
import { type BlobReplacer, storedJson } from "./stored-json.ts";

// What a tool returns, as the content of its result. It may be a file, or a list with files in it.

const isUploaded = (value: unknown): value is UploadedFile =>
  isObject(value) && value.type === "file" && fileIdOf(value) !== undefined;

export function contentOf(output: unknown, replaceBlob?: BlobReplacer): ToolContent[] {
  const itemOf = (value: unknown): ToolContent => {
    if (isUploaded(value)) return value;
    const text = typeof value === "string" ? value : storedJson(value, replaceBlob);
    return { type: "text", text };
  };
  return Array.isArray(output) && output.some(isUploaded) ? output.map(itemOf) : [itemOf(output)];
}

/** The same, with each `Blob` uploaded. One inside an object is named there, and follows as a file. */
export async function uploadedContentOf(
  output: unknown,
  upload: (file: Blob) => Promise<UploadedFile>,
): Promise<ToolContent[]> {
  const stored = (value: unknown): unknown => (value instanceof Blob ? upload(value) : value);
  const value = await (Array.isArray(output) ? Promise.all(output.map(stored)) : stored(output));
  const nested = new Set<Blob>();
  const content = contentOf(value, (blob) => void nested.add(blob));
  if (nested.size === 0) return content;
  const uploads = [...nested].map(async (blob) => [blob, await upload(blob)] as const);
  const files = new Map(await Promise.all(uploads));
  return [...contentOf(value, (blob) => files.get(blob)), ...files.values()];
}
