import type { LanguageModelCallEndEvent, LanguageModelCallStartEvent, ToolSet } from "ai";
import {
  type AgentTurn,
  type Approver,
  dataUrl,
  REDIRECTED,
  storedCallId,
  storeFile,
  TurnRecorder,
  toStructuredError,
} from "../../client/index.ts";
import { type JsonObject, present } from "../../protocol/json.ts";
import type { StructuredError } from "../../protocol/messages.ts";
import type { PartKind } from "../../protocol/state.ts";
import { CallRecorder } from "./call-recorder.ts";
import { earlySpendOf, type Pricing, spendOf } from "./call-usage.ts";
import type { Fitter } from "./fitter.ts";
import { modelRefOf } from "./model-ref.ts";
import type { Extra, ProseNative, StreamPart } from "./native.ts";
import { containerOf } from "./provider-state.ts";
import { type MessageMetadata, metadataWriter } from "./reply-data.ts";

export interface RecordOptions {
  /** The tools that the model was given. */
  tools?: ToolSet | undefined;
  /** What a model call cost, for `usage.report`. Default 0. */
  cost?: Pricing | undefined;
  /** Who answers an approval: `customer`, the default, or `staff`; or a function of the call. */
  approver?: Approver;
  /** Called with each part of the stream. What it returns joins the reply's `metadata` in `useChat`. */
  messageMetadata?: MessageMetadata | undefined;
}

/** Parts that show that the provider has taken the request. */
const ANSWERING = /^(text-start|reasoning-start|tool-input-start|tool-call|(reasoning-)?file)$/;

/** What the SDK knows of the open step. */
interface Step {
  id: string;
  /** The model has been called for it, so another call is a retry. */
  isCalled: boolean;
  /** The provider's calls from earlier steps, which outlast a retry of this one. */
  waiting: string[];
  /** Parts so far, as the SDK counts them. */
  parts: number;
  open: Map<string, ProseNative>;
}

function extraOf(part: StreamPart<"file" | "reasoning-file" | "custom" | "source">): Extra {
  if (part.type === "custom") return part;
  if (part.type === "source") {
    const { id: sourceId, providerMetadata } = part;
    if (part.sourceType === "url") {
      return { type: "source-url", sourceId, url: part.url, title: part.title, providerMetadata };
    }
    const { mediaType, title, filename } = part;
    return { type: "source-document", sourceId, mediaType, title, filename, providerMetadata };
  }
  const { type, file, providerMetadata } = part;
  const { mediaType } = file;
  return { type, mediaType, url: dataUrl(mediaType, file.base64), providerMetadata };
}

/** Writes the parts of `streamText` calls to a turn. */
export class Recorder {
  readonly calls: CallRecorder;
  stepsEnded = 0;

  readonly #turn: AgentTurn;
  readonly #turnRecorder: TurnRecorder;
  readonly #fitter: Fitter;
  readonly #cost: RecordOptions["cost"];
  readonly #describe: (part: StreamPart) => void;
  #step: Step | undefined;
  /** What went wrong in the newest step. */
  #failure: { error: unknown } | undefined;
  #progress = Promise.withResolvers<void>();

  constructor(
    turn: AgentTurn,
    { tools, cost, approver, messageMetadata }: RecordOptions,
    fitter: Fitter,
  ) {
    this.#describe = metadataWriter(turn, messageMetadata);
    this.#fitter = fitter;
    this.#turn = turn;
    this.#cost = cost;
    this.#turnRecorder = new TurnRecorder(turn);
    this.calls = new CallRecorder(turn, this.#turnRecorder, tools, approver);
  }

  async write(part: StreamPart): Promise<void> {
    if (!part.type.startsWith("tool-approval-")) this.calls.storeHeld();
    if (ANSWERING.test(part.type)) this.#noteLeftOut();
    await this.#write(part);
    this.#describe(part);
    this.#progress.resolve();
    this.#progress = Promise.withResolvers();
  }

  /** The SDK runs ahead of its stream. Its callbacks wait here until the stream has caught up. */
  async caughtUp(test: () => boolean): Promise<void> {
    while (!test()) await this.#progress.promise;
  }

  /** Starts the step ahead of its first token, so that a call that is stopped by then counts too. */
  startStep(): void {
    this.#current();
  }

  startCall(call: LanguageModelCallStartEvent): void {
    this.#turnRecorder.model = modelRefOf(call);
    if (this.#step?.isCalled) this.#resetStep();
    this.#current().isCalled = true;
  }

  /** Stores the call's count at once. It then stands however the step ends. */
  endCall(call: LanguageModelCallEndEvent): void {
    this.#current();
    this.#turnRecorder.count(earlySpendOf(call, this.#cost));
    this.calls.container = containerOf(call.providerMetadata) ?? this.calls.container;
  }

  #noteLeftOut(): void {
    this.#current();
    this.#fitter.accepted(this.#turnRecorder);
  }

  async #file(extra: Extra): Promise<void> {
    if (extra.type !== "file" && extra.type !== "reasoning-file") return this.#extra(extra);
    const file = await storeFile(this.#turn, { uri: extra.url, mime: extra.mediaType });
    return file ? this.#extra({ ...extra, url: file.uri }, { file }) : this.#extra(extra);
  }

  async #write(part: StreamPart): Promise<void> {
    const { calls } = this;
    switch (part.type) {
      case "start-step":
        this.#failure = undefined;
        return void this.#current();
      case "reset-step":
        return this.#resetStep();
      case "finish-step":
        return this.#endStep(part);
      case "text-start":
      case "text-delta":
      case "text-end":
        return this.#prose("text", part);
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.#prose("reasoning", part);
      case "file":
      case "reasoning-file":
      case "custom":
      case "source":
        return this.#file(extraOf(part));
      case "tool-input-start":
        this.#current();
        return calls.startInput(part);
      case "tool-input-delta":
        return this.#turnRecorder.appendInput(part.id, part.delta);
      case "tool-call":
        return calls.call(this.#current().id, part, this.#current().parts++);
      case "tool-approval-request":
      case "tool-approval-response": {
        const { toolCall, ...about } = part;
        const { toolCallId } = toolCall;
        return about.type === "tool-approval-request"
          ? calls.needsApproval({ ...about, toolCallId })
          : calls.annotate(toolCallId, { approvalResponse: about });
      }
      case "tool-result":
      case "tool-error":
        return this.#result(part);
      case "tool-output-denied":
        return calls.deny(part.toolCallId);
      case "steering-message": {
        // The SDK gives up a call that has said nothing yet, and makes it again with this message.
        if (this.#step?.parts === 0) {
          this.#turnRecorder.failStep(REDIRECTED);
          this.#step = undefined;
        }
        const { content } = part.message;
        const texts = typeof content === "string" ? [content] : content;
        const text = texts.map((it) => (typeof it === "string" ? it : "text" in it ? it.text : ""));
        return this.#turn.emit({ type: "session.synthetic", payload: { text: text.join("\n") } });
      }
      case "error":
        this.#failure ??= { error: part.error };
    }
  }

  #resetStep(): void {
    if (!this.#step) return;
    const { waiting } = this.#step;
    this.calls.forget(waiting);
    this.#turnRecorder.retryStep(waiting);
    this.#step = undefined;
    this.#current();
  }

  /** For the end of a stream. The next one starts afresh. */
  throwIfFailed(): void {
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  /** Ends all that is open, and keeps what was said. */
  abandon(error: StructuredError): void {
    this.#failure = undefined;
    this.#step = undefined;
    this.calls.forget();
    this.#turnRecorder.abandon(error);
  }

  #current(): Step {
    this.#step ??= {
      id: this.#turnRecorder.stepId ?? this.#turnRecorder.startStep(),
      waiting: this.calls.waitingForProvider,
      isCalled: false,
      parts: 0,
      open: new Map(),
    };
    return this.#step;
  }

  #endStep(part: StreamPart<"finish-step">): Promise<void> {
    const { finishReason, rawFinishReason, providerMetadata, response } = part;
    if (!this.#failure) this.#noteLeftOut();
    const payload = {
      assistantMessageID: this.#current().id,
      finish: finishReason === "other" ? "unknown" : finishReason,
      rawFinish: rawFinishReason,
      model: this.#turnRecorder.model ?? { id: response.modelId, providerID: "unknown" },
      ...spendOf(part, this.#cost),
      native: providerMetadata && { aiSdk: { providerMetadata } },
    };
    this.#step = undefined;
    this.stepsEnded++;
    if (!this.#failure) return this.#turnRecorder.endStep(payload);
    return this.#turnRecorder.failStep(toStructuredError(this.#failure.error), payload);
  }

  async #prose(kind: PartKind, part: StreamPart<`${PartKind}-${"start" | "delta" | "end"}`>) {
    const step = this.#current();
    const key = `${kind}:${part.id}`;
    const isStart = part.type === `${kind}-start`;
    if (isStart) {
      step.parts++;
      step.open.set(key, {});
    }
    const aiSdk = step.open.get(key);
    if (!aiSdk) return;
    const citations = "citations" in part ? part.citations : undefined;
    Object.assign(aiSdk, present({ providerMetadata: part.providerMetadata, citations }));
    if (isStart) return void this.#turnRecorder.startPart(kind, part.id);
    if ("text" in part) return this.#turnRecorder.append(kind, part.text, part.id);
    step.open.delete(key);
    this.#turnRecorder.endPart(kind, part.id, { native: { aiSdk } });
  }

  #extra(extra: Extra, more?: JsonObject): void {
    this.#current().parts++;
    this.#turnRecorder.addPart({ aiSdk: { extra }, ...more });
  }

  async #result(part: StreamPart<"tool-result" | "tool-error">): Promise<void> {
    const { calls } = this;
    if (!calls.isOpen(part.toolCallId)) return;
    if (part.type === "tool-error") calls.fail(part);
    else if (part.preliminary)
      return this.#turnRecorder.progress(part.toolCallId, { output: part.output });
    else await calls.succeed(part, part.output);
    if (!part.providerExecuted) return;
    this.#extra({ type: "provider-result", id: storedCallId(part.toolCallId) });
  }
}
