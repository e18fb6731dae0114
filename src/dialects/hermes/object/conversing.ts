import { joinParts } from "../../../protocol/compat/hermes/prompt-parts.ts";
import { present } from "../../../protocol/json.ts";
import type { CoreParams } from "../../../protocol/methods/core.ts";
import type { Params, Result } from "../../../protocol/methods/index.ts";
import { writePrompt } from "../../../session/budgets/admission.ts";
import type { Draft } from "../../../session/draft.ts";
import { rewind } from "../../../session/editing/rewind.ts";
import type { DialectFeature } from "../../../session/feature.ts";
import { once } from "../../../session/idempotency.ts";
import type { SessionView } from "../../../session/reads/view.ts";
import { takeParsed } from "../../../session/store/messages.ts";
import { requireIdle } from "../../../session/turn/current.ts";
import { turns } from "../../../session/turn/handlers.ts";
import { answer, answerable } from "../../../session/turn/requests.ts";
import { submitPrompt } from "../../../session/turn/user-commands.ts";
import { isPrompt } from "../../../transcript/parts.ts";
import type { RowOptions } from "../view/rows.ts";
import { approvalOf, isOnGateway, rowsOf } from "../view/rows.ts";
import { numberedPrompt } from "./numbered-prompt.ts";

/** The prompt in the core's terms. What a client says about it reaches the agent in its metadata. */
function corePrompt(params: Params<"prompt.submit">): CoreParams<"prompt.submit"> {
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
  return {
    ...params,
    ...joinParts(params),
    metadata: Object.keys(said).length > 0 ? { ...params.metadata, ...said } : params.metadata,
    hidden: params.hidden || display_kind !== null,
    when_busy: params.queued ? "queue" : params.when_busy,
  };
}

function respondToApproval(
  draft: Draft,
  params: Params<"approval.respond">,
): Result<"approval.respond"> {
  return once(draft, "respond", params, () => {
    const approval = answerable(draft).find(
      ({ id, method }) => method === "approval" && id === (params.request_id ?? id),
    );
    const result = { choice: params.choice ?? "deny", ...(params.all && { all: true }) };
    return { resolved: approval ? answer(draft, approval.id, result) : 0 };
  });
}

/** Gives how many rows it removed. */
function undo(draft: Draft, view: SessionView, options: RowOptions): number {
  requireIdle(draft, "undo");
  const prompt = view.messages
    .scan({ order: "desc", type: "user" })
    .find((row) => isPrompt(takeParsed(row)));
  if (!prompt) return 0;
  const removed = view.messages
    .scan({ after: prompt.position - 1 })
    .reduce((sum, row) => sum + rowsOf(takeParsed(row), 0, options).length, 0);
  rewind(draft, prompt.id);
  return removed;
}

export const conversing = {
  handlers: {
    async "prompt.submit"(session, params, principal, call) {
      const prompt = corePrompt(params);
      const isNumbered =
        (params.truncate_before_row_id ?? params.truncate_before_user_ordinal) != null;
      const findTarget = (): string | undefined =>
        numberedPrompt(session.view(principal), params, { guesses: isOnGateway(call) });
      const result = await (isNumbered
        ? writePrompt(session, principal, (draft) => submitPrompt(draft, prompt, findTarget))
        : turns.handlers["prompt.submit"](session, prompt, principal));
      return result.status === "streaming" ? { ...result, user_row_id: result.seq } : result;
    },

    async "session.interrupt"(session, params, principal) {
      const turn_id = params.turn_id ?? params.expected_hosted_task_id;
      const result = await turns.handlers["session.interrupt"](
        session,
        { ...params, turn_id },
        principal,
      );
      // Hermes says `interrupted` when there was no turn, too.
      const isMissed = turn_id != null && !result.interrupted;
      return { ...result, status: isMissed ? "not_interrupted" : "interrupted" };
    },

    "session.undo": (session, params, principal, call) =>
      session.write(principal, (draft) =>
        once(draft, "undo", params, () => ({
          removed: undo(draft, session.view(principal), { guesses: isOnGateway(call) }),
        })),
      ),

    "approval.respond": (session, params, principal) =>
      session.write(principal, (draft) => respondToApproval(draft, params)),
    "approval.pending"(session, _params, principal) {
      const { requests } = session.view(principal).current.state.turn;
      return { approvals: requests.filter(({ method }) => method === "approval").map(approvalOf) };
    },
    "approval.received"(session, { request_id }, principal) {
      const { requests } = session.view(principal).current.state.turn;
      return { acknowledged: requests.some(({ id }) => id === request_id) };
    },
  },
} satisfies DialectFeature;
