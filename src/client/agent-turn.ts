import type { JsonObject } from "../protocol/json.ts";
import type { Message, UserMessage } from "../protocol/messages.ts";
import type { PendingCall, Signal, Turn } from "../protocol/methods/turns.ts";
import type { ModelChoice, SessionInfo } from "../protocol/state.ts";
import {
  type Answer,
  type ApprovalOptions,
  type Ask,
  approvalOf,
  denialOf,
  isApproved,
  type ToolCall,
} from "./asking.ts";
import { type CompactOptions, compaction } from "./compacting.ts";
import { type Delegate, type Delegated, Delegations } from "./delegating.ts";
import type { Lease } from "./lease.ts";
import { readContext } from "./lists.ts";
import { uploadedContentOf } from "./tool-content.ts";
import { TurnReply } from "./turn-reply.ts";
import type { TurnWriter } from "./turn-writer.ts";
import type { Turnlog } from "./turnlog.ts";

/** A tool call that was asked about under an earlier lease, and has its answer now. */
export interface AnsweredCall extends PendingCall, ToolCall {
  approved: boolean;
}

export interface TurnCorrection {
  id: string;
  type: "steer" | "redirect";
  text: string;
}

/** The turn that a handler works on: what it was given, and how it waits for people and subagents. */
export class AgentTurn extends TurnReply {
  readonly tenant: string;
  readonly turnId: string;
  /** For the calls that need it while the turn is held, such as `session.compress`. */
  readonly lease: string;
  /** 1, or more after an agent died; `context` then ends with what that one wrote. */
  readonly attempt: number;
  /** An agent has had this turn before: it died, waited for a person or a subagent, or handed it over. */
  readonly resumed: boolean;
  readonly session: SessionInfo;
  readonly model: ModelChoice | null;
  readonly prompt: UserMessage;
  /** What to send the model, the prompt included. `reload` brings it up to date. */
  context: Message[];
  /** Answered tool calls that need a result before the model is called again. */
  readonly pending: AnsweredCall[];
  /** Answers to what was asked, about no tool call, before the turn was suspended. */
  readonly answers: Signal[];

  readonly #lease: Lease;
  readonly #writer: TurnWriter;
  readonly #waiting = new Map<string, () => void>();
  readonly #delegations: Delegations;
  /** The ids of `pending` calls whose answers have not been used up. */
  readonly #untaken: Set<string>;
  #step = new AbortController();

  constructor(
    client: Turnlog,
    turn: Turn,
    lease: Lease,
    writer: TurnWriter,
    leaving?: AbortSignal,
  ) {
    super(client, turn, writer, leaving);
    this.tenant = turn.tenant;
    this.turnId = turn.turn_id;
    this.lease = turn.lease;
    this.attempt = turn.attempt;
    this.resumed = turn.resumed;
    this.session = turn.session;
    this.model = turn.model;
    this.prompt = turn.prompt;
    this.context = turn.context;
    this.pending = turn.pending.map((call) => ({
      ...call,
      id: call.tool_call_id,
      approved: isApproved(call.result),
    }));
    this.answers = turn.signals.filter(
      ({ id, type }) => type === "answer" && !turn.pending.some((call) => call.request_id === id),
    );
    this.#lease = lease;
    this.#writer = writer;
    this.#untaken = new Set(this.pending.map(({ id }) => id));
    this.#delegations = new Delegations({
      lease,
      signal: this.signal,
      openCalls: this.openCalls,
      isUntaken: (id) => this.#untaken.has(id),
      suspend: (requests) => this.suspend(requests),
      flush: () => this.flush(),
      acknowledge: (id) => this.acknowledge(id),
      release: () => this.release(),
    });
    lease.onSignal = ({ id, type }) => {
      if (type === "redirect") this.#step.abort();
      this.#waiting.get(id)?.();
    };
    this.signal.addEventListener("abort", () => {
      this.#step.abort(this.signal.reason);
      for (const wake of this.#waiting.values()) wake();
    });
    if (this.corrections.some(({ type }) => type === "redirect")) this.#step.abort();
  }

  /** Like `signal`, but a redirect aborts it too. `takeCorrections` then makes a new one. */
  get stepSignal(): AbortSignal {
    return this.#step.signal;
  }

  /** Steers and redirects not taken yet. Any left when the turn ends become the next prompts. */
  get corrections(): TurnCorrection[] {
    return [...this.#lease.signals.values()].flatMap(({ id, type, text = "" }) =>
      type === "answer" ? [] : [{ id, type, text }],
    );
  }

  /** Takes the corrections. They enter the transcript after all that was written so far. */
  takeCorrections(): TurnCorrection[] {
    const taken = this.corrections;
    for (const { id } of taken) this.#take(id);
    if (this.#step.signal.aborted && !this.signal.aborted) this.#step = new AbortController();
    return taken;
  }

  /**
   * Runs a tool once its call is stored, and records what it returns or throws. For a `pending`
   * call the answer is used up first, so that no later attempt runs the tool again.
   */
  async runTool<T>(call: ToolCall, run: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    this.toolCall(call);
    const answered = this.pending.find(({ id }) => id === call.id);
    await (answered ? this.acknowledge(answered.request_id) : this.flush());
    try {
      const output = await run(this.signal);
      const content = await uploadedContentOf(output, (file) => this.upload(file));
      this.emit({ type: "session.tool.success", payload: { id: call.id, content } });
      return output;
    } catch (error) {
      this.toolError(call.id, error);
      throw error;
    }
  }

  /** Reads `context` again, with all that was written so far. */
  async reload(): Promise<Message[]> {
    const { client, sessionId: session_id, signal } = this;
    await this.flush();
    this.context = await readContext(client, { session_id }, { signal });
    return this.context;
  }

  /**
   * Replaces the older part of the context with a summary, and reads `context` again, with all that
   * was written so far. Call it between model calls. False if there was too little to summarise.
   */
  async compact(options: CompactOptions = {}): Promise<boolean> {
    const { client, sessionId: session_id, lease, signal } = this;
    const request = await compaction(await this.reload(), options);
    if (!request) return false;
    await this.flush();
    const params = { session_id, lease, omit_messages: true, ...request };
    const { compressed } = await client.call("session.compress", params, { signal });
    if (compressed) await this.reload();
    return compressed;
  }

  /** Durably uses up an answer. Await it just before running an approved `pending` call. */
  acknowledge(requestId: string): Promise<void> {
    this.#take(requestId);
    return this.flush();
  }

  /** Asks a person and waits, holding the lease. Resolves with the answer, or null on timeout. */
  async ask(request: Ask): Promise<JsonObject | null> {
    return (await this.request(request)).result;
  }

  /** Like `ask`, and also says who answered. */
  async request(request: Ask): Promise<Answer> {
    const id = await this.#request(request, false);
    if (!this.#lease.signals.has(id) && !this.signal.aborted) {
      await new Promise<void>((wake) => this.#waiting.set(id, wake));
      this.#waiting.delete(id);
    }
    const { result = null, answered_by } = this.#lease.signals.get(id) ?? {};
    await this.acknowledge(id);
    return { result, answered_by };
  }

  /** Records a tool call, asks for its approval and waits. A denial becomes the call's result. */
  async approve(call: ToolCall, params?: JsonObject, options?: ApprovalOptions): Promise<boolean> {
    this.toolCall(call);
    const answer = await this.ask(approvalOf(call, params, options));
    if (isApproved(answer)) return true;
    const error = denialOf(answer);
    this.emit({ type: "session.tool.failed", payload: { id: call.id, error } });
    return false;
  }

  /**
   * Asks and gives the turn back; the handler should return. After the last answer a handler gets
   * the turn again, with `pending` and `answers`. Resolves with the requests' ids.
   */
  async suspend(requests: Ask | Ask[]): Promise<string[]> {
    const all = [requests].flat();
    if (all.length === 0) throw new TypeError("suspend: expected at least one request");
    const ids: string[] = [];
    for (const request of all)
      ids.push(await this.#request(request, ids.length === all.length - 1));
    return ids;
  }

  /**
   * Runs a prompt in a subagent, and gives its result. When nothing else is running, the turn is
   * given back meanwhile: this rejects, and once the subagent has finished a handler gets the turn
   * again, in which the same call resolves at once. A tool call that it serves is then `pending`.
   */
  delegate(task: Delegate): Promise<Delegated> {
    return this.#delegations.run(task);
  }

  /**
   * For an adapter that suspends only at the end of a step. If a tool of that step waits for a
   * subagent, the turn is suspended sooner, with the requests that this then gives.
   */
  deferRequests(requests: () => Ask[]): void {
    this.#delegations.deferred = requests;
  }

  protected override onToolEnded(): void {
    void this.#delegations.review();
  }

  #take(signalId: string): void {
    for (const { id, request_id } of this.pending)
      if (request_id === signalId) this.#untaken.delete(id);
    this.#lease.signals.delete(signalId);
    this.#writer.acknowledge(signalId);
  }

  async #request(request: Ask, suspend: boolean): Promise<string> {
    const { method, params, approver, toolCallId: tool_call_id, timeoutMs: timeout_ms } = request;
    await this.flush();
    const ask = () =>
      this.#lease.call("turn.ask", { method, params, approver, tool_call_id, timeout_ms, suspend });
    return (await (suspend ? this.#lease.release("suspended", ask) : ask())).request_id;
  }
}
