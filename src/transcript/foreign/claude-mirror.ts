import { DEFAULT_MIME } from "../../protocol/file-references.ts";
import { mintId } from "../../protocol/ids.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type {
  AssistantMessage,
  Message,
  Part,
  TokenUsage,
  ToolContent,
} from "../../protocol/messages.ts";
import type { ToolResult } from "../../protocol/methods/batch.ts";
import { clip } from "../../protocol/text.ts";
import { amount, blocks, fields, jsonText, textOr } from "../loose-json.ts";
import { withResult } from "../tool-result.ts";
import { combineTokens, NO_TOKENS, subtractTokens } from "../usage.ts";
import { Changes, newReply } from "./changes.ts";
import type { Media, View } from "./view.ts";

/** What later entries need to know of the transcript so far. */
export interface Bookmark {
  /** The newest reply. The SDK writes an entry for each of its blocks, each with its whole usage. */
  reply?: { id: string; response: string; tokens: TokenUsage };
  /** The calls that await a result. */
  calls: [toolCallId: string, messageId: string][];
  /** A person chose the title, so the model's does not replace it. */
  isNamed?: boolean;
}

/** Calls that never got a result would otherwise pile up in every bookmark. */
const OPEN_CALLS = 200;

export const FINISH = new Map<unknown, string>([
  ["end_turn", "stop"],
  ["stop_sequence", "stop"],
  ["tool_use", "tool-calls"],
  ["max_tokens", "length"],
  ["refusal", "content-filter"],
]);

/** Commands whose arguments set up Claude Code, and ask the model nothing. */
const SETTINGS = new Set([
  "/model",
  "/effort",
  "/config",
  "/add-dir",
  "/resume",
  "/rename",
  "/mcp",
]);

export const isResult = ({ type }: JsonObject): boolean => textOr(type).endsWith("tool_result");

function contentOf(content: unknown): JsonObject[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : blocks(content);
}

const textsIn = (content: JsonObject[]): string[] =>
  content.flatMap(({ type, text }) => (type === "text" ? [textOr(text)] : []));

/** The tags in which Claude Code tells the model of commands, hooks, the editor and the like. */
const MARKUP =
  /^\s*<(system-reminder|(local-)?command-[a-z]+|bash-(input|stdout|stderr)|ide_[a-z_]+|task-notification|[a-z-]+-hook)>/;
const INTERRUPTED = /^\[Request interrupted by user[^\]]*\]$/;

/** Whether Claude Code wrote it, in a user's place. */
const isNotTyped = (text: string): boolean => MARKUP.test(text) || INTERRUPTED.test(text);

/** A slash command with arguments is a prompt, and is shown as it was typed. */
function asTyped(text: string): string {
  if (!/^\s*<command-/.test(text)) return text;
  const name = /<command-name>([^<]*)<\/command-name>/.exec(text)?.[1];
  const args = /<command-args>(.*)<\/command-args>/s.exec(text)?.[1]?.trim();
  return name && args && !SETTINGS.has(name) ? `${name} ${args}` : text;
}

function mediaOf({ type, source, title }: JsonObject): Media | undefined {
  if (type !== "image" && type !== "document") return undefined;
  const { type: kind, media_type, data, url } = fields(source);
  return {
    mime: textOr(media_type, type === "image" ? "image/*" : DEFAULT_MIME),
    base64: kind === "base64" ? textOr(data) : "",
    url: textOr(url) || undefined,
    name: textOr(title) || undefined,
  };
}

export function resultContent(block: JsonObject, view: View): ToolContent[] {
  return contentOf(block.content).map((item) =>
    view.output(mediaOf(item) ?? textOr(item.text, jsonText(item))),
  );
}

export function tokensOf(usage: JsonObject): TokenUsage {
  const [read, write] = [usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
  const cache = { read: amount(read), write: amount(write) };
  return {
    input: amount(usage.input_tokens),
    output: amount(usage.output_tokens),
    reasoning: 0,
    cache,
  };
}

/** Shows a batch of the SDK's entries as changes to a transcript. Most kinds of entry show nothing. */
export class Mirror {
  readonly changes = new Changes();
  readonly bookmark: Bookmark;
  title: string | undefined;
  readonly #view: View;
  readonly #agent: string;
  readonly #isSubagent: boolean;

  constructor(bookmark: Bookmark, view: View, agent: string, isSubagent: boolean) {
    this.#isSubagent = isSubagent;
    this.bookmark = structuredClone(bookmark);
    this.#view = view;
    this.#agent = agent;
  }

  /** Returns what the transcript gets of the entry. */
  show(entry: JsonObject, created = Date.parse(textOr(entry.timestamp)) || Date.now()): unknown[] {
    // A subagent's exchange is no part of its parent's conversation, though older logs hold it.
    if (entry.isSidechain === true && !this.#isSubagent) return [];
    if (entry.type === "user") return this.#user(entry, created);
    if (entry.isApiErrorMessage === true) return this.#failure(fields(entry.message), created);
    if (entry.type === "assistant") return this.#assistant(fields(entry.message), created);
    const isChosen = entry.type === "custom-title";
    if (isChosen || (entry.type === "ai-title" && !this.bookmark.isNamed)) {
      this.title = clip(textOr(entry.customTitle ?? entry.aiTitle), 10 * LIMITS.titleLength);
      this.bookmark.isNamed = isChosen;
    }
    return [];
  }

  #user(entry: JsonObject, created: number): unknown[] {
    const content = contentOf(fields(entry.message).content);
    const results = content.filter(isResult).map((block) => this.#result(block, created));
    const said = textsIn(content).map(asTyped);
    const notes = said.filter(isNotTyped).map((text) => this.#note(text, created));
    const texts = said.filter((text) => !isNotTyped(text));
    const files = content.flatMap((block) => mediaOf(block) ?? []);
    for (const note of notes) this.changes.append(note);
    if (texts.length + files.length === 0) return [...results, ...notes];
    const text = this.#view.text(texts.join("\n"));
    const base = { id: mintId("msg"), time: { created } };
    let message = this.#note(texts.join("\n"), created);
    if (entry.isCompactSummary) {
      message = { ...base, type: "compaction", status: "completed", reason: "auto", summary: text };
    } else if (!entry.isMeta) {
      const attached = files.map((media) => this.#view.attachment(media));
      message = { ...base, type: "user", text, ...(files.length > 0 && { files: attached }) };
    }
    this.changes.append(message);
    this.bookmark.reply = undefined;
    return [...results, ...notes, message];
  }

  /** What the SDK tells the model in a user's place, such as a skill's instructions. */
  #note(text: string, created: number): Message {
    const base = { id: mintId("msg"), time: { created } };
    return { ...base, type: "synthetic", text: this.#view.text(text), hidden: true };
  }

  /** The SDK writes a provider's error as if the model had said it. */
  #failure({ model, content }: JsonObject, created: number): unknown[] {
    const message = this.#view.text(textsIn(contentOf(content)).join("\n"));
    const error = { type: "api_error", message };
    const reply = { ...this.#blankReply(model, created), finish: "error", error };
    this.changes.append(reply);
    this.bookmark.reply = undefined;
    return [reply];
  }

  #assistant(response: JsonObject, created: number): unknown[] {
    const { id, model, usage, stop_reason } = response;
    let { reply } = this.bookmark;
    if (!reply || typeof id !== "string" || reply.response !== id) {
      reply = { id: this.#newReply(model, created).id, response: textOr(id), tokens: NO_TOKENS };
    }
    const tokens = combineTokens(reply.tokens, tokensOf(fields(usage)), Math.max);
    const message = this.changes.replies.get(reply.id);
    if (message) {
      if (usage) message.tokens = tokens;
      if (stop_reason) message.finish = FINISH.get(stop_reason) ?? "unknown";
    } else if (JSON.stringify(tokens) !== JSON.stringify(reply.tokens)) {
      this.changes.extend(reply.id, [], subtractTokens(tokens, reply.tokens));
    }
    this.bookmark.reply = { ...reply, tokens };
    return contentOf(response.content).map((block) =>
      isResult(block) ? this.#result(block, created) : this.#part(reply.id, block, created),
    );
  }

  #blankReply(model: unknown, created: number): AssistantMessage {
    const ref = { id: textOr(model, "unknown"), providerID: "anthropic" };
    return newReply(this.#agent, ref, created);
  }

  #newReply(model: unknown, created: number): AssistantMessage {
    const reply = this.#blankReply(model, created);
    this.changes.append(reply);
    return reply;
  }

  #part(messageId: string, block: JsonObject, created: number): Part {
    const type = textOr(block.type);
    let part: Part = { type: "x-claude-block" };
    if (type === "text") part = this.#view.prose("text", block.text);
    if (type.endsWith("thinking")) part = this.#view.prose("reasoning", block.thinking);
    if (type.endsWith("tool_use")) {
      part = this.#view.call(block.id, block.name, block.input, created);
      const { calls } = this.bookmark;
      if (calls.push([part.id, messageId]) > OPEN_CALLS) calls.shift();
    }
    this.changes.extend(messageId, [part]);
    return part;
  }

  #result(block: JsonObject, created: number): ToolResult {
    const content = resultContent(block, this.#view);
    const error = { type: "tool_error", message: "The tool reported an error." };
    const result = { content, ...(block.is_error === true && { error }) };
    const id = textOr(block.tool_use_id);
    const { calls } = this.bookmark;
    const index = calls.findLastIndex(([callId]) => callId === id);
    const [, messageId] = (index >= 0 && calls.splice(index, 1)[0]) || [];
    if (messageId) {
      this.changes.settle(messageId, id, result);
    } else {
      const call = withResult(this.#view.call(id, "tool", {}, created), result);
      this.changes.extend(this.#newReply(undefined, created).id, [call]);
    }
    return result;
  }
}
