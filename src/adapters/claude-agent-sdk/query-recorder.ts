import type { SDKMessage, SDKPartialAssistantMessage } from "@anthropic-ai/claude-agent-sdk";
import { type StructuredError, type TokenUsage, TurnRecorder } from "../../client/index.ts";
import { type JsonObject, present } from "../../protocol/json.ts";
import type { ModelRef } from "../../protocol/messages.ts";
import {
  FINISH,
  isResult,
  resultContent,
  tokensOf,
} from "../../transcript/foreign/claude-mirror.ts";
import { View } from "../../transcript/foreign/view.ts";
import { blocks, fields, textOr } from "../../transcript/loose-json.ts";
import { resultText } from "../../transcript/parts.ts";
import { addTokens, NO_TOKENS } from "../../transcript/usage.ts";

/** One response of the model. */
interface Response {
  id: string;
  usage: JsonObject;
  stopReason?: unknown;
  /** The ids of its streaming calls, by the index of their blocks. */
  calls: Map<number, string>;
  isStreamed: boolean;
}

export const claudeModel = (id: unknown): ModelRef => ({
  id: textOr(id, "unknown"),
  providerID: "anthropic",
});

/** Writes the main thread of `query` calls to a turn. A subagent shows as its call and its result. */
export class QueryRecorder extends TurnRecorder {
  /** The tokens of the steps that have ended. */
  #counted: TokenUsage = NO_TOKENS;
  #response: Response | undefined;
  /** The ids of the responses that streamed, and of the calls that are whole. */
  readonly #streamed = new Set<string>();
  readonly #seen = new Set<string>();
  #progress = Promise.withResolvers<void>();

  async write(message: SDKMessage): Promise<void> {
    if ("parent_tool_use_id" in message && message.parent_tool_use_id) return;
    if (message.type === "stream_event") await this.#event(message.event);
    // The SDK writes a provider's error as if the model had said it.
    if (message.type === "assistant" && !message.error) await this.#whole(fields(message.message));
    if (message.type === "user") {
      for (const block of blocks(message.message.content).filter(isResult))
        await this.#result(block);
    }
    this.#progress.resolve();
    this.#progress = Promise.withResolvers();
  }

  /** Hooks run ahead of the stream. This resolves once their call is stored. */
  async stored(callId: string): Promise<void> {
    while (!this.#seen.has(callId)) await this.#progress.promise;
    await this.turn.flush();
  }

  #endResponse(): void {
    const response = this.#response;
    this.#response = undefined;
    if (!response || this.stepId === undefined) return;
    const tokens = tokensOf(response.usage);
    this.#counted = addTokens(this.#counted, tokens);
    this.endStep({ tokens, ...present({ finish: FINISH.get(response.stopReason) }) });
  }

  override endRun(): string[] {
    this.#endResponse();
    return super.endRun();
  }

  override abandon(error: StructuredError): void {
    this.#response = undefined;
    super.abandon(error);
  }

  /** The tokens of all steps so far, the open one included. */
  get tokens(): TokenUsage {
    return addTokens(this.#counted, tokensOf(this.#response?.usage ?? {}));
  }

  #begin({ id, model, usage, stop_reason: stopReason }: JsonObject, isStreamed: boolean): void {
    if (isStreamed) this.#streamed.add(textOr(id));
    const isRetry = this.#response?.isStreamed && !this.#response.stopReason && this.stepId;
    this.model = claudeModel(model);
    if (isRetry) {
      this.#counted = this.tokens;
      this.retryStep();
    } else {
      this.#endResponse();
      this.startStep();
    }
    this.#response = {
      id: textOr(id),
      usage: fields(usage),
      stopReason,
      calls: new Map(),
      isStreamed,
    };
  }

  async #event(event: SDKPartialAssistantMessage["event"]): Promise<void> {
    if (event.type === "message_start") return this.#begin(fields(event.message), true);
    const response = this.#response;
    if (!response) return;
    if (event.type === "content_block_start") {
      const { type, id, name } = fields(event.content_block);
      if (!textOr(type).endsWith("tool_use")) return;
      response.calls.set(event.index, textOr(id));
      this.startCall(textOr(id), textOr(name));
    } else if (event.type === "content_block_delta") {
      const { delta, index } = event;
      if (delta.type === "text_delta") await this.text(delta.text, `${index}`);
      if (delta.type === "thinking_delta") await this.reasoning(delta.thinking, `${index}`);
      if (delta.type === "input_json_delta")
        this.appendInput(response.calls.get(index) ?? "", delta.partial_json);
    } else if (event.type === "content_block_stop") {
      for (const kind of ["text", "reasoning"] as const) this.endPart(kind, `${event.index}`);
    } else if (event.type === "message_delta") {
      response.usage = { ...response.usage, ...present(event.usage) };
      response.stopReason = event.delta.stop_reason;
      if (response.stopReason) this.#endResponse();
      // Tools start while their response streams, so all may have finished already.
      if (response.stopReason === "tool_use") this.awaitStep();
    }
  }

  /** Each block comes whole too. After a broken stream, the SDK asks again without one. */
  async #whole(message: JsonObject): Promise<void> {
    const hasStreamed = this.#streamed.has(textOr(message.id));
    if (!hasStreamed && this.#response?.id !== message.id) this.#begin(message, false);
    for (const block of blocks(message.content)) {
      const [type, id] = [textOr(block.type), textOr(block.id)];
      if (type === "text" && !hasStreamed) await this.text(textOr(block.text));
      if (type === "thinking" && !hasStreamed) await this.reasoning(textOr(block.thinking));
      if (isResult(block)) await this.#result(block);
      if (!type.endsWith("tool_use")) continue;
      const { name, input } = this.call({
        id,
        name: textOr(block.name),
        input: block.input,
        executed: type !== "tool_use",
      });
      this.#seen.add(id);
      if (name === "TodoWrite") this.turn.todos(blocks(input.todos));
    }
  }

  async #result(block: JsonObject): Promise<void> {
    const content = resultContent(block, new View());
    const id = textOr(block.tool_use_id);
    if (block.is_error === true) this.fail(id, resultText(content));
    else await this.result(id, content);
  }
}
