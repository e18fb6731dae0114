import { lengthOf } from "../../platform/long-json.ts";
import type { Message, Part } from "../../protocol/messages.ts";
import { clip } from "../../protocol/text.ts";
import { toPrompt } from "../../transcript/ag-ui/content.ts";
import type { AgUiMessage } from "../../transcript/ag-ui/messages.ts";
import { MemoryTranscript } from "../../transcript/transcript.ts";

// What a page is shown of a message that it has no room for.

/**
 * How much history a page gets, in characters of JSON. AG-UI's client takes 10 MB in one event, and
 * sends all that it has with each request.
 */
export const HISTORY_LENGTH = 4 * 1024 * 1024;
const SHORT_LENGTH = 10_000;

function shortText(text: string, files: { name?: string | null; mime: string }[]): string {
  // A mere slice would keep all of the text in memory.
  const start = structuredClone(clip(text, SHORT_LENGTH));
  const notes = files.map(({ name, mime }) => `[file: ${name ?? mime}]`);
  return [start === text ? text : `${start}…`, ...notes].filter(Boolean).join("\n");
}

export function shortened(message: AgUiMessage): AgUiMessage {
  if (message.role === "activity" || message.content === undefined) return message;
  const { text, files } = toPrompt(message.content);
  return { ...message, content: shortText(text, files) };
}

const hasRoom = (value: unknown): boolean => lengthOf(value, HISTORY_LENGTH) < HISTORY_LENGTH;

function trimmedPart(part: Part): Part {
  if (part.type !== "tool" || part.state.status !== "completed") return part;
  const { content } = part.state;
  if (hasRoom(content)) return part;
  const texts = content.flatMap((each) =>
    each.type === "text" ? clip(each.text, SHORT_LENGTH + 1) : [],
  );
  const files = content.flatMap((each) => (each.type === "file" ? each : []));
  const text = shortText(texts.join("\n\n"), files);
  return { ...part, state: { ...part.state, content: [{ type: "text", text }] } };
}

function trimmed(message: Message): Message {
  if (message.type === "assistant")
    return { ...message, content: message.content.map(trimmedPart) };
  if (message.type !== "user" || hasRoom(message)) return message;
  return { ...message, text: shortText(message.text, message.files ?? []), files: undefined };
}

/** Keeps no more of a prompt or a tool's result than a page is shown, since a run may last long. */
export class PageTranscript extends MemoryTranscript {
  override add(message: Message): void {
    super.add(trimmed(message));
  }

  override replace(message: Message): void {
    super.replace(trimmed(message));
  }

  override prepend(older: readonly Message[]): void {
    super.prepend(older.map(trimmed));
  }
}
