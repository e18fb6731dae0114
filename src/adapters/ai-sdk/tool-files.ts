import { toBase64 } from "@exodus/bytes/base64.js";
import { type AgentTurn, base64Of, withStoredFiles } from "../../client/index.ts";
import { isObject } from "../../protocol/json.ts";
import type { ToolContent } from "../../protocol/messages.ts";

/** What a tool returned, with a file's URI wherever it held that file's bytes. */
function withUris(value: unknown, uris: ReadonlyMap<string, string>): unknown {
  if (typeof value === "string") return uris.get(base64Of(value) ?? value) ?? value;
  if (value instanceof Uint8Array || value instanceof ArrayBuffer) {
    return uris.get(toBase64(new Uint8Array(value))) ?? value;
  }
  if (Array.isArray(value)) return value.map((item) => withUris(item, uris));
  if (!isObject(value) || typeof value.toJSON === "function") return value;
  return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, withUris(it, uris)]));
}

/** Uploads the files of a tool's result, so that neither its content nor what it `returned` holds them. */
export async function uploadResultFiles(turn: AgentTurn, items: ToolContent[], returned: unknown) {
  const content = await withStoredFiles(turn, items);
  const uris = new Map<string, string>();
  for (const [index, item] of items.entries()) {
    const stored = content[index];
    if (item.type === "file" && stored?.type === "file" && stored !== item)
      uris.set(base64Of(item.uri) ?? "", stored.uri);
  }
  return { content, returned: uris.size > 0 ? withUris(returned, uris) : returned };
}
