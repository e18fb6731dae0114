import { z } from "zod";
import { actor, checkAgent, POOL } from "../access.ts";
import { badParam } from "../errors.ts";
import { turnEvent } from "../events.ts";
import { count, endpointUrl, epochMs, figure, flag, id, jsonObject } from "../fields.ts";
import { DAY_MS, LEASE_MS, LIMITS, PAGE_LENGTH } from "../limits.ts";
import { message, modelRef, structuredError, tokenUsage, userMessage } from "../messages.ts";
import { allTenants, anyProfile, idempotent, inSession, MAY, method } from "../method.ts";
import { prompt } from "../prompt.ts";
import { approver, modelChoice, requestMethod, sessionInfo, subagentResult } from "../state.ts";
import { checkPrompt } from "./prompts.ts";
import { checkMayCreate } from "./sessions.ts";

// What agents do to a turn.

const signal = z
  .object({
    id: z.string(),
    type: z.enum(["steer", "redirect", "answer"]),
    text: z.string().optional(),
    request_id: z.string().optional(),
    answered_by: actor.optional(),
    result: jsonObject
      .nullish()
      .describe("Null when the request timed out or the session was closed"),
  })
  .meta({ id: "Signal" });

const pendingCall = z.object({
  tool_call_id: z.string(),
  message_id: z.string(),
  name: z.string(),
  input: jsonObject,
  request_id: z.string(),
  method: requestMethod,
  approver,
  answered_by: actor.optional(),
  result: jsonObject
    .nullable()
    .describe("Null when the request timed out or the session was closed"),
});

const watched = z
  .boolean()
  .describe("Somebody has the session open. Otherwise, deltas may gather for longer");

const turn = z
  .object({
    tenant: z.string(),
    session_id: z.string(),
    turn_id: z.string(),
    turn_number: count,
    attempt: count,
    resumed: z.boolean().describe("An agent has had this turn before"),
    lease: z.string(),
    lease_ms: count,
    lease_expires_at: epochMs,
    watched,
    profile: z.string(),
    metadata: jsonObject.describe("The session's; the prompt has its own"),
    model: modelChoice.nullable(),
    session: sessionInfo,
    prompt: userMessage,
    pending: z.array(pendingCall).describe("Answered tool calls that still lack a result"),
    signals: z.array(signal),
    context: z.array(message).describe("Empty when the call set `context` to false"),
    omitted: z
      .array(z.enum(["context", "prompt"]))
      .optional()
      .describe("What `max_length` left empty, for message.context and message.get to give"),
  })
  .meta({ id: "Turn" });

const turnOrNone = z.union([turn, z.object({ turn_id: z.null() })]);

const taking = {
  agent: id.nullish(),
  lease_ms: z.int().min(LEASE_MS.min).max(LEASE_MS.max).nullish().describe("Default 30000"),
  context: flag.describe("False leaves the context out"),
  max_length: count
    .max(PAGE_LENGTH)
    .nullish()
    .describe(
      `Leave out a context or a prompt of more characters than this; ${PAGE_LENGTH} at most`,
    ),
  ...idempotent,
};

const underLease = inSession.extend({ lease: id });
const signalIds = z.array(id).max(LIMITS.batchEvents).nullish();
const ack = signalIds.describe(
  "Signals that the agent has taken in, and subagents whose results it has",
);
const waitMs = count.nullish();

const whoseWebhook = z.strictObject({ agent: id.nullish(), ...allTenants });

export const turnMethods = {
  "turn.start": method({
    summary: "Start a turn with a prompt, or take the session's waiting one.",
    may: MAY.agent,
    readsMuch: ({ prompt, context, max_length }) =>
      prompt == null || (context !== false && max_length == null),
    params: inSession.extend({
      prompt: prompt.nullish(),
      model: modelChoice.nullish(),
      ...taking,
    }),
    result: turnOrNone,
    check({ prompt, agent }, principal) {
      if (prompt) checkPrompt(prompt);
      if (agent != null) checkAgent(principal, agent);
    },
  }),
  "turn.claim": method({
    summary: "Take the oldest waiting turn of any session of an agent.",
    may: MAY.agent,
    isForPools: true,
    params: anyProfile.extend({
      wait_ms: waitMs.describe("How long to wait for one; 60 s at most"),
      worker: id
        .nullish()
        .describe("A random name that the process gives itself, for `agent.list`"),
      ...taking,
    }),
    result: turnOrNone,
    check({ agent, profile }, principal) {
      if (agent != null) checkAgent(principal, agent);
      if (profile != null && principal.tenant === POOL)
        throw badParam("profile", "expected none across tenants");
    },
  }),
  "turn.append": method({
    summary: "Write events, renew the lease, and receive signals.",
    may: MAY.agent,
    params: underLease.extend({
      events: z.array(turnEvent).max(LIMITS.batchEvents).nullish(),
      offset: count.nullish().describe("How many events were sent under this lease before these"),
      ack,
      wait_ms: waitMs.describe("How long to wait for a signal; half the lease at most"),
      seen: signalIds.describe("Signals that the agent already has, which do not end the wait"),
      watched: flag.describe("What the agent last heard. A change ends the wait"),
      ...idempotent,
    }),
    result: z.object({
      seq: count,
      offset: count,
      signals: z.array(signal),
      lease_expires_at: epochMs,
      watched,
    }),
    sharesCommits: ({ wait_ms }) => !wait_ms,
  }),
  "turn.ask": method({
    summary: "Ask a person for an approval or an answer, which comes back as a signal.",
    may: MAY.agent,
    params: underLease.extend({
      method: id.meta({ examples: ["approval", "clarify", "sudo", "secret", "connection"] }),
      params: jsonObject.nullish(),
      tool_call_id: id.nullish(),
      approver: z
        .enum(["customer", "staff"])
        .nullish()
        .describe("`staff`: no customer sees or answers it. Staff may answer any"),
      timeout_ms: z
        .int()
        .min(1)
        .max(365 * DAY_MS)
        .nullish()
        .describe("Default: 5 minutes while the lease is held, none once the turn is suspended"),
      suspend: flag.describe("Give the lease back until every request is answered"),
      ...idempotent,
    }),
    result: z.object({ request_id: z.string() }),
  }),
  "turn.delegate": method({
    summary:
      "Run a prompt in a subagent. Repeat the call, also under a later lease, for its result.",
    may: MAY.agent,
    params: underLease.extend({
      agent: id.nullish().describe("Default: the session's"),
      prompt,
      title: z.string().max(1000).nullish(),
      tool_call_id: id.nullish().describe("The open call that it serves, which then stays open"),
      key: id.nullish().describe("Tells apart delegations that are otherwise the same"),
      wait_ms: waitMs.describe("How long to wait for the result; half the lease at most"),
    }),
    result: z.object({ session_id: z.string(), result: subagentResult.nullable() }),
    check(params, principal) {
      checkPrompt(params.prompt);
      checkMayCreate(params, principal);
      if (params.agent != null) checkAgent(principal, params.agent);
    },
  }),
  "turn.usage": method({
    summary:
      "Say what some ended steps used in all. It replaces their estimates, and needs no lease. If a step was cut short or has a count, it only adds what is missing. With no figures and a new step id, it estimates one call that was stopped before its first output.",
    may: MAY.agent,
    params: inSession.extend({
      steps: z.array(id).min(1).describe("The ids of their messages, oldest first"),
      tokens: tokenUsage.nullish(),
      cost: figure.nullish(),
      model: modelRef.nullish().describe("Default: the last step's"),
    }),
    result: z.object({ seq: count }),
  }),
  "turn.release": method({
    summary:
      "Give the lease back. The turn is offered again once no request or subagent is awaited.",
    may: MAY.agent,
    params: underLease,
    result: z.object({ seq: count }),
  }),
  "turn.complete": method({
    summary: "End the turn.",
    may: MAY.agent,
    params: underLease.extend({
      outcome: z.enum(["succeeded", "failed"]),
      error: z.union([z.string(), structuredError]).nullish(),
      ack,
    }),
    result: z.object({ seq: count }),
  }),
  "webhook.set": method({
    summary: "Have a signed request sent to a URL whenever a turn waits for an agent.",
    may: MAY.fullKey,
    params: z.strictObject({
      ...whoseWebhook.shape,
      url: endpointUrl,
      rotate: flag.describe("Replace the secret, which is otherwise kept"),
    }),
    result: z.object({ agent: z.string(), url: z.string(), secret: z.string() }),
  }),
  "webhook.get": method({
    summary: "Read an agent's webhook, and how its last delivery failed.",
    may: MAY.fullKey,
    params: whoseWebhook,
    result: z.object({ url: z.string().nullable(), last_error: z.string().nullable() }),
  }),
  "webhook.delete": method({
    summary: "Remove an agent's webhook.",
    may: MAY.fullKey,
    params: whoseWebhook,
    result: z.object({ deleted: z.boolean() }),
  }),
};

export type Turn = z.infer<typeof turn>;
export type Signal = z.infer<typeof signal>;
export type PendingCall = z.infer<typeof pendingCall>;

/** What a webhook and a worker's socket are told. `turn.start {session_id}` takes the turn. */
export interface WaitingTurn {
  tenant: string;
  session_id: string;
  turn_id: string;
  agent: string;
  profile: string;
}

export interface WebhookPayload {
  type: "turn.waiting";
  timestamp: string;
  data: WaitingTurn;
}
