import type { ContentInputs } from "../protocol/content-events.ts";
import type { ContentEvent, TurnEvent } from "../protocol/events.ts";
import type { FileReference } from "../protocol/file-references.ts";
import type { UploadedFile } from "../protocol/files.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Turn } from "../protocol/methods/turns.ts";
import type { ToolCall } from "./asking.ts";
import { deltaHead } from "./event-queue.ts";
import { toStructuredError } from "./failures.ts";
import { downloadFile, type UploadOptions, uploadFile } from "./files.ts";
import { contentOf } from "./tool-content.ts";
import type { TurnWriter } from "./turn-writer.ts";
import type { Turnlog } from "./turnlog.ts";

const TEXT = /* @__PURE__ */ deltaHead("session.text.delta");
const REASONING = /* @__PURE__ */ deltaHead("session.reasoning.delta");

/**
 * What a handler writes to its turn. Writes return at once and are sent in order. Awaiting one is
 * optional: it waits only while much is unsent, and rejects once the turn is over.
 */
export abstract class TurnReply {
  readonly client: Turnlog;
  readonly sessionId: string;
  /** Aborted when the turn is interrupted, suspended or failed, or its lease is lost. */
  readonly signal: AbortSignal;
  /** Tool calls that the service knows and that have no result yet. */
  protected readonly openCalls: Set<string>;
  readonly #writer: TurnWriter;
  readonly #leaving: AbortSignal | undefined;
  #hasStepEnded = false;

  constructor(client: Turnlog, turn: Turn, writer: TurnWriter, leaving?: AbortSignal) {
    this.client = client;
    this.sessionId = turn.session_id;
    this.signal = writer.stopped;
    this.openCalls = new Set(turn.pending.map(({ tool_call_id }) => tool_call_id));
    this.#writer = writer;
    this.#leaving = leaving;
  }

  protected abstract onToolEnded(): void;

  text(delta: string): Promise<void> {
    return this.#prose(TEXT, delta);
  }

  reasoning(delta: string): Promise<void> {
    return this.#prose(REASONING, delta);
  }

  /** Stores a file in the session, for `attach` or a tool's result. */
  upload(data: Blob | Uint8Array | string, options?: UploadOptions): Promise<UploadedFile> {
    return uploadFile(this.client, this.sessionId, data, { signal: this.signal, ...options });
  }

  /** The bytes of an uploaded file that a message names. */
  download(file: FileReference): Promise<Uint8Array<ArrayBuffer>> {
    return downloadFile(this.client, this.sessionId, file, { signal: this.signal });
  }

  /** Adds a file to the reply. */
  attach(file: UploadedFile): Promise<void> {
    this.emit({ type: "session.text.started", payload: { native: { file } } });
    return this.emit({ type: "session.text.ended", payload: { text: "" } });
  }

  /** Writes any event that `turn.append` takes. Throws at once if it is not JSON or too large. */
  emit(event: ContentEvent | TurnEvent): Promise<void> {
    if (event.type === "session.step.started") this.#beginStep();
    if (event.type === "session.step.ended") this.#hasStepEnded = true;
    const written = this.#writer.write(event);
    const { id } = event.payload;
    if (typeof id !== "string") return written;
    if (event.type === "session.tool.called") this.openCalls.add(id);
    if (event.type === "session.tool.success" || event.type === "session.tool.failed") {
      this.openCalls.delete(id);
      this.onToolEnded();
    }
    return written;
  }

  /** Call just before a model call, so that its wait for the first token counts as the model's. */
  startStep(start: ContentInputs["session.step.started"] = {}): Promise<void> {
    return this.emit({ type: "session.step.started", payload: start });
  }

  /** Ends one model call, with its `finish`, `tokens`, `cost` and `model`. */
  endStep(ending: ContentInputs["session.step.ended"] = {}): Promise<void> {
    return this.emit({ type: "session.step.ended", payload: ending });
  }

  /** Replaces the session's todo list. */
  todos(todos: JsonObject[]): Promise<void> {
    return this.emit({ type: "session.todo.updated", payload: { todos } });
  }

  /** Records that the model called a tool. A call that is open already is not recorded again. */
  toolCall({ id, name, input }: ToolCall): Promise<void> {
    if (this.openCalls.has(id)) return Promise.resolve();
    return this.emit({ type: "session.tool.called", payload: { id, name, input } });
  }

  /** Whether a tool call is recorded, and has no result yet. */
  isOpen(callId: string): boolean {
    return this.openCalls.has(callId);
  }

  /** A string is stored as it is, an uploaded file as a file, and anything else as JSON. */
  toolResult(id: string, output: unknown): Promise<void> {
    const content = contentOf(output);
    return this.emit({ type: "session.tool.success", payload: { id, content } });
  }

  toolError(id: string, error: unknown): Promise<void> {
    return this.emit({
      type: "session.tool.failed",
      payload: { id, error: toStructuredError(error) },
    });
  }

  /** Resolves once all that was written so far is stored; rejects if the turn is over. */
  async flush(): Promise<void> {
    await this.#writer.flush();
    this.signal.throwIfAborted();
  }

  /** Gives the turn to the next worker, with all that was written. It aborts `signal`; the handler should return. */
  release(): void {
    this.#writer.release();
  }

  /** Only the start of another step shows that the turn goes on, and so can be handed over. */
  #beginStep(): void {
    this.#hasStepEnded = false;
    if (this.#leaving?.aborted && this.openCalls.size === 0) this.release();
  }

  #prose(head: string, delta: string): Promise<void> {
    if (this.#hasStepEnded && delta !== "") this.#beginStep();
    if (typeof delta !== "string") throw new TypeError(`expected a string, got ${typeof delta}`);
    return delta === "" ? Promise.resolve() : this.#writer.writeDelta(head, delta);
  }
}
