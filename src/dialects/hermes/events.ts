import { interpreted } from "../../protocol/event-kinds.ts";
import type { KnownEvent, SessionEvent, WithInfo } from "../../protocol/events.ts";
import type { LiveInfo } from "../../protocol/hermes.ts";
import { type JsonObject, present } from "../../protocol/json.ts";
import type { ReplayedEvent } from "../../protocol/methods/live.ts";
import type { EventDetail } from "../../session/hermes/replay.ts";
import { fullInfo } from "../../transcript/hermes-info.ts";
import { failureOf, toolContext } from "../../transcript/hermes-view.ts";
import { displayKind, resultText, spokenText } from "../../transcript/parts.ts";

// Our events under Hermes' names. No translation depends on an earlier one, so a replay from any
// cursor gives what the live stream gave.

/** One of our events is up to this many of theirs. They take the `seq`s that end at its multiple. */
const STRIDE = 4;

export const toGatewaySeq = (seq: number): number => seq * STRIDE;

/** The last of our events that a client with this cursor has in full. */
export const fromGatewaySeq = (seq: number): number => Math.floor(seq / STRIDE);

type Named = [type: string, payload?: JsonObject];

const status = (kind: string, text: string): Named => ["status.update", { kind, text }];
const READY = status("status", "ready");

function infoAt({ seq, payload }: KnownEvent, { report, replies }: EventDetail): LiveInfo {
  return fullInfo((payload as WithInfo).info, replies[seq]?.measures ?? {}, report);
}

function ending(event: KnownEvent<"turn.completed">, detail: EventDetail): Named[] {
  const { outcome, cause } = event.payload;
  const { text = "", reasoning } = detail.replies[event.seq] ?? {};
  const info = infoAt(event, detail);
  const complete = {
    text,
    status: outcome === "interrupted" ? outcome : "complete",
    usage: info.usage,
    ...(reasoning && { reasoning }),
    ...(cause && { ...failureOf(cause), partial: text !== "" }),
  };
  return [
    ["message.complete", complete],
    ["session.info", info],
  ];
}

function toolEnding(event: KnownEvent<"session.tool.success" | "session.tool.failed">): Named {
  const { id: tool_id, name, content, metadata } = event.payload;
  const output = resultText(content);
  const error = event.type === "session.tool.failed" ? event.payload.error.message : undefined;
  return [
    "tool.complete",
    {
      tool_id,
      name,
      result: error === undefined ? output : { error, ...(output && { output }) },
      ...present({ summary: error }),
      ...(typeof metadata?.diff === "string" && { inline_diff: metadata.diff }),
    },
  ];
}

function named(event: KnownEvent, detail: EventDetail): Named[] {
  switch (event.type) {
    case "turn.started":
      return [["message.start"]];
    case "turn.completed":
      return ending(event, detail);
    case "session.text.delta":
      return [["message.delta", { text: event.payload.delta }]];
    case "session.reasoning.delta":
      return [["reasoning.delta", { text: event.payload.delta }]];
    case "session.text.ended":
    case "session.reasoning.ended": {
      const { text, streamed } = event.payload;
      const type = event.type === "session.text.ended" ? "message.delta" : "reasoning.delta";
      return streamed === undefined ? [] : [[type, { text: text.slice(streamed) }]];
    }
    case "session.message.appended": {
      const { message, copied } = event.payload;
      const text =
        message.type === "assistant" && !copied && displayKind(message) !== "hidden"
          ? spokenText(message)
          : "";
      return text ? [["message.interim", { text, already_streamed: false }]] : [];
    }
    case "session.tool.called": {
      const { id: tool_id, name, input: args } = event.payload;
      return [["tool.start", { tool_id, name, context: toolContext(args), args }]];
    }
    case "session.tool.success":
    case "session.tool.failed":
      return [toolEnding(event)];
    case "session.todo.updated":
      return [["todo.updated", { todos: event.payload.todos, revision: event.payload.revision }]];
    case "session.request.closed": {
      const { id, method, reason } = event.payload;
      return [["request.cancel", { id, method, reason }]];
    }
    case "session.updated": {
      const { title } = event.payload.changes;
      const info: Named = ["session.info", infoAt(event, detail)];
      return title ? [["session.title", { session_id: event.sessionId, title }], info] : [info];
    }
    case "session.retry.scheduled":
      return [status("lifecycle", `Retrying: ${event.payload.error.message}`)];
    case "session.turn.expired":
      return [status("process", "The agent stopped responding; waiting for another")];
    case "session.turn.resumed":
      return [status("process", "Continuing the turn")];
    case "session.compaction.started":
      return [status("compressing", "Compressing the context")];
    case "session.compaction.failed":
      return [READY];
    case "squash":
      return [["session.info", infoAt(event, detail)], READY];
    default:
      return [];
  }
}

export function translate(event: SessionEvent, detail: EventDetail): ReplayedEvent[] {
  const known = interpreted(event);
  return (known ? named(known, detail) : []).map(([type, payload], index, all) => ({
    type,
    session_id: event.sessionId,
    seq: toGatewaySeq(event.seq) - (all.length - 1 - index),
    ...(payload && { payload }),
  }));
}
