import { isLongerThan } from "../../platform/long-json.ts";
import { fileIdOf, filesPath, fileUri } from "../../protocol/file-references.ts";
import type { AssistantMessage, Message, Part, ToolPart } from "../../protocol/messages.ts";
import type { Answer, OpenRequest } from "../../protocol/state.ts";
import { type AgUiMessage, toAgUiMessages } from "../../transcript/ag-ui/messages.ts";
import { attachedTo } from "../../transcript/attached.ts";
import { plainError } from "../../transcript/customer/messages.ts";
import { literal } from "../../transcript/markdown.ts";
import { PAGE_TOOL, pageResult } from "../../transcript/page.ts";
import { isOpenTool, toolInput, toolPart } from "../../transcript/parts.ts";
import { HISTORY_LENGTH, shortened } from "./long-messages.ts";
import type { Thread } from "./thread.ts";

/** A page that saw its call without the result that it has sent would run the tool again. */
function withAnswer(part: Part, answers: Answer[]): Part {
  if (part.type !== "tool" || !isOpenTool(part)) return part;
  const { result } = answers.find(({ tool_call_id }) => tool_call_id === part.id) ?? {};
  if (!result) return part;
  const input = toolInput(part);
  const { text, isError } = pageResult(result);
  if (isError) {
    const error = plainError({ type: "tool.error", message: text });
    return { ...part, state: { status: "error", input, error } };
  }
  return { ...part, state: { status: "completed", input, content: [{ type: "text", text }] } };
}

/** A thread in the ids and the addresses that its page knows. */
export class PageView {
  readonly #thread: Thread;
  readonly #origin: string;
  readonly #pass: string;
  /** Where each call id was first used. */
  readonly #firstUses = new Map<string, string>();

  constructor(thread: Thread, origin: string, pass: string) {
    this.#thread = thread;
    this.#origin = origin;
    this.#pass = pass;
  }

  /** Call it before naming a call, and again after a rewind. */
  nameCalls(): void {
    this.#firstUses.clear();
    for (const step of this.#thread.messages) {
      if (step.type !== "assistant") continue;
      for (const part of step.content) if (part.type === "tool") this.callId(step, part);
    }
  }

  /** The model's own id, unless an earlier call had it. */
  readonly callId = (step: AssistantMessage, call: ToolPart): string => {
    const place = `${step.id}:${step.content.indexOf(call)}`;
    if (!this.#firstUses.has(call.id)) this.#firstUses.set(call.id, place);
    return this.#firstUses.get(call.id) === place ? call.id : `${call.id}:${place}`;
  };

  /** The step that holds the call which a request of this session's own is about. */
  stepOf({ tool_call_id, via }: OpenRequest): AssistantMessage | undefined {
    const open = this.#thread.turn.current?.open_tools.find(({ id }) => id === tool_call_id);
    const step = open && via === undefined ? this.#thread.message(open.message_id) : undefined;
    return step?.type === "assistant" ? step : undefined;
  }

  callIdOf(request: OpenRequest): string | undefined {
    const step = this.stepOf(request);
    const call = step && toolPart(step, request.tool_call_id ?? "");
    return step && call && this.callId(step, call);
  }

  /** The open requests to run a tool, by the id of the call. */
  toolRequests(): Map<string, OpenRequest> {
    const asked = this.#thread.turn.requests.filter(({ method }) => method === PAGE_TOOL);
    return new Map(
      asked.flatMap((request) => {
        const id = this.callIdOf(request);
        return id === undefined ? [] : [[id, request]];
      }),
    );
  }

  messagesOf(message: Message): AgUiMessage[] {
    const { answers = [] } = this.#thread.turn.current ?? {};
    const results = answers.filter(({ method }) => method === PAGE_TOOL);
    const forPage = (part: Part): Part => this.#withLink(withAnswer(part, results));
    const shown =
      message.type === "assistant"
        ? { ...message, content: message.content.map(forPage) }
        : message;
    return toAgUiMessages(shown, { callId: this.callId, urlOf: (uri) => this.#urlOf(uri) });
  }

  /** As it can be sent in one event. */
  fitted(message: AgUiMessage, room = HISTORY_LENGTH): AgUiMessage {
    return isLongerThan(message, room) ? shortened(message) : message;
  }

  /** The newest of these messages that a page has room for. */
  history(messages: readonly Message[]): AgUiMessage[] {
    const kept: AgUiMessage[][] = [];
    let room = HISTORY_LENGTH;
    for (const message of messages.toReversed()) {
      const fitted = this.messagesOf(message).map((each) => this.fitted(each, room));
      room -= JSON.stringify(fitted).length;
      if (room < 0) break;
      kept.push(fitted);
    }
    return kept.reverse().flat();
  }

  /** The URI of the uploaded file that a page was shown at this address, or else the address. */
  uriOf(url: string): string {
    const folder = `${this.#origin}${filesPath(this.#thread.state.session.session_id)}/`;
    const uri = fileUri(url.slice(folder.length).split("?")[0] ?? "");
    return url.startsWith(folder) && fileIdOf(uri) ? uri : url;
  }

  /** AG-UI's replies are only text, so a file becomes a Markdown link. */
  #withLink(part: Part): Part {
    const file = attachedTo(part);
    if (part.type !== "text" || file?.kind !== "file") return part;
    const mark = /^image\/(png|jpeg|gif|webp)$/.test(file.mime) ? "!" : "";
    const url = this.#urlOf(file.uri).replace(/[\s<>\\]/g, encodeURIComponent);
    const link = `${mark}[${literal(file.name ?? file.mime)}](<${url}>)`;
    return { ...part, text: `${part.text}\n\n${link}\n\n` };
  }

  #urlOf(uri: string): string {
    const id = fileIdOf(uri);
    const { session_id } = this.#thread.state.session;
    return id ? `${this.#origin}${filesPath(session_id, id)}?pass=${this.#pass}` : uri;
  }
}
