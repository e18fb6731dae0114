import { TurnlogError } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import type { Part } from "../../protocol/messages.ts";
import type { BatchChange } from "../../protocol/methods/batch.ts";
import { proseParts, toolPart } from "../../transcript/parts.ts";
import { openCall, withResult } from "../../transcript/tool-result.ts";
import { addTokens, NO_TOKENS } from "../../transcript/usage.ts";
import type { Draft } from "../draft.ts";
import { updateContent } from "../turn/content.ts";
import { assistantMessage } from "../turn/steps.ts";

// Additions to a stored assistant message. They log only what is new, as a stream does. During a
// turn a stream's events would be taken for the turn's own, so there they replace the content.

type Change<Op> = Extract<BatchChange, { op: Op }>;

/** Whether a stream's events can say all that the part holds. */
function isStreamable(part: Part): boolean {
  const holdsOnly = (...keys: string[]): boolean =>
    Object.keys(part).every((key) => ["type", "native", "time", ...keys].includes(key));
  if (part.type === "text" || part.type === "reasoning") return holdsOnly("text");
  return (
    part.type === "tool" && part.state.status === "running" && holdsOnly("id", "name", "state")
  );
}

function stream(draft: Draft, assistantMessageID: string, part: Part): void {
  if (part.type === "text" || part.type === "reasoning") {
    const ordinal = proseParts(assistantMessage(draft, assistantMessageID), part.type).length;
    const { text, native } = part;
    const place = { assistantMessageID, ordinal };
    draft.emit(`session.${part.type}.started`, place);
    draft.emit(`session.${part.type}.ended`, { ...place, text, ...present({ native }) });
  } else if (part.type === "tool" && part.state.status === "running") {
    const { id, name, native, state } = part;
    const call = { assistantMessageID, id, name };
    draft.emit("session.tool.input.started", call);
    const called = { input: state.input, executed: false, ...present({ native }) };
    draft.emit("session.tool.called", { ...call, ...called });
  }
}

export function extend(draft: Draft, { message_id, parts, tokens }: Change<"extend">): void {
  const { content, model, tokens: before = NO_TOKENS } = assistantMessage(draft, message_id);
  if (parts.length === 0 || (!draft.turn.current && parts.every(isStreamable))) {
    for (const part of parts) stream(draft, message_id, part);
  } else {
    updateContent(draft, { messageID: message_id, content: [...content, ...parts] });
  }
  if (!tokens) return;
  const extended = { id: message_id, tokens: addTokens(before, tokens) };
  draft.emit("session.usage.recorded", { cost: 0, tokens, model, extended });
}

export function settle(
  draft: Draft,
  { message_id, tool_call_id: id, result }: Change<"settle">,
): void {
  const message = assistantMessage(draft, message_id);
  const call = openCall(message.content, id);
  if (!call) throw new TurnlogError("notFound", `there is no open tool call "${id}"`);
  // A result event goes to the last call with its id, and some providers repeat ids.
  if (draft.turn.current || call !== toolPart(message, id)) {
    const content = message.content.map((part) =>
      part === call ? withResult(call, result) : part,
    );
    updateContent(draft, { messageID: message_id, content });
    return;
  }
  const { error, ...rest } = result;
  const payload = { assistantMessageID: message_id, id, name: call.name, executed: false, ...rest };
  if (error) draft.emit("session.tool.failed", { ...payload, error });
  else draft.emit("session.tool.success", payload);
}
