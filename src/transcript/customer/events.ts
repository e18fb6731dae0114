import { interpreted } from "../../protocol/event-kinds.ts";
import type { KnownEvent, KnownType, Payload, SessionEvent } from "../../protocol/events.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { present } from "../../protocol/json.ts";
import type { StructuredError } from "../../protocol/messages.ts";
import { spendOf } from "../usage.ts";
import {
  messageForCustomer,
  partForCustomer,
  plainError,
  without,
  withoutSkillTexts,
  withPageNative,
} from "./messages.ts";
import { withCustomerMetadata } from "./metadata.ts";
import { actorForCustomer } from "./state.ts";

// What a customer is shown of an event. Each keeps its `seq`, so every cursor serves both views: one
// that is not for customers becomes `session.withheld`, with only what the fold needs of it.

type Withheld = Payload<"session.withheld">;

/** Gives the payload to show, or else what to say in place of the event. */
type Rule<T extends KnownType> = (
  payload: Payload<T>,
  event: KnownEvent<T>,
) => { show: JsonObject } | { withhold: Withheld };

/** The `native` of what failed may be the provider's whole answer. */
function withPlainError<P extends { error: StructuredError }>(payload: P): { show: P } {
  return { show: { ...without(payload, "native"), error: plainError(payload.error) } };
}

const wholeMessage: Rule<"session.message.appended" | "session.prompt.delivered"> = (
  payload,
  event,
) => {
  const message = messageForCustomer(payload.message);
  if (message) return { show: { ...payload, message } };
  return { withhold: { effect: "message", ...present({ usage: spendOf(event)?.totals }) } };
};

const RULES: { [T in KnownType]?: Rule<T> } = {
  "user_message.sent": (payload, event) =>
    payload.hidden && "managed" in event
      ? { withhold: payload.delivery ? {} : { effect: "message" } }
      : { show: "managed" in event ? withoutSkillTexts(payload) : payload },
  "user_message.completed": (payload) => ({ show: without(payload, "error") }),
  "turn.completed": ({ cause, ...payload }) => ({
    show: { ...without(payload, "error"), ...(cause && { cause: plainError(cause) }) },
  }),
  squash: (payload) => ({ show: { ...payload, summaryJson: "{}" } }),
  "session.updated": (payload) => ({
    show: { ...payload, changes: withCustomerMetadata(payload.changes) },
  }),
  "session.message.appended": wholeMessage,
  "session.prompt.delivered": wholeMessage,
  "session.instructions.updated": ({ text }) => ({ withhold: text ? { effect: "message" } : {} }),
  "session.skill.activated": (payload) => ({ show: { ...payload, text: "" } }),
  "session.synthetic": (payload) => ({ show: { ...payload, text: "" } }),
  "session.message.content.updated": (payload) => ({
    show: { ...payload, content: payload.content.map(partForCustomer) },
  }),
  "session.rewound": ({ firstShownID, ...payload }) =>
    firstShownID === null
      ? { withhold: { effect: "rewind" } }
      : { show: { ...payload, messageID: firstShownID ?? payload.messageID } },
  "session.step.failed": withPlainError,
  "session.retry.scheduled": withPlainError,
  "session.tool.called": (payload) => ({ show: withPageNative(payload, false) }),
  "session.tool.success": (payload) => ({ show: withPageNative(payload, true) }),
  "session.tool.failed": (payload) => ({
    show: {
      ...withPageNative(without(payload, "content", "metadata"), false),
      error: plainError(payload.error),
    },
  }),
  "session.compaction.started": ({ inputID, reason }) => ({ show: { inputID, reason } }),
  "session.compaction.delta": ({ inputID }) => ({ show: { inputID, text: "" } }),
  "session.compaction.ended": ({ inputID, reason, model, cost, tokens }) => ({
    show: { inputID, reason, text: "", ...present({ model, cost, tokens }) },
  }),
  "session.compaction.failed": ({ inputID, reason, error, cost, tokens }) =>
    withPlainError({ inputID, reason, error, ...present({ cost, tokens }) }),
  // A customer can read the subagent's own session, as far as its view of that goes.
  "session.subagent.started": (payload) => ({ show: { ...payload, prompt: { text: "" } } }),
  "session.subagent.ended": ({ result: { outcome, error }, ...payload }) => ({
    show: { ...payload, result: { outcome, text: "", error: error && plainError(error) } },
  }),
  "session.feedback.set": (payload) =>
    payload.by.kind === "customer" ? { show: payload } : { withhold: {} },
  "session.schedule.updated": () => ({ withhold: {} }),
  "session.request.opened": (payload) =>
    payload.request.approver ? { withhold: { effect: "staff_asked" } } : { show: payload },
  "session.request.closed": ({ answered_by, ...payload }) =>
    payload.approver
      ? { withhold: { effect: "staff_done" } }
      : {
          show: { ...payload, ...(answered_by && { answered_by: actorForCustomer(answered_by) }) },
        },
};

/** The stores' raw entries, which version 0.1.0 of them did not mark as hidden. */
const STORE_TYPES: ReadonlySet<string> = new Set(["claude.entry", "store.piece"]);

/** False if the event is surely shown as it is, which spares most deltas from being parsed. */
export function mayDifferForCustomer(type: string, json: string): boolean {
  return (
    Object.hasOwn(RULES, type) || STORE_TYPES.has(type) || /"(withheld|hidden)":true/.test(json)
  );
}

export function eventForCustomer(event: SessionEvent): SessionEvent {
  const { seq, type, sessionId, eventId, timestamp } = event;
  const withheld = (payload: Withheld): SessionEvent => ({
    ...{ seq, type: "session.withheld", sessionId, eventId, timestamp },
    payload: { ...payload, sessionID: sessionId },
  });
  const isHidden = (event.hidden === true && !interpreted(event)) || STORE_TYPES.has(type);
  if (isHidden) return withheld({});
  if (event.withheld) {
    const own = interpreted(event);
    return withheld(present({ usage: own && spendOf(own)?.totals }));
  }
  if (!Object.hasOwn(RULES, type)) return event;
  // A lifecycle event that a caller stored has the same shape, and may hold the same things.
  const rule = RULES[type as KnownType] as Rule<KnownType>;
  const known = event as KnownEvent;
  const verdict = rule(known.payload, known);
  if ("withhold" in verdict) return withheld(verdict.withhold);
  if (!type.startsWith("session.compaction.")) return { ...event, payload: verdict.show };
  // A compaction's metadata may hold the end of the conversation as text.
  return { ...without(event, "metadata"), payload: { ...verdict.show, sessionID: sessionId } };
}
