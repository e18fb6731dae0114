import {
  type RequestUsage,
  type RunStreamEvent,
  type StreamEventResponseCompleted,
  Usage,
} from "@openai/agents-core";
import {
  type AgentTurn,
  type FileFitter,
  type Part,
  type RecorderOptions,
  type Spend,
  type TokenUsage,
  TurnRecorder,
} from "../../client/index.ts";
import { View } from "../../transcript/foreign/view.ts";
import { blocks, fields, textOr } from "../../transcript/loose-json.ts";
import { resultText, toolInput } from "../../transcript/parts.ts";
import { holdStream } from "./model-gate.ts";
import { showItem } from "./show-item.ts";
import { tokensOf } from "./usage.ts";

export interface RunRecordOptions extends RecorderOptions {
  /** What a model call cost, for `usage.report`. Default 0. */
  cost?: ((call: { model: string; tokens: TokenUsage }) => number) | undefined;
}

export const shown = (item: unknown) => showItem(item, new View(), 0);

const countOf = (it: RequestUsage): string => `${it.inputTokens}/${it.outputTokens}`;

/** Writes the events of the framework's runs to a turn. */
export class RunRecorder extends TurnRecorder {
  /** Input guardrails run beside the model, whose answer must wait until they have passed the prompt. */
  hasPromptPassed = (): boolean => true;

  readonly #files: FileFitter;
  readonly #cost: RunRecordOptions["cost"];
  /** What the open step has streamed. A whole response adds only what did not stream. */
  #streamed = { text: "", reasoning: "" };
  #hasStarted = false;
  /** Whether an output guardrail is going to judge the open step's text, which must wait for that. */
  #isGuarded = false;
  /** The deltas that came before the input guardrails had passed the prompt. */
  #early: [kind: "text" | "reasoning", delta: string][] = [];
  /** The final answer, while it awaits its guardrails. */
  #held: { parts: Part[]; spend: Spend } | undefined;
  readonly #stepCounts: string[] = [];

  constructor(turn: AgentTurn, options: RunRecordOptions, files: FileFitter) {
    super(turn, options);
    this.#files = files;
    this.#cost = options.cost;
  }

  /** Just before a model call. Its name is corrected once the response gives one. */
  beginCall(model: unknown, isGuarded: boolean): void {
    this.#held = undefined;
    this.#isGuarded = isGuarded;
    if (typeof model === "string" && model) this.#name(model);
    // A request that was refused said nothing, and the next takes its step.
    if (this.stepId === undefined || this.#hasStarted) this.startStep();
    this.#hasStarted = false;
    this.#streamed = { text: "", reasoning: "" };
    this.#early = [];
  }

  /**
   * Call when a run has completed, and so has passed its guardrails. `fallback` is an error handler's
   * answer, which they then judged in place of the model's.
   */
  releaseAnswer(fallback: string | undefined): void {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.#finishStep(fallback === undefined ? held.parts : [], held.spend);
    if (!fallback) return;
    this.startStep();
    this.text(fallback);
    this.endStep({ tokens: tokensOf([]) });
  }

  /** Counts those of a run's requests that were no step, as the calls of an agent that is a tool. */
  countAside(source: string, requests: RequestUsage[] = []): void {
    for (const request of requests) {
      const step = this.#stepCounts.indexOf(countOf(request));
      if (step >= 0) this.#stepCounts.splice(step, 1);
      else
        this.turn.emit({
          type: "session.usage.recorded",
          payload: { source, model: this.model, ...this.#spend([request]) },
        });
    }
  }

  #spend(requests: RequestUsage[]): Required<Spend> {
    const tokens = tokensOf(requests);
    return { tokens, cost: this.#cost?.({ model: this.model?.id ?? "unknown", tokens }) ?? 0 };
  }

  async write(event: RunStreamEvent): Promise<void> {
    if (event.type === "run_item_stream_event") return this.#result(event.item.rawItem);
    if (event.type !== "raw_model_stream_event") return;
    const { data } = event;
    if (data.type === "response_started") this.#restart();
    else if (data.type === "output_text_delta") this.#say("text", data.delta);
    else if (data.type === "response_done") this.#response(data);
    else this.#providerEvent(data.event);
  }

  #name(id: string): void {
    this.model = { id, providerID: "openai" };
  }

  /** A second response for one call is a retry. */
  #restart(): void {
    if (this.#hasStarted) this.retryStep();
    this.#hasStarted = true;
    this.#files.accepted(this);
    this.#streamed = { text: "", reasoning: "" };
    this.#early = [];
  }

  #say(kind: "text" | "reasoning", delta: string): void {
    if (kind === "text" && this.#isGuarded) return;
    this.#early.push([kind, delta]);
    if (!this.hasPromptPassed()) return;
    for (const [part, text] of this.#early.splice(0)) {
      this.#streamed[part] += text;
      this.append(part, text);
    }
  }

  /** The model's name and its reasoning come only in the events of OpenAI's two APIs. */
  #providerEvent(value: unknown): void {
    const { type, delta, choices, response, model = fields(response).model } = fields(value);
    if (typeof model === "string" && model) this.#name(model);
    const isReasoning = /^response\.reasoning(_summary)?_text\.delta$/.test(textOr(type));
    this.#say(
      "reasoning",
      textOr(isReasoning ? delta : fields(blocks(choices)[0]?.delta).reasoning),
    );
  }

  #response(event: StreamEventResponseCompleted): void {
    const parts = event.response.output.map(shown).flatMap((it) => ("parts" in it ? it.parts : []));
    const usage = new Usage();
    usage.add(new Usage(event.response.usage));
    const requests = usage.requestUsageEntries ?? [];
    this.#stepCounts.push(...requests.map(countOf));
    // Without a count from the provider, the service estimates one.
    const spend = requests.length > 0 ? this.#spend(requests) : {};
    const isFinal = parts.every((part) => part.type !== "tool" || part.executed);
    const isEarly = !this.hasPromptPassed() && parts.some(({ type }) => type === "text");
    if ((this.#isGuarded || isEarly) && isFinal) {
      if (requests.length > 0) this.count(spend);
      this.#held = { parts, spend };
      return;
    }
    this.#finishStep(parts, spend);
    if (this.openCalls.length > 0) holdStream(event, this.turn.flush());
  }

  #finishStep(parts: Part[], spend: Spend): void {
    const streamed = { ...this.#streamed };
    for (const [index, part] of parts.entries()) {
      if (part.type === "text" || part.type === "reasoning") {
        if (streamed[part.type] === "") this.append(part.type, part.text, `whole-${index}`);
      } else if (part.type === "tool") {
        const { name, executed, state } = part;
        const { id } = this.call({
          id: part.id || `call_${index}`,
          name,
          input: toolInput(part),
          executed,
        });
        if (state.status === "completed") this.settle(id, { content: state.content });
        if (state.status === "error") this.settle(id, { error: state.error });
      }
    }
    this.endStep(spend);
  }

  async #result(item: unknown): Promise<void> {
    const it = shown(item);
    if (!("result" in it)) return;
    const { content = [], error } = it.result;
    if (error) return this.fail(it.call.id, resultText(content) || error.message);
    await this.result(it.call.id, content);
  }
}
