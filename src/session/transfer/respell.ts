import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { Message, Part } from "../../protocol/messages.ts";

// Messages of opencode 2.0.x, in today's spelling.

/** Gathers a provider's replay data under `native`. Of two values for a key, the later name's wins. */
function withNative<T extends JsonObject>(holder: T, ...names: string[]): T {
  const used = names.filter((name) => isObject(holder[name]));
  if (used.every((name) => name === "native")) return holder;
  const moved = { ...holder };
  for (const name of used) delete moved[name];
  return { ...moved, native: Object.assign({}, ...used.map((name) => holder[name])) };
}

function respellPart(part: Part): Part {
  if (part.type === "text" || part.type === "reasoning") return withNative(part, "state", "native");
  if (part.type !== "tool") return part;
  return withNative(part, "providerState", "native", "providerResultState");
}

export function respell(message: Message): Message {
  if (message.type === "assistant") {
    const content = message.content.map(respellPart);
    return withNative({ ...message, content }, "providerState", "native");
  }
  if (message.type !== "compaction" || message.status !== "completed") return message;
  const moved = withNative(message, "providerState", "native", "providerContext");
  if (typeof moved.recent !== "string") return moved;
  const { recent, ...rest } = moved;
  return recent ? { ...rest, metadata: { recent, ...moved.metadata } } : rest;
}
