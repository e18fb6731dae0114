import type { ContentInputs } from "../../protocol/content-events.ts";
import { overLimit, TurnlogError } from "../../protocol/errors.ts";
import type { ContentEvent } from "../../protocol/events.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { StructuredError, ToolPart } from "../../protocol/messages.ts";
import { toolPart } from "../../transcript/parts.ts";
import type { Draft } from "../draft.ts";
import { checkFiles } from "../files/references.ts";
import { stopAwaited } from "./busy-subagents.ts";
import { currentTurn } from "./current.ts";
import { assistantMessage, contentStep, endParts } from "./steps.ts";

// Tool calls. One stays open, across steps and leases, until it has a result or the turn ends.

export interface OpenCall {
  assistantMessageID: string;
  part: ToolPart;
}

type ToolEvent = Extract<ContentEvent, { type: `session.tool.${string}` }>;

export function openCall(draft: Draft, id: string): OpenCall | undefined {
  const open = draft.turn.current?.open_tools.find((tool) => tool.id === id);
  const part = open && toolPart(assistantMessage(draft, open.message_id), id);
  return part && { assistantMessageID: open.message_id, part };
}

function requireCall(draft: Draft, id: string): OpenCall {
  const call = openCall(draft, id);
  if (call) return call;
  throw new TurnlogError(
    "badParams",
    `id: no tool call "${id}" is open; to open one, give its \`name\``,
  );
}

function startCall(
  draft: Draft,
  given: ContentInputs["session.tool.input.started"],
  extra?: JsonObject,
): void {
  if (openCall(draft, given.id)) {
    throw new TurnlogError("badParams", `id: the tool call "${given.id}" is already open`);
  }
  if (currentTurn(draft).open_tools.length >= LIMITS.openToolCalls) {
    throw overLimit("openToolCalls", LIMITS.openToolCalls, "the number of open tool calls");
  }
  const step = contentStep(draft, given.assistantMessageID);
  if (toolPart(assistantMessage(draft, step.message_id), given.id)) {
    throw new TurnlogError("badParams", `id: this step already has a tool call "${given.id}"`);
  }
  if (given.assistantMessageID === undefined) endParts(draft);
  draft.emit(
    "session.tool.input.started",
    { ...given, assistantMessageID: step.message_id },
    extra,
  );
}

/** Starts the call that an event names, if it is new and the event says which tool it calls. */
function impliedCall(
  draft: Draft,
  {
    id,
    name,
    assistantMessageID,
  }: ContentInputs["session.tool.input.delta" | "session.tool.called"],
): OpenCall {
  if (name !== undefined && !openCall(draft, id))
    startCall(draft, { id, name, assistantMessageID });
  return requireCall(draft, id);
}

function call(draft: Draft, given: ContentInputs["session.tool.called"], extra?: JsonObject): void {
  const isNew = !openCall(draft, given.id);
  const { assistantMessageID, part } = impliedCall(draft, given);
  const { id, name } = part;
  if (isNew) {
    draft.emit("session.tool.input.ended", {
      assistantMessageID,
      id,
      text: JSON.stringify(given.input),
    });
  }
  draft.emit("session.tool.called", { executed: false, ...given, assistantMessageID, name }, extra);
}

export function writeToolEvent(draft: Draft, event: ToolEvent, extra?: JsonObject): void {
  switch (event.type) {
    case "session.tool.input.started":
      startCall(draft, event.payload, extra);
      return;
    case "session.tool.input.delta": {
      const { assistantMessageID } = impliedCall(draft, event.payload);
      draft.emit(event.type, { ...event.payload, assistantMessageID }, extra);
      return;
    }
    case "session.tool.called":
      call(draft, event.payload, extra);
      return;
    case "session.tool.progress":
    case "session.tool.durable": {
      // Progress often races with its call's result, and is worth nothing after it.
      const assistantMessageID = openCall(draft, event.payload.id)?.assistantMessageID;
      if (assistantMessageID)
        draft.emit(event.type, { ...event.payload, assistantMessageID }, extra);
      return;
    }
    case "session.tool.input.ended": {
      const { assistantMessageID } = requireCall(draft, event.payload.id);
      draft.emit(event.type, { ...event.payload, assistantMessageID }, extra);
      return;
    }
    case "session.tool.success":
    case "session.tool.failed": {
      const { assistantMessageID, part } = requireCall(draft, event.payload.id);
      if (part.state.status === "streaming" && event.type === "session.tool.success") {
        throw new TurnlogError(
          "badParams",
          `id: expected session.tool.called for "${part.id}" first`,
        );
      }
      checkFiles(draft, event.payload.content);
      if (event.type === "session.tool.failed") stopAwaited(draft, part.id);
      const filled = { executed: false, ...event.payload, assistantMessageID, name: part.name };
      draft.emit(event.type, filled, extra);
      return;
    }
  }
}

/** Gives an error result to every open call that `keeps` does not spare. */
export function failCalls(
  draft: Draft,
  error: StructuredError,
  keeps: (id: string) => boolean,
): void {
  for (const { id } of currentTurn(draft).open_tools) {
    if (!keeps(id)) writeToolEvent(draft, { type: "session.tool.failed", payload: { id, error } });
  }
}
