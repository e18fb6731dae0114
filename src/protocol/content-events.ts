import { z } from "zod";
import { count, epochMs, figure, id, jsonObject } from "./fields.ts";
import * as m from "./messages.ts";

// What an agent writes: opencode's content events, with their `data` as the payload.
// Fields that the service can fill in are optional here; logged-events.ts requires them.

const object = z.looseObject;
const inStep = object({ assistantMessageID: id.optional() });
const inPart = inStep.extend({ ordinal: count.optional() });
const inTool = inStep.extend({ id });
const executed = z.boolean().optional();

const partStarted = inPart.extend({ native: m.native });
const partDelta = inPart.extend({ delta: z.string() });
const partEnded = partStarted.extend({ text: z.string().optional() });

const stepEnding = inStep.extend({
  finish: m.finish.optional(),
  rawFinish: z.string().optional(),
  ...m.spend,
  native: m.native,
  snapshot: z.string().optional(),
  files: z.array(z.string()).optional(),
  agent: z.string().optional(),
  model: m.modelRef.optional(),
});

const toolResult = inTool.extend({
  name: z.string().optional(),
  executed,
  metadata: jsonObject.optional(),
  native: m.native,
});

const inCompaction = object({ inputID: id.optional() });
const compactionStage = inCompaction.extend({ reason: m.compactionReason.optional() });
const shell = object({ id: id.max(190), ...m.shellState });

export const contentEvents = {
  // For an agent that learns of a model call only from its output. It is in no log: see `awaitStep`.
  "session.step.awaited": object({
    assistantMessageID: id
      .optional()
      .describe("The step of a model call that has said nothing yet. Without it, there is none"),
    model: m.modelRef.optional(),
  }),
  "session.step.started": inStep.extend({
    agent: z.string().optional(),
    model: m.modelRef.optional(),
    started: epochMs.optional(),
    snapshot: z.string().optional(),
  }),
  "session.step.first-token": inStep,
  // The call has ended, and its tools may go on. Its count stands unless the step's ending gives one.
  "session.step.streamed": inStep.extend(m.spend),
  "session.step.ended": stepEnding,
  "session.step.failed": stepEnding.extend({ error: m.structuredError }),
  "session.retry.scheduled": inStep.extend(m.retry),

  "session.text.started": partStarted,
  "session.text.delta": partDelta,
  "session.text.ended": partEnded,
  "session.reasoning.started": partStarted,
  "session.reasoning.delta": partDelta,
  "session.reasoning.ended": partEnded,

  "session.tool.input.started": inTool.extend({ name: z.string() }),
  "session.tool.input.delta": inTool.extend({ delta: z.string(), name: z.string().optional() }),
  "session.tool.input.ended": inTool.extend({ text: z.string() }),
  "session.tool.called": inTool.extend({
    name: z.string().optional(),
    input: jsonObject,
    executed,
    native: m.native,
  }),
  "session.tool.progress": inTool.extend({ metadata: jsonObject }),
  "session.tool.durable": inTool.extend({ data: z.unknown() }),
  "session.tool.success": toolResult.extend({ content: z.array(m.toolContent) }),
  "session.tool.failed": toolResult.extend({
    error: m.structuredError,
    content: z.array(m.toolContent).optional(),
  }),

  "session.compaction.started": compactionStage,
  "session.compaction.delta": inCompaction.extend({ text: z.string() }),
  "session.compaction.ended": compactionStage.extend({
    text: z.string(),
    model: m.modelRef.optional(),
    native: m.native,
    ...m.spend,
  }),
  "session.compaction.failed": compactionStage.extend({ error: m.structuredError, ...m.spend }),

  "session.agent.selected": object({ agent: z.string(), previous: z.string().optional() }),
  "session.model.selected": object({ model: m.modelRef, previous: m.modelRef.optional() }),
  "session.moved": m.place,
  "session.synthetic": object({ ...m.note, metadata: jsonObject.optional() }),
  "session.instructions.updated": object({ text: z.string().optional() }),
  "session.skill.activated": object({ id: z.string(), name: z.string(), text: z.string() }),
  "session.shell.started": object({ shell }),
  "session.shell.ended": object({ shell, output: m.shellOutput }),
  "session.message.content.updated": object({ messageID: id, content: z.array(m.part) }),
  "session.usage.recorded": object({
    source: z.string().optional().describe("What the call was for, unless it is the open step's"),
    estimated: z.boolean().optional(),
    cost: figure,
    tokens: m.tokenUsage,
    model: m.modelRef.optional(),
  }),
  "session.todo.updated": object({ todos: z.array(jsonObject), revision: count.optional() }),
  "session.request.updated": object({ id, params: jsonObject }),
};

type ContentType = keyof typeof contentEvents;

/** The payloads as an agent sends them. */
export type ContentInputs = { [T in ContentType]: z.input<(typeof contentEvents)[T]> };

/** The same once admitted, when `tokens` has all its counts. */
export type AdmittedPayloads = { [T in ContentType]: z.output<(typeof contentEvents)[T]> };
