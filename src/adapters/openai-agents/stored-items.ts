import type { AgentInputItem } from "@openai/agents-core";
import type { Message, Part } from "../../protocol/messages.ts";
import { fields } from "../../transcript/loose-json.ts";
import { toolOutput } from "../../transcript/outline.ts";
import { toolInput } from "../../transcript/parts.ts";
import { MissingText } from "../store/codec.ts";
import { isPacked, type Packed } from "../store/packer.ts";
import type { Unpacker } from "../store/unpacker.ts";

// The transcript is the store. Each item is kept with what shows it: in a message's `metadata`, or
// in a part's `native`. The items of one message all come before those of the next.

export const ITEM = "openaiAgents";
export const RESULT = "openaiAgentsResult";

export interface Kept {
  /** Its place among the items of its message. */
  at: number;
  item: Packed;
}

function keptIn(holder: unknown): Kept[] {
  return [ITEM, RESULT].flatMap((key) => {
    const { at, item } = fields(fields(holder)[key]);
    return typeof at === "number" && isPacked(item) ? [{ at, item }] : [];
  });
}

export function keptItems(message: Message): Kept[] {
  if (message.type !== "assistant") return keptIn(message.metadata);
  return message.content.flatMap(({ native }) => keptIn(native)).sort((a, b) => a.at - b.at);
}

/** The history starts at this message. People still see what came before. */
export const isStart = (message: Message): boolean =>
  fields(fields(message.metadata)[ITEM]).start === true;

function partItems(part: Part): AgentInputItem[] {
  if (part.type === "text" && part.text !== "") {
    const content = [{ type: "output_text" as const, text: part.text }];
    return [{ type: "message", role: "assistant", status: "completed", content }];
  }
  const output = part.type === "tool" ? toolOutput(part) : undefined;
  if (part.type !== "tool" || output === undefined) return [];
  const call = { callId: part.id, name: part.name, status: "completed" as const };
  return [
    { type: "function_call", ...call, arguments: JSON.stringify(toolInput(part)) },
    { type: "function_call_result", ...call, output },
  ];
}

/** For a message that something else wrote or edited. */
function plainItems(message: Message): AgentInputItem[] {
  if (message.type === "assistant") return message.content.flatMap(partItems);
  if (message.type !== "user" && message.type !== "system") return [];
  return [{ type: "message", role: message.type, content: message.text }];
}

export async function itemsOf(unpacker: Unpacker, message: Message): Promise<AgentInputItem[]> {
  const packed = keptItems(message).map(({ item }) => item);
  if (packed.length === 0) return plainItems(message);
  try {
    return (await unpacker.unpack(packed, message)) as AgentInputItem[];
  } catch (error) {
    if (error instanceof MissingText) return plainItems(message);
    throw error;
  }
}
