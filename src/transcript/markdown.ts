import type { Message } from "../protocol/messages.ts";
import { type Block, outline } from "./outline.ts";
import { cleanTitle } from "./title.ts";

const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,})(.*)$/s;
/** An escape or a code span, which stay as they are, or the start of an HTML tag. */
const INLINE = /\\.|(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|<(?=[a-z/!?])(?!https?:\/\/)/gi;

export const literal = (text: string): string =>
  cleanTitle(text).replace(/[\\`*_[\]<>#&~|]/g, "\\$&");

/** In a fence that nothing in the text can close. */
function fenced(text: string, language: string): string {
  const longest = text.matchAll(/`+/g).reduce((most, [run]) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** Keeps a message's own Markdown, shows its HTML as text, and closes a fence that it left open. */
function prose(text: string): string {
  let open: { indent: string; marks: string } | undefined;
  const lines = text.split(/\r\n?|\n/).map((line) => {
    const [, indent = "", marks, rest = ""] = FENCE.exec(line) ?? [];
    if (open) {
      if (marks?.startsWith(open.marks) && rest.trim() === "") open = undefined;
      return line;
    }
    if (marks) open = { indent, marks };
    return marks ? line : line.replace(INLINE, (match) => (match === "<" ? "\\<" : match));
  });
  return [...lines, ...(open ? [open.indent + open.marks] : [])].join("\n").trimEnd();
}

function paragraphs(block: Block): string[] {
  if (block.kind === "tool") {
    const { name, input, status, output } = block;
    return [
      `**Tool: ${literal(name)}**${status === "completed" ? "" : ` (${literal(status)})`}`,
      fenced(JSON.stringify(input, null, 2), "json"),
      ...(output ? [fenced(output, "text")] : []),
    ];
  }
  if (block.text.trim() === "") return [];
  if (block.kind === "note") return [`*${literal(block.text)}*`];
  if (block.kind === "text") return [prose(block.text)];
  return [`**Reasoning**\n\n${prose(block.text)}`.replace(/^/gm, "> ")];
}

/** A session as a Markdown document. It takes what `session.export` returns. */
export function toMarkdown(session: {
  info: { id?: string | null; title?: string | null };
  messages: readonly Message[];
}): string {
  const document = [`# ${literal(session.info.title || session.info.id || "Session")}`];
  let last: string | undefined;
  for (const message of session.messages) {
    const { speaker, blocks = [] } = outline(message) ?? {};
    // The steps of one reply share a heading.
    if (speaker && (speaker !== last || message.type !== "assistant")) {
      document.push(`## ${literal(speaker)}`);
    }
    last = speaker;
    document.push(...blocks.flatMap(paragraphs));
  }
  return `${document.join("\n\n")}\n`;
}
