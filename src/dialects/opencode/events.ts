import { z } from "zod";
import { interpreted } from "../../protocol/event-kinds.ts";
import type { KnownEvent, KnownType, SessionEvent } from "../../protocol/events.ts";
import { count, epochMs, jsonObject } from "../../protocol/fields.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { toMessageId, toSessionId } from "./ids.ts";
import * as closed from "./messages.ts";

// Our log as opencode's durable events. Each becomes one or none, so that both share their `seq`s.

const durableEvent = z.object({
  id: z.string().startsWith("evt_"),
  type: z.string(),
  created: epochMs,
  metadata: closed.ifValid(closed.metadata),
  durable: z.object({ aggregateID: z.string(), seq: count, version: z.int().min(1) }),
  data: z.looseObject({ sessionID: z.string() }),
});
export type DurableEvent = z.output<typeof durableEvent>;

const SECOND_VERSION: ReadonlySet<string> = new Set([
  "session.instructions.updated",
  "session.tool.success",
  "session.tool.failed",
]);

const { ifValid, messageId, reason, toolContent } = closed;
const asIs = z.looseObject({});
const inStep = z.looseObject({ assistantMessageID: messageId });
const wholeMs = closed.instant.transform(Math.trunc);
const text = z.string().catch("");

const shell = z.looseObject({
  shell: z.looseObject({
    id: closed.shellId,
    status: closed.shellStatus,
    cwd: text,
    shell: text,
    file: text,
    pid: ifValid(count),
    exit: ifValid(z.number()),
    signal: ifValid(z.string()),
    metadata: jsonObject.catch({}),
    time: z.object({ started: epochMs, completed: ifValid(epochMs) }).catch({ started: 0 }),
  }),
});

/** The events that keep their type, and how their payloads are closed. */
const CONTENT: Partial<Record<KnownType, z.ZodType<JsonObject>>> = {
  "session.step.started": inStep.extend({ started: wholeMs }),
  "session.step.first-token": inStep,
  "session.step.streamed": inStep,
  "session.step.ended": inStep.extend({ finish: closed.finish }),
  "session.step.failed": inStep.extend({ finish: ifValid(z.literal("content-filter")) }),
  "session.retry.scheduled": inStep.extend({ at: wholeMs }),
  "session.text.started": inStep,
  "session.text.ended": inStep,
  "session.reasoning.started": inStep,
  "session.reasoning.ended": inStep,
  "session.tool.input.started": inStep,
  "session.tool.input.ended": inStep,
  "session.tool.called": inStep,
  "session.tool.durable": inStep.extend({ data: z.unknown().default(null) }),
  "session.tool.success": inStep.extend({ content: toolContent }),
  "session.tool.failed": inStep.extend({ content: toolContent.optional() }),
  "session.compaction.started": z.looseObject({ reason, inputID: messageId }),
  "session.compaction.ended": z.looseObject({ reason, inputID: messageId }),
  "session.compaction.failed": z.looseObject({ reason, inputID: messageId }),
  "session.agent.selected": asIs,
  "session.model.selected": asIs,
  "session.moved": closed.place.extend({ projectID: z.string().catch("global") }),
  "session.synthetic": asIs,
  "session.instructions.updated": z.looseObject({
    delta: z.record(z.string(), z.string().regex(/^([a-f0-9]{64}|removed)$/)).catch({}),
  }),
  "session.skill.activated": asIs,
  "session.shell.started": shell,
  "session.shell.ended": shell,
  "session.message.content.updated": z.looseObject({ messageID: messageId, content: closed.parts }),
  "session.usage.recorded": z.looseObject({
    source: z.enum(["title", "compaction", "generate"]).catch("generate"),
  }),
};

/** A prompt as an item of opencode's inbox. */
export function inboxItem({ payload }: KnownEvent<"user_message.sent">): JsonObject {
  const { content, files, agents, skills, metadata, delivery = "queue" } = payload;
  return {
    type: "user",
    payload: { text: content, files: closed.files.parse(files), agents, skills, metadata },
    delivery: delivery === "queue" ? "queue" : "steer",
  };
}

type Translation = [type: string, data: JsonObject];

function inbox(what: string, id: string, data?: JsonObject): Translation {
  return [`session.inbox.${what}`, { inboxID: toMessageId(id), ...data }];
}

function ending({ payload: { outcome, cause } }: KnownEvent<"turn.completed">): Translation {
  const data = { succeeded: {}, failed: { error: cause }, interrupted: { reason: "user" } };
  return [`session.execution.${outcome}`, data[outcome]];
}

function update({ payload }: KnownEvent<"session.updated">): Translation | undefined {
  const { title, metadata, archived } = payload.changes;
  if (title != null) return ["session.renamed", { title }];
  if (metadata) return ["session.metadata.updated", { metadata }];
  if (archived === undefined) return undefined;
  return [archived ? "session.archived" : "session.unarchived", {}];
}

function translate(event: KnownEvent): Translation | undefined {
  switch (event.type) {
    case "user_message.sent":
      return inbox("enqueued", event.payload.messageId, { item: inboxItem(event) });
    case "turn.started":
      return inbox("delivered", event.payload.messageId);
    case "user_message.acknowledged":
      return event.payload.mergedInto === undefined
        ? ["session.execution.started", {}]
        : inbox("delivered", event.payload.messageId);
    case "user_message.completed":
      return event.payload.delivery && inbox("cancelled", event.payload.messageId);
    case "session.prompt.requeued":
      return inbox("delivery.changed", event.payload.messageID, { delivery: "queue" });
    case "turn.completed":
      return ending(event);
    case "session.rewound":
      return ["session.revert.committed", { to: toMessageId(event.payload.messageID) }];
    case "session.updated":
      return update(event);
    default: {
      const data = CONTENT[event.type]?.parse(event.payload);
      return data && [event.type, data];
    }
  }
}

function envelope(
  { sessionId, eventId, seq, timestamp, metadata }: Omit<KnownEvent, "type" | "payload">,
  [type, data]: Translation,
): DurableEvent {
  const sessionID = toSessionId(sessionId);
  return durableEvent.parse({
    id: eventId,
    type,
    created: timestamp,
    metadata,
    durable: { aggregateID: sessionID, seq, version: SECOND_VERSION.has(type) ? 2 : 1 },
    data: { ...data, sessionID },
  });
}

/** Undefined for a delta, and for an event that opencode has no word for. */
export function toDurable(stored: SessionEvent): DurableEvent | undefined {
  const event = interpreted(stored);
  const translation = event && translate(event);
  if (!event || !translation) return undefined;
  // opencode names a shell's message after its event; here it is named after the shell.
  const eventId =
    event.type === "session.shell.started" ? `evt_${event.payload.shell.id}` : event.eventId;
  return envelope({ ...event, eventId }, translation);
}

/** opencode's log starts with this, at the `seq` before our first. */
export function createdEvent(sessionId: string, info: closed.SessionInfo): DurableEvent {
  const { id, projectID, location, subpath, parentID, time } = info;
  const data = { projectID, location, subpath, parentID, slug: id, version: "turnlog" };
  const head = { sessionId, eventId: `evt_${id}`, seq: 0, timestamp: time.created };
  return envelope(head, ["session.created", data]);
}
