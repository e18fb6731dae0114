import type { ContentInputs } from "../../protocol/content-events.ts";
import { mintId } from "../../protocol/ids.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { ModelRef, StructuredError } from "../../protocol/messages.ts";
import type { PartKind } from "../../protocol/state.ts";
import type { AgentTurn } from "../agent-turn.ts";

// A step is one model call. A protocol that tells of its calls starts and ends each step itself.
// For one that does not, content opens a step, and the step ends when the model speaks after its
// tools' results. The service estimates each step that gives no count, until it is told their total.
// Such a protocol's model call is under way before it has a step: from the start of a run, and from its
// tools' last result. The service is told, so that it counts the call if the worker dies meanwhile.

export type StepEnding = ContentInputs["session.step.ended"];
export type Spend = Pick<StepEnding, "tokens" | "cost">;

interface Step {
  id: string;
  isInferred: boolean;
  ordinals: Record<PartKind, number>;
  /** The ordinals of the open parts, by kind and id. */
  parts: Map<string, number>;
  /** The part that has no id of its own, which anything else ends. */
  unnamed?: PartKind | undefined;
}

/** The steps of a reply, with their text, reasoning and usage. `TurnRecorder` adds tool calls. */
export abstract class StepRecorder {
  /** The model of the steps that start from now on. Default: the turn's. */
  model: ModelRef | undefined;

  protected readonly turn: AgentTurn;
  #step: Step | undefined;
  /** The ids of the steps of this run. */
  readonly #run = new Set<string>();
  #isRunning = false;
  /** The id for the step of the model call that has said nothing yet. */
  #awaited: string | undefined;
  /** That id, once a Stop or a redirect has ended its run. */
  #unheard: string | undefined;

  constructor(turn: AgentTurn) {
    this.turn = turn;
  }

  /** Whether every tool call of this step has its result, and there is one. */
  protected abstract hasResults(stepId: string): boolean;

  protected abstract hasOpenCalls(): boolean;

  /** The open step's message id. */
  get stepId(): string | undefined {
    return this.#step?.id;
  }

  /** Call when the agent is handed its prompt, unless it tells of each model call before making it. */
  beginRun(): void {
    this.#isRunning = true;
    this.awaitStep();
  }

  /** Begins a model call, and gives its message's id. It lasts until `endStep` or `failStep`. */
  startStep(id?: string): string {
    return this.#start(false, id).id;
  }

  /** Stores a call's count as soon as it is known. It then stands however the step ends. */
  count(spend: Spend): void {
    const step = this.#step ?? this.#start(false);
    step.isInferred = false;
    const payload = { assistantMessageID: step.id, ...spend };
    this.turn.emit({ type: "session.step.streamed", payload });
  }

  /** Ends the open step, if any. Its tool calls stay open. */
  endStep(ending: StepEnding = {}): Promise<void> {
    const step = this.#step;
    if (!step) return Promise.resolve();
    this.#step = undefined;
    return this.turn.endStep({ assistantMessageID: step.id, model: this.model, ...ending });
  }

  /** Ends the open step, if any, as failed. What it said is kept. */
  failStep(error: StructuredError, ending: StepEnding = {}): Promise<void> {
    if (!this.#step) return Promise.resolve();
    this.#step = undefined;
    return this.turn.emit({ type: "session.step.failed", payload: { ...ending, error } });
  }

  /** Ends the open step, and gives the ids of all since the run before, for `countTotal`. */
  endRun(ending?: StepEnding): string[] {
    this.endStep(ending);
    if (this.#awaited !== undefined) {
      this.turn.emit({ type: "session.step.awaited", payload: {} });
      if (this.turn.stepSignal.aborted) {
        this.#unheard = this.#awaited;
        this.#run.add(this.#awaited);
      }
    }
    [this.#isRunning, this.#awaited] = [false, undefined];
    const steps = [...this.#run];
    this.#run.clear();
    return steps;
  }

  /**
   * Says what these steps used in all, in place of their estimates. It works after a Stop too, and a
   * later total may include them again. With no steps, it counts one call.
   */
  async countTotal(steps: string[], { tokens, cost }: Spend): Promise<void> {
    const unheard = steps.filter((id) => id === this.#unheard);
    // The service estimates it, unless it has done so at the Stop.
    if (unheard.length > 0) await this.#sendTotal(unheard, {});
    if (tokens || cost)
      await this.#sendTotal(steps.length > 0 ? steps : [mintId("msg")], { tokens, cost });
  }

  /** Parts with different ids may be open side by side. */
  text(delta: string, id?: string): Promise<void> {
    return this.append("text", delta, id);
  }

  reasoning(delta: string, id?: string): Promise<void> {
    return this.append("reasoning", delta, id);
  }

  append(kind: PartKind, delta: string, id?: string): Promise<void> {
    if (delta === "") return Promise.resolve();
    const step = this.#content();
    const ordinal = step.parts.get(`${kind}:${id ?? ""}`) ?? this.startPart(kind, id);
    const payload = { assistantMessageID: step.id, ordinal, delta };
    return this.turn.emit({ type: `session.${kind}.delta`, payload });
  }

  /** Needed only for a part that may stay empty. Gives its ordinal. */
  startPart(kind: PartKind, id?: string, native?: JsonObject): number {
    const assistantMessageID = this.nextPart();
    const step = this.#content();
    const ordinal = step.ordinals[kind]++;
    step.parts.set(`${kind}:${id ?? ""}`, ordinal);
    if (id === undefined) step.unnamed = kind;
    const payload = { assistantMessageID, ordinal, native };
    this.turn.emit({ type: `session.${kind}.started`, payload });
    return ordinal;
  }

  /** Optional: a step's end ends its parts. `native` is what only your framework can read. */
  endPart(kind: PartKind, id?: string, more?: { text?: string; native?: JsonObject }): void {
    const step = this.#step;
    const key = `${kind}:${id ?? ""}`;
    const ordinal = step?.parts.get(key);
    if (!step || ordinal === undefined) return;
    step.parts.delete(key);
    const payload = { assistantMessageID: step.id, ordinal, ...more };
    this.turn.emit({ type: `session.${kind}.ended`, payload });
  }

  /** A text part that is whole at once, such as an empty one that holds a `file` in its `native`. */
  addPart(native: JsonObject, text?: string): void {
    this.startPart("text", undefined, native);
    this.endPart("text", undefined, { text });
  }

  /** Makes way for a new part or call, and gives the id of the step that it belongs to. */
  protected nextPart(startsStep = false): string {
    const step = startsStep ? this.#start(true) : this.#content();
    if (step.unnamed) this.endPart(step.unnamed);
    step.unnamed = undefined;
    return step.id;
  }

  /** Tells the service of a model call, if the agent can have nothing else to do now. */
  protected awaitStep(): void {
    const isBusy = this.#stepGoingOn() !== undefined || this.hasOpenCalls();
    if (!this.#isRunning || isBusy || this.turn.stepSignal.aborted) return;
    this.#awaited ??= mintId("msg");
    const payload = { assistantMessageID: this.#awaited, model: this.model };
    this.turn.emit({ type: "session.step.awaited", payload });
  }

  async #sendTotal(steps: string[], spend: Spend): Promise<void> {
    const { turn, model } = this;
    await turn.flush().catch(() => {});
    await turn.client.call("turn.usage", { session_id: turn.sessionId, steps, model, ...spend });
  }

  /** The open step, unless what the model says next is another call's. */
  #stepGoingOn(): Step | undefined {
    const step = this.#step;
    return step?.isInferred && this.hasResults(step.id) ? undefined : step;
  }

  #content(): Step {
    return this.#stepGoingOn() ?? this.#start(true);
  }

  #start(isInferred: boolean, id = this.#awaited ?? mintId("msg")): Step {
    this.endStep();
    this.#awaited = undefined;
    this.#step = { id, isInferred, ordinals: { text: 0, reasoning: 0 }, parts: new Map() };
    this.#run.add(id);
    this.turn.startStep({ assistantMessageID: id, model: this.model });
    return this.#step;
  }
}
