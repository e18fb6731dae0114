import { z } from "zod";
import { contentEvents } from "./content-events.ts";
import { count, id } from "./fields.ts";
import { lifecycleEvents } from "./lifecycle-events.ts";
import { structuredError, tokenUsage, userMessage } from "./messages.ts";
import { serviceEvents, silentSince } from "./service-events.ts";
import { modelChoice, step, turnOutcome, usageTotals } from "./state.ts";

// The payload of every known event as the log holds it: what its writer gave, and what the service
// filled in or added.

export const promptDetail = z
  .object(userMessage.shape)
  .pick({ files: true, agents: true, skills: true, metadata: true, hidden: true, author: true })
  .extend({ model: modelChoice.optional() });

const chosenModel = modelChoice.optional();

/** The keys that the service adds to the lifecycle events that it writes itself. */
export const lifecycleAdditions = {
  "user_message.sent": {
    ...promptDetail.shape,
    delivery: z.enum(["queue", "steer", "redirect"]).optional(),
    offset: count.optional().describe("Of a correction: UTF-16 units of reply text before it"),
  },
  "user_message.acknowledged": {
    chosenModel,
    mergedInto: z.string().optional().describe("Marks a correction, and names its turn's prompt"),
  },
  "user_message.completed": {
    delivery: z.literal("queue").optional().describe("Marks a prompt that never left the queue"),
  },
  "turn.started": { fromSeq: count, chosenModel },
  "turn.completed": {
    outcome: turnOutcome,
    cause: structuredError.optional(),
    silentSince,
  },
};

const lifecycle = lifecycleEvents;
const added = lifecycleAdditions;
const { "session.step.awaited": _neverLogged, ...content } = contentEvents;

const inStep = { assistantMessageID: true } as const;
const ofModel = { ...inStep, agent: true, model: true } as const;
const inPart = { ...inStep, ordinal: true } as const;
const ofTool = { ...inStep, name: true, executed: true } as const;
const ofCompaction = { inputID: true, reason: true } as const;

const estimated = {
  estimate: z
    .object({ tokens: tokenUsage, cost: z.number() })
    .optional()
    .describe("What the ledger counts for a call that gave no count"),
};

const correction = z
  .object({
    step: z.string().describe("The first of the steps that it is about"),
    at: z.number(),
    agent: z.string().optional(),
    totals: usageTotals.extend({ calls: z.int() }),
    estimatedCalls: z.int(),
  })
  .optional()
  .describe("From `turn.usage`: what the ledger adds. Any figure may be negative");

const partEnded = content["session.text.ended"].required({ ...inPart, text: true }).extend({
  streamed: count.optional().describe("How much of the text came as deltas, if this adds to that"),
});

export const loggedEvents = {
  ...lifecycle,
  "user_message.sent": lifecycle["user_message.sent"].extend(added["user_message.sent"]),
  "user_message.acknowledged": lifecycle["user_message.acknowledged"].extend(
    added["user_message.acknowledged"],
  ),
  "user_message.completed": lifecycle["user_message.completed"].extend(
    added["user_message.completed"],
  ),
  "turn.started": lifecycle["turn.started"].extend(added["turn.started"]),
  "turn.completed": lifecycle["turn.completed"].extend(added["turn.completed"]),

  ...content,
  "session.step.started": content["session.step.started"]
    .required({ ...ofModel, started: true })
    .extend({
      firstOrdinal: step.shape.first_ordinal.optional(),
      textBefore: step.shape.text_before,
    }),
  "session.step.first-token": content["session.step.first-token"].required(inStep),
  "session.step.streamed": content["session.step.streamed"].required(inStep),
  "session.step.ended": content["session.step.ended"].required(ofModel).extend(estimated),
  "session.step.failed": content["session.step.failed"].required(ofModel).extend(estimated),
  "session.usage.recorded": content["session.usage.recorded"].extend({
    correction,
    extended: z
      .object({ id, tokens: tokenUsage })
      .optional()
      .describe("The message that `extend` added these tokens to, and its count since"),
  }),
  "session.retry.scheduled": content["session.retry.scheduled"].required(inStep),

  "session.text.started": content["session.text.started"].required(inPart),
  "session.text.delta": content["session.text.delta"].required(inPart),
  "session.text.ended": partEnded,
  "session.reasoning.started": content["session.reasoning.started"].required(inPart),
  "session.reasoning.delta": content["session.reasoning.delta"].required(inPart),
  "session.reasoning.ended": partEnded,

  "session.tool.input.started": content["session.tool.input.started"].required(inStep),
  "session.tool.input.delta": content["session.tool.input.delta"].required(inStep),
  "session.tool.input.ended": content["session.tool.input.ended"].required(inStep),
  "session.tool.called": content["session.tool.called"].required(ofTool),
  "session.tool.progress": content["session.tool.progress"].required(inStep),
  "session.tool.durable": content["session.tool.durable"].required(inStep),
  "session.tool.success": content["session.tool.success"].required(ofTool),
  "session.tool.failed": content["session.tool.failed"].required(ofTool),

  "session.compaction.started": content["session.compaction.started"].required(ofCompaction),
  "session.compaction.delta": content["session.compaction.delta"].required({ inputID: true }),
  "session.compaction.ended": content["session.compaction.ended"].required(ofCompaction),
  "session.compaction.failed": content["session.compaction.failed"].required(ofCompaction),

  "session.todo.updated": content["session.todo.updated"].required({ revision: true }),

  ...serviceEvents,
};
