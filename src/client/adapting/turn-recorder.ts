import { isObject, type JsonObject, jsonOrNothing } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { StructuredError, ToolContent } from "../../protocol/messages.ts";
import { SUBAGENT } from "../../transcript/turn-state.ts";
import type { AgentTurn, AnsweredCall } from "../agent-turn.ts";
import {
  type Answer,
  type ApprovalOptions,
  type Approver,
  type Ask,
  approvalOf,
  approverOf,
  denialOf,
  isApproved,
  type ToolCall,
} from "../asking.ts";
import { contentOf } from "../tool-content.ts";
import { storeFile, withStoredFiles } from "./file-store.ts";
import { StepRecorder } from "./step-recorder.ts";

export const REDIRECTED: StructuredError = { type: "aborted", message: "The user changed course." };
/** For an approved call that its agent can no longer run. */
export const NOT_RUN: StructuredError = {
  type: "aborted",
  message: "The tool did not run, since the agent was restarted. Call it again if it is needed.",
};
const REPEATED = "The model call was repeated.";

/** A call's id as the transcript has it. Some gateways pack a signature into theirs. */
export const storedCallId = (id: string): string => id.slice(0, LIMITS.idLength);

export interface RecorderOptions {
  /** Who answers an approval: `customer`, the default, or `staff`; or a function of the call. */
  approver?: Approver;
}

export interface MadeCall {
  id: string;
  /** Default: that given to `startCall`. */
  name?: string | undefined;
  /** An object, or its JSON. Anything else is stored as `{value}`. Default: what was streamed. */
  input?: unknown;
  /** The model's provider runs it. */
  executed?: boolean | undefined;
  native?: JsonObject | undefined;
}

export type CallResult = { native?: JsonObject | undefined; metadata?: JsonObject | undefined } & (
  | { content: ToolContent[]; error?: undefined }
  | { error: StructuredError; content?: ToolContent[] | undefined }
);

interface OpenCall {
  name: string;
  streamed: string;
  /** Undefined while it streams. */
  input?: JsonObject;
}

function inputOf(given: unknown): JsonObject {
  const value = typeof given === "string" ? (jsonOrNothing(given || "{}") ?? given) : given;
  return isObject(value) ? value : { value };
}

/**
 * Writes an agent's stream to a turn, in whatever order it comes. What the service would refuse, such
 * as a second result, is left out. One recorder serves all the runs of a handler.
 */
export class TurnRecorder extends StepRecorder {
  readonly #approver: Approver;
  readonly #open = new Map<string, OpenCall>();
  /** The newest step's id, and the ids of its calls. */
  #made = { step: "", ids: new Set<string>() };

  constructor(turn: AgentTurn, { approver }: RecorderOptions = {}) {
    super(turn);
    this.#approver = approver;
    for (const call of turn.pending) if (turn.isOpen(call.id)) this.adopt(call);
  }

  /** Whether this call has begun, and has no result. */
  isOpen(id: string): boolean {
    return this.#open.has(storedCallId(id));
  }

  /** Whether its input is still streaming. */
  isStreaming(id: string): boolean {
    return this.isOpen(id) && !this.#open.get(storedCallId(id))?.input;
  }

  /** The calls that were made and have no result. */
  get openCalls(): ToolCall[] {
    return [...this.#open].flatMap(([id, { name, input }]) => (input ? { id, name, input } : []));
  }

  /** Takes over a call that an earlier lease left open. The `pending` ones are taken over already. */
  adopt({ id, name, input }: ToolCall): void {
    this.#open.set(id, { name, input, streamed: "" });
  }

  /** Begins a call whose input is going to stream. */
  startCall(callId: string, name: string): void {
    const id = storedCallId(callId);
    if (this.#open.has(id)) return;
    const assistantMessageID = this.#place(id);
    this.#open.set(id, { name, streamed: "" });
    const payload = { assistantMessageID, id, name };
    this.turn.emit({ type: "session.tool.input.started", payload });
  }

  appendInput(callId: string, delta: string): void {
    const id = storedCallId(callId);
    const call = this.#open.get(id);
    if (!call || call.input) return;
    call.streamed += delta;
    this.turn.emit({ type: "session.tool.input.delta", payload: { id, delta } });
  }

  /** Records a whole call, or ends one that streamed. For an open call, it replaces the input. */
  call({ id: callId, name: given, input: value, executed, native }: MadeCall): ToolCall {
    const id = storedCallId(callId);
    const open = this.#open.get(id);
    const name = open?.name ?? given ?? "unknown";
    const input = inputOf(value ?? open?.input ?? open?.streamed ?? "");
    const assistantMessageID = open ? undefined : this.#place(id);
    this.adopt({ id, name, input });
    const payload = { assistantMessageID, id, name, input, executed, native };
    this.turn.emit({ type: "session.tool.called", payload });
    return { id, name, input };
  }

  /** What a running call shows meanwhile. */
  progress(id: string, metadata: JsonObject): void {
    this.turn.emit({ type: "session.tool.progress", payload: { id: storedCallId(id), metadata } });
  }

  /** Gives a call its result or its error, as it is. */
  settle(callId: string, result: CallResult): void {
    const id = storedCallId(callId);
    if (!this.#open.has(id)) return;
    if (!result.error && this.isStreaming(id)) this.call({ id });
    this.#open.delete(id);
    this.turn.emit(
      result.error
        ? { type: "session.tool.failed", payload: { id, ...result } }
        : { type: "session.tool.success", payload: { id, ...result } },
    );
    this.awaitStep();
  }

  /** `settle` with a text or with content, whose large `data:` files are uploaded first. */
  async result(id: string, output: string | ToolContent[], metadata?: JsonObject): Promise<void> {
    if (!this.isOpen(id)) return;
    const isText = typeof output === "string";
    const content = isText ? contentOf(output) : await withStoredFiles(this.turn, output);
    this.settle(id, { content, metadata });
  }

  fail(id: string, message: string): void {
    this.settle(id, { error: { type: "tool.error", message } });
  }

  /** Adds a file to the reply, given a link or a `data:` URL. */
  async file(file: { uri: string; mime: string; name?: string | undefined }): Promise<void> {
    this.addPart({ file: (await storeFile(this.turn, file)) ?? file });
  }

  /** The request for an open call's approval, for `turn.suspend`. */
  approval(id: string, params?: JsonObject, options?: ApprovalOptions): Ask {
    const call = this.openCalls.find((it) => it.id === storedCallId(id)) ?? this.call({ id });
    return approvalOf(call, params, { approver: approverOf(this.#approver, call), ...options });
  }

  /** Asks for an open call's approval and waits, holding the turn. A denial becomes its result. */
  async approve(
    id: string,
    params?: JsonObject,
    options?: ApprovalOptions,
  ): Promise<Answer & { approved: boolean }> {
    const answer = await this.turn.request(this.approval(id, params, options));
    const approved = isApproved(answer.result);
    if (!approved) this.settle(id, { error: denialOf(answer.result) });
    return { ...answer, approved };
  }

  /** Like `approve`, for a call that the transcript does not hold, as one of a nested agent. */
  async approveAside(call: ToolCall, params?: JsonObject, options?: ApprovalOptions) {
    const ask = approvalOf(call, params, {
      approver: approverOf(this.#approver, call),
      ...options,
    });
    const answer = await this.turn.request({ ...ask, toolCallId: undefined });
    return { ...answer, approved: isApproved(answer.result) };
  }

  /**
   * After a suspension: the `pending` calls that have no result yet, with their answers durably used
   * up. A denied one gets its denial. Call it just before the approved ones run.
   */
  async takeAnswers(): Promise<AnsweredCall[]> {
    const answered = this.turn.pending.filter(({ id }) => this.isOpen(id));
    for (const { id, method, approved, result } of answered) {
      if (method === "approval" && !approved) this.settle(id, { error: denialOf(result) });
    }
    // A subagent's result is used up by `turn.delegate`, once the tool has it.
    const answers = answered.filter(({ method }) => method !== SUBAGENT);
    await Promise.all(answers.map(({ request_id }) => this.turn.acknowledge(request_id)));
    return answered;
  }

  /** Fails the open step and every call without a result, but for the `spared`. What was said is kept. */
  abandon(error: StructuredError, spared: string[] = []): void {
    this.#failCalls(error, spared);
    this.failStep(error);
  }

  /** The open step's model call is being made again. Its try is counted, and what it said is dropped. */
  retryStep(spared: string[] = []): void {
    const messageID = this.stepId;
    if (messageID === undefined) return;
    this.#failCalls({ type: "aborted", message: REPEATED }, spared);
    this.failStep({ type: "retried", message: REPEATED });
    this.#made.ids.clear();
    const payload = { messageID, content: [] };
    this.turn.emit({ type: "session.message.content.updated", payload });
    this.startStep(messageID);
  }

  protected override hasResults(stepId: string): boolean {
    const { step, ids } = this.#made;
    return step === stepId && ids.size > 0 && ids.values().every((id) => !this.#open.has(id));
  }

  protected override hasOpenCalls(): boolean {
    return this.#open.size > 0;
  }

  #failCalls(error: StructuredError, spared: string[]): void {
    for (const id of this.#open.keys()) if (!spared.includes(id)) this.settle(id, { error });
  }

  /** The step of a new call. One step cannot hold an id twice, so a repeat starts another. */
  #place(id: string): string {
    const step = this.nextPart(this.#made.step === this.stepId && this.#made.ids.has(id));
    if (this.#made.step !== step) this.#made = { step, ids: new Set() };
    this.#made.ids.add(id);
    return step;
  }
}
