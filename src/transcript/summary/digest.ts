import { modelFailure } from "../../protocol/errors.ts";
import type { Message, Part } from "../../protocol/messages.ts";
import { estimateText } from "../estimate.ts";
import { resultText, spokenText, toolInput, toolParts } from "../parts.ts";
import { previewOf } from "../title.ts";

// Messages as plain text: in full for a model to summarise, or as excerpts when none can.

/** Tool traffic is most of a transcript, and its two ends say the most. */
const TOOL_LENGTH = 2000;
const EXCERPT_LENGTH = 200;
/** Instructions and summaries are quoted whole, up to more than any excerpts have room for. */
const LINE_LENGTH = 32_000;

function abridged(text: string, length: number): string {
  if (text.length <= length) return text;
  const half = Math.floor(length / 2);
  return `${text.slice(0, half)} […] ${text.slice(text.length - half)}`.toWellFormed();
}

function partText(part: Part): string[] {
  if (part.type === "text") return [`Assistant: ${part.text}`];
  if (part.type !== "tool") return [];
  const { state } = part;
  const call = `Tool call ${part.name}: ${abridged(JSON.stringify(toolInput(part)), TOOL_LENGTH)}`;
  if (state.status === "completed") {
    return [call, `Tool result: ${abridged(resultText(state.content), TOOL_LENGTH)}`];
  }
  if (state.status !== "error") return [call];
  return [call, `Tool error: ${abridged(state.error.message, TOOL_LENGTH)}`];
}

/** Empty for a message that tells a model nothing. */
function messageText(message: Message): string {
  switch (message.type) {
    case "user": {
      const files = (message.files ?? []).map(({ name, mime }) => `[attached: ${name ?? mime}]`);
      return [`User: ${message.text}`, ...files].join("\n");
    }
    case "assistant":
      return message.content.flatMap(partText).join("\n");
    case "system":
      return `Instructions: ${message.text}`;
    case "synthetic":
      return `Note: ${message.text}`;
    case "skill":
      return `Skill ${message.name}: ${abridged(message.text, TOOL_LENGTH)}`;
    case "shell":
      return `Shell: ${message.command}\n${abridged(message.output?.output ?? "", TOOL_LENGTH)}`;
    case "compaction":
      if (message.status !== "completed") return "";
      // opencode keeps a compaction's tail as text, in `recent`.
      return `Summary so far: ${message.summary}\n${message.metadata?.recent ?? ""}`.trimEnd();
    default:
      return "";
  }
}

export function conversationText(
  messages: IteratorObject<Message>,
  maxLength: number = Number.POSITIVE_INFINITY,
): string {
  let length = 0;
  const texts = messages.map(messageText).filter((text) => {
    length += text.length;
    if (length <= maxLength) return text !== "";
    throw modelFailure(
      "too_long",
      `the text to summarise has over ${maxLength} characters: keep more turns`,
    );
  });
  return texts.toArray().join("\n\n");
}

function excerptOf(message: Message): string {
  if (message.type === "compaction" || message.type === "system") return messageText(message);
  const said = previewOf(spokenText(message), EXCERPT_LENGTH);
  if (message.type !== "assistant") return said && `User: ${said}`;
  const tools = [...new Set(toolParts(message).map(({ name }) => name))].join(", ");
  const line = [said, tools && `(used ${tools})`].filter(Boolean).join(" ");
  return line && `Assistant: ${line}`;
}

/** The start of each message. Past about `tokens`, the middle is left out. */
export function excerpts(messages: IteratorObject<Message>, tokens: number): string {
  // `toWellFormed` also copies. A slice would keep its whole message in memory.
  const lines = messages.map((message) => abridged(excerptOf(message), LINE_LENGTH).toWellFormed());
  const text = lines.filter(Boolean).toArray().join("\n");
  const length = (text.length * tokens) / Math.max(1, estimateText(text));
  return `Excerpts of the conversation so far:\n${abridged(text, length)}`;
}
