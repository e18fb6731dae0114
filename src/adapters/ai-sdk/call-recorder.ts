import {
  isDeepEqualData,
  type JSONValue,
  type ModelMessage,
  type ToolApprovalRequest,
  type ToolSet,
} from "ai";
import {
  type AgentTurn,
  type Approver,
  type Ask,
  approvalOf,
  approverOf,
  pause,
  storedCallId,
  type ToolCall,
  type TurnRecorder,
} from "../../client/index.ts";
import { isObject, present } from "../../protocol/json.ts";
import type { ToolPart } from "../../protocol/messages.ts";
import { PAGE_TOOL } from "../../transcript/page.ts";
import { toolInput } from "../../transcript/parts.ts";
import {
  type CallNative,
  callNative,
  partsOf,
  type StreamPart,
  storedNative,
  type ToolOutput,
} from "./native.ts";
import { uploadResultFiles } from "./tool-files.ts";
import { type MoreOfResult, storedItem, storedResult } from "./tool-output.ts";

type Outcome = Pick<StreamPart<"tool-result">, "toolCallId" | "input" | "providerMetadata">;

/** The longest that a call waits for its approval request. */
const HOLD_MS = 50;
/** The same for a request that is signed first, which is work for another thread of a busy machine. */
const SIGNED_HOLD_MS = 5000;

interface OpenCall extends ToolCall {
  native: CallNative;
  /** `native` as the service has it, in JSON. */
  stored?: string;
}

const isChanged = ({ native, stored }: OpenCall): boolean =>
  !stored || !isDeepEqualData(JSON.parse(JSON.stringify(native)), JSON.parse(stored));

/** As the SDK words it for the model. */
function errorText(error: unknown): string {
  if (error == null) return "unknown error";
  return typeof error === "string" || error instanceof Error
    ? String(error)
    : JSON.stringify(error);
}

/** Writes a turn's tool calls, their approvals and their results. */
export class CallRecorder {
  /** Where the provider's own open calls wait, if it has named a place. */
  container: string | undefined;
  /** Set only by a caller that stores the held call before its tool runs. */
  areApprovalsSigned = false;

  readonly #turn: AgentTurn;
  readonly #tools: ToolSet;
  readonly #approver: Approver;
  readonly #turnRecorder: TurnRecorder;
  /** Calls that were made and have no result. */
  readonly #open = new Map<string, OpenCall>();
  /** The newest call, held back for a moment so that it is stored once, with its approval request. */
  #held: string | undefined;
  #holding = new AbortController();
  /** The newest step's id, and the ids of its calls. */
  #made = { step: "", ids: new Set<string>() };

  constructor(
    turn: AgentTurn,
    turnRecorder: TurnRecorder,
    tools: ToolSet = {},
    approver?: Approver,
  ) {
    this.#turnRecorder = turnRecorder;
    this.#approver = approver;
    this.#turn = turn;
    this.#tools = tools;
    turn.deferRequests(() =>
      this.requests([...this.#open.values()].flatMap(({ native }) => native.approvalRequest ?? [])),
    );
  }

  isOpen(toolCallId: string): boolean {
    return this.#open.has(storedCallId(toolCallId));
  }

  /** The provider's own calls that have no result yet. */
  get waitingForProvider(): string[] {
    return [...this.#open.values()].flatMap(({ id, native }) =>
      native.providerExecuted ? id : [],
    );
  }

  /** Whether these messages hold one of them. */
  isWaitedIn(messages: readonly ModelMessage[]): boolean {
    const ids = this.waitingForProvider;
    if (ids.length === 0) return false;
    return partsOf(messages).some((it) => it.type === "tool-call" && ids.includes(it.toolCallId));
  }

  /** Whether one of the agent's tools has yet to return, as one that runs in the background. */
  get isRunning(): boolean {
    return this.#open.size > this.waitingForProvider.length;
  }

  /** Whether the results in these messages have all been written. */
  areSettled(messages: readonly ModelMessage[]): boolean {
    return !partsOf(messages).some((it) => it.type === "tool-result" && this.isOpen(it.toolCallId));
  }

  canRun(name: string): boolean {
    return this.#tools[name]?.execute !== undefined;
  }

  /** Takes over a call that an earlier lease left open. */
  adopt(part: ToolPart): void {
    const { id, name } = part;
    const native = callNative(part);
    this.#turnRecorder.adopt({ id, name, input: toolInput(part) });
    this.#open.set(id, {
      id,
      name,
      input: toolInput(part),
      native,
      stored: JSON.stringify(native),
    });
  }

  startInput(part: StreamPart<"tool-input-start">): void {
    // A page must know a dynamic tool as one from its first chunk, and only a whole call can say so.
    if (!part.dynamic && !this.isOpen(part.id))
      this.#turnRecorder.startCall(part.id, part.toolName);
  }

  call(assistantMessageID: string, part: StreamPart<"tool-call">, at: number): void {
    const { toolCallId, providerExecuted, providerMetadata, dynamic, title, toolMetadata } = part;
    const id = storedCallId(toolCallId);
    if (this.#made.step !== assistantMessageID)
      this.#made = { step: assistantMessageID, ids: new Set() };
    if (this.#made.ids.has(id) && !providerExecuted) {
      throw new Error(`The model gave two tool calls the same id, "${id}".`);
    }
    this.#made.ids.add(id);
    const value = part.invalid && typeof part.input !== "object" ? {} : part.input;
    const native: CallNative = {
      at,
      ...present({ providerExecuted, providerMetadata, title, toolMetadata }),
      ...(dynamic && !this.#turnRecorder.isStreaming(id) && { dynamic }),
      ...(id !== toolCallId && { toolCallId }),
      ...(!isObject(value) && { wrapped: true }),
      ...(part.toolName in this.#tools &&
        !this.canRun(part.toolName) &&
        !providerExecuted && { forPage: true }),
    };
    const input = isObject(value) ? value : { value };
    this.#open.set(id, { id, name: part.toolName, input, native });
    this.#held = id;
    this.#holding = new AbortController();
    const { signal } = this.#holding;
    // If this fails, the call stays held, and the stream's next part fails the turn with the cause.
    pause(this.areApprovalsSigned ? SIGNED_HOLD_MS : HOLD_MS, signal)
      .then(() => signal.aborted || this.storeHeld())
      .catch(() => {});
  }

  storeHeld(): void {
    if (this.#held !== undefined) this.store(this.#held);
    this.#held = undefined;
    this.#holding.abort();
  }

  /** Notes more of an open call. It is stored with the call's result, unless `store` comes first. */
  annotate(toolCallId: string, more: CallNative): void {
    const call = this.#open.get(storedCallId(toolCallId));
    if (call) call.native = { ...call.native, ...more };
  }

  /** Stores an open call, unless the service has all that is known of it. */
  store(id: string): void {
    const call = this.#open.get(id);
    if (!call || !isChanged(call)) return;
    const { native, stored: _stored, ...made } = call;
    const executed = native.providerExecuted === true;
    this.#turnRecorder.call({ ...made, executed, native: storedNative(native) });
    call.stored = JSON.stringify(native);
  }

  /** Notes that an open call needs an approval, and whose. */
  needsApproval(approvalRequest: ToolApprovalRequest): void {
    const call = this.#open.get(storedCallId(approvalRequest.toolCallId));
    if (!call) return;
    const { id, name, input } = call;
    const approver = approverOf(this.#approver, { id, name, input });
    this.annotate(id, { approvalRequest, ...(approver === "staff" && { approver }) });
  }

  async succeed(outcome: Outcome, returned: unknown): Promise<void> {
    const { toolCallId, input, providerMetadata } = outcome;
    const tool = this.#tools[this.#open.get(storedCallId(toolCallId))?.name ?? ""];
    if (tool?.toModelOutput) {
      const output = await tool.toModelOutput({ toolCallId, input, output: returned });
      const items = output.type === "content" ? output.value.map(storedItem) : [];
      const stored = await uploadResultFiles(this.#turn, items, returned ?? null);
      return this.settle(toolCallId, output, { providerMetadata, ...stored });
    }
    const output: ToolOutput =
      typeof returned === "string"
        ? { type: "text", value: returned }
        : { type: "json", value: returned as JSONValue };
    this.settle(toolCallId, output, { providerMetadata });
  }

  fail({ toolCallId, error, providerExecuted, providerMetadata }: StreamPart<"tool-error">): void {
    const output: ToolOutput = providerExecuted
      ? { type: "error-json", value: error as JSONValue }
      : { type: "error-text", value: errorText(error) };
    this.settle(toolCallId, output, { providerMetadata });
  }

  deny(toolCallId: string): void {
    const reason = this.#open.get(storedCallId(toolCallId))?.native.approvalResponse?.reason;
    this.settle(toolCallId, { type: "execution-denied", reason });
  }

  settle(toolCallId: string, output: ToolOutput, more?: MoreOfResult): void {
    const id = storedCallId(toolCallId);
    const call = this.#open.get(id);
    if (!call) return;
    this.#open.delete(id);
    const unstored = isChanged(call) ? storedNative(call.native) : undefined;
    this.#turnRecorder.settle(id, storedResult(output, more, unstored));
  }

  /** Before the turn's recorder fails every call that has no result, but for the `spared`. */
  forget(spared: string[] = []): void {
    this.storeHeld();
    for (const id of this.#open.keys()) if (!spared.includes(id)) this.#open.delete(id);
    this.#made.ids.clear();
  }

  /** What the open calls wait for: a person's approval, or the page to run them. */
  requests(asked: ToolApprovalRequest[]): Ask[] {
    const requests = [...this.#open.values()].flatMap(({ id, name, input, native }): Ask[] => {
      const call = { id, name, input };
      const request = asked.findLast(({ toolCallId }) => storedCallId(toolCallId) === call.id);
      if (request && !native.approvalResponse) {
        this.annotate(id, { approvalRequest: request });
        this.store(id);
        const params = { description: request.reason, choices: ["once", "deny"] };
        return [approvalOf(call, params, { approver: native.approver })];
      }
      const isForPage = call.name in this.#tools && !this.canRun(call.name);
      return isForPage && !native.providerExecuted
        ? [{ ...approvalOf(call), method: PAGE_TOOL }]
        : [];
    });
    // They open one by one, and a page stops listening once only staff are waited for.
    return requests.sort((a, b) => Number(a.approver === "staff") - Number(b.approver === "staff"));
  }
}
