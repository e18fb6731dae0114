import { noMessage } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import type { Params, Result } from "../../protocol/methods/index.ts";
import type { Prompt } from "../../protocol/methods/prompts.ts";
import { joinParts } from "../../protocol/prompt-parts.ts";
import type { Correction } from "../../protocol/state.ts";
import { rowsOf } from "../../transcript/hermes-view.ts";
import type { Draft } from "../draft.ts";
import { requireIdle } from "./current.ts";
import { interrupt } from "./endings.ts";
import { cancelQueued, submit } from "./prompts.ts";
import { answer, withdrawAll } from "./requests.ts";

// The turn's state machine, as people drive it.

/** Takes a message and all that followed out of the transcript, and says how many rows that was. */
export function rewind(draft: Draft, messageId: string): number {
  requireIdle(draft, "rewind");
  const target = draft.find(messageId);
  if (!target) throw noMessage(messageId);
  let removed = 0;
  for (const message of draft.from(target.position)) removed += rowsOf(message, 0, false).length;
  draft.emit("session.rewound", { messageID: messageId, fromSeq: target.position });
  return removed;
}

/** What a client says about a prompt reaches the agent in the prompt's metadata. */
function promptOf(params: Params<"prompt.submit">): Prompt {
  const { interrupted, surface, voice_context, voice_turn, title_preview } = params;
  const display_kind = params.display_kind === "hidden" ? "hidden" : null;
  const said = present({
    display_kind,
    interrupted,
    surface,
    voice_context,
    voice_turn,
    title_preview,
  });
  const metadata = Object.keys(said).length > 0 ? { ...params.metadata, ...said } : params.metadata;
  return { ...params, ...joinParts(params), metadata };
}

/** `findTarget` gives the message to rewind to first, when the params do not name it by id. */
export function submitPrompt(
  draft: Draft,
  params: Params<"prompt.submit">,
  findTarget?: () => string | undefined,
): Result<"prompt.submit"> {
  const { truncate_before_message_id: edited } = params;
  // An edited prompt may keep the id of the one that it replaces.
  const identity = edited == null || edited !== params.message_id ? params.message_id : undefined;
  return draft.once("submit", params.idempotency_key, () =>
    draft.once("prompt", identity, () => {
      const target = edited ?? findTarget?.();
      if (target !== undefined) rewind(draft, target);
      return submit(
        draft,
        promptOf(params),
        params.queued ? "queue" : (params.when_busy ?? "queue"),
      );
    }),
  );
}

export function cancelPrompt(
  draft: Draft,
  { message_id }: Params<"prompt.cancel">,
): Result<"prompt.cancel"> {
  const key = `cancelled:${message_id}`;
  const prompt = draft.turn.queue.find((queued) => queued.message_id === message_id);
  if (prompt) {
    cancelQueued(draft, prompt);
    draft.receipts.set(key, true);
  }
  return { cancelled: draft.recall(key) === true };
}

export function correct(
  draft: Draft,
  type: Correction["type"],
  params: Params<"session.steer">,
): Result<"session.steer"> {
  const text = params.text.trim();
  return draft.once("correct", params.idempotency_key, () => {
    const isRepeat = params.message_id != null && draft.recall(`prompt:${params.message_id}`);
    if (!draft.turn.current && !isRepeat) return { status: "rejected", text };
    const { status, message_id } = draft.once("prompt", params.message_id, () =>
      submit(draft, { text, message_id: params.message_id }, type),
    );
    return { status: status === "redirected" ? status : "queued", text, message_id };
  });
}

export function interruptTurn(
  draft: Draft,
  params: Params<"session.interrupt">,
): Result<"session.interrupt"> {
  return draft.once("interrupt", params.idempotency_key, () => {
    const { current } = draft.turn;
    const { expected_hosted_task_id: expected } = params;
    if (expected != null && expected !== current?.turn_id) {
      return { status: "not_interrupted", interrupted: false, cancelled: [] };
    }
    return { status: "interrupted", interrupted: current !== null, cancelled: interrupt(draft) };
  });
}

export function answerRequest(
  draft: Draft,
  params: Params<"request.answer">,
): Result<"request.answer"> {
  return draft.once("answer", params.idempotency_key, () => ({
    status: answer(draft, params.id, params.result) > 0 ? "ok" : "expired",
  }));
}

export function respondToApproval(
  draft: Draft,
  params: Params<"approval.respond">,
): Result<"approval.respond"> {
  return draft.once("respond", params.idempotency_key, () => {
    const approval = draft.turn.requests.find(
      ({ id, method }) => method === "approval" && id === (params.request_id ?? id),
    );
    const result = { choice: params.choice ?? "deny", ...(params.all && { all: true }) };
    return { resolved: approval ? answer(draft, approval.id, result) : 0 };
  });
}

/** The people have left. An agent that waits for them gets an empty answer, and its turn goes on. */
export function closeSession(draft: Draft): void {
  withdrawAll(draft, "session_closed");
  if (draft.turn.last?.outcome === "failed") draft.emit("session.closed", {});
}
