import type { TurnlogError } from "../protocol/errors.ts";
import { modelFailure } from "../protocol/errors.ts";
import type { ModelRef, TokenUsage } from "../protocol/messages.ts";
import { platformFaultOf } from "../protocol/platform-faults.ts";
import { estimateText } from "../transcript/estimate.ts";
import { isOverflow } from "../transcript/overflow.ts";
import { tokensOf } from "../transcript/sdk-usage.ts";
import { NO_TOKENS } from "../transcript/usage.ts";
import type { Env } from "./env.ts";

// The deployment's own model, at any OpenAI-compatible endpoint.

const TIMEOUT_MS = 60_000;
/** Small enough for nearly any model. A larger one saves calls. */
const WINDOW_TOKENS = 16_000;

export interface Question {
  instructions?: string | undefined;
  prompt: string;
  maxOutputTokens: number;
  temperature: number;
  abortSignal: AbortSignal;
}

export interface Answer {
  text: string;
  /** The model stopped at the output limit. */
  isCut: boolean;
}

export interface ModelCall {
  tokens: TokenUsage;
  isEstimate: boolean;
}

/** An endpoint's own words may quote the key or the prompt, so only its status is passed on. */
function refusal(status: number | undefined, body = ""): TurnlogError {
  if (status === undefined) {
    return modelFailure("unreachable", "the model cannot be reached: check TURNLOG_MODEL_URL");
  }
  const answered = `the model's endpoint answered ${status}`;
  if (status < 300) return modelFailure("bad_reply", `${answered}, but with no chat completion`);
  if (status === 429) return modelFailure("rate_limited", `${answered}: try again later`);
  if (isOverflow({ status, responseBody: body })) {
    return modelFailure("too_long", `${answered}: the text is too long for it`);
  }
  if (status === 401 || status === 403) {
    return modelFailure("refused", `${answered}: check TURNLOG_MODEL_KEY`);
  }
  const hint = status < 500 ? ": check TURNLOG_MODEL_URL and TURNLOG_MODEL" : "";
  return modelFailure("refused", answered + hint);
}

export class Model {
  readonly ref: ModelRef;
  /** How many tokens it takes, question and answer together. */
  readonly window: number;
  /** What each call has used, however it ended. One that the endpoint refused used nothing. */
  readonly calls: ModelCall[] = [];
  readonly #endpoint: { baseURL: string; apiKey: string | undefined };
  readonly #timeoutMs: number;

  /** The deployment pays, so `wanted` counts only if TURNLOG_MODEL lists it. Throws if none is set. */
  constructor(env: Env, wanted?: string | null) {
    const names = env.TURNLOG_MODEL?.split(",").map((name) => name.trim()) ?? [];
    const id = names.find((name) => name === wanted) || names[0];
    if (!id || !env.TURNLOG_MODEL_URL) {
      throw modelFailure(
        "not_configured",
        "no model is configured: set TURNLOG_MODEL_URL to an OpenAI-compatible endpoint, " +
          "TURNLOG_MODEL to a model there and, if it needs a key, TURNLOG_MODEL_KEY",
      );
    }
    this.ref = { id, providerID: "turnlog" };
    this.window = Number(env.TURNLOG_MODEL_WINDOW) || WINDOW_TOKENS;
    this.#endpoint = { baseURL: env.TURNLOG_MODEL_URL.trim(), apiKey: env.TURNLOG_MODEL_KEY };
    this.#timeoutMs = Number(env.TURNLOG_MODEL_TIMEOUT_MS) || TIMEOUT_MS;
  }

  /** Rejects with a `modelFailed` error alone. The time limit covers the SDK's retries too. */
  async ask(question: Question): Promise<Answer> {
    // Loaded late: most requests need no model, and the SDK is slow to start.
    const sdk = await import("./model-sdk.ts");
    const timeout = AbortSignal.timeout(this.#timeoutMs);
    const provider = sdk.createOpenAICompatible({ name: "turnlog", ...this.#endpoint });
    const { text, finishReason, usage } = await sdk
      .generateText({
        ...question,
        model: sdk.wrapLanguageModel({
          model: provider.chatModel(this.ref.id),
          middleware: sdk.extractReasoningMiddleware({ tagName: "think" }),
        }),
        abortSignal: AbortSignal.any([question.abortSignal, timeout]),
      })
      .catch((error: unknown) => {
        if (timeout.aborted || question.abortSignal.aborted) this.#estimate(question, "");
        if (timeout.aborted) {
          throw modelFailure("timeout", `the model gave no answer in ${this.#timeoutMs} ms`);
        }
        const cause = sdk.RetryError.isInstance(error) ? error.lastError : error;
        const fault = platformFaultOf(cause);
        if (fault?.reason === "invocation_limit")
          throw Object.assign(modelFailure("unreachable", fault.message), { cause });
        if (sdk.APICallError.isInstance(cause)) throw refusal(cause.statusCode, cause.responseBody);
        throw refusal(sdk.AISDKError.isInstance(cause) ? 200 : undefined);
      });
    if (usage.inputTokens === undefined) this.#estimate(question, text);
    else this.calls.push({ tokens: tokensOf(usage), isEstimate: false });
    if (text.trim() === "") throw modelFailure("bad_reply", "the model answered with no text");
    return { text: text.trim(), isCut: finishReason === "length" };
  }

  #estimate({ instructions = "", prompt }: Question, answer: string): void {
    const [input, output] = [estimateText(instructions + prompt), estimateText(answer)];
    this.calls.push({ tokens: { ...NO_TOKENS, input, output }, isEstimate: true });
  }
}
