import { isOffering } from "../../inbox/offer.ts";
import { wakeAgent } from "../../inbox/wake-up.ts";
import { isLongerThan } from "../../platform/long-json.ts";
import type { Reply } from "../../platform/reply.ts";
import { rawArray } from "../../platform/reply.ts";
import { checkAgent } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { CoreParams } from "../../protocol/methods/core.ts";
import type { Turn } from "../../protocol/methods/turns.ts";
import { budgetErrorOf, writeGrant, writePrompt } from "../budgets/admission.ts";
import { writeWithinStorage } from "../budgets/storage.ts";
import type { Draft } from "../draft.ts";
import type { Feature } from "../feature.ts";
import { once } from "../idempotency.ts";
import type { LiveSession } from "../live-session.ts";
import { contextJson, contextWithin } from "../reads/messages.ts";
import type { StartedTurn } from "./agent-commands.ts";
import {
  appendToTurn,
  ask,
  completeTurn,
  releaseTurn,
  startTurn,
  waitLimit,
} from "./agent-commands.ts";
import { requireLease } from "./lease.ts";
import { claimRequest } from "./request-claims.ts";
import { signalsOf } from "./signals.ts";
import { countTotal } from "./totals.ts";
import { cancelPrompt, correct, interruptTurn, submitPrompt } from "./user-commands.ts";

/** With `max_length`, an agent gets its lease at once, and can renew it while it reads the rest. */
function withContext(
  { journal: view, tenant, viewers }: LiveSession,
  started: StartedTurn,
  { context: isWanted, max_length: max }: CoreParams<"turn.start">,
): Reply<Turn> {
  const turn = { tenant, ...started, watched: viewers.hasAny };
  const none = rawArray([]);
  if (max == null) return { ...turn, context: isWanted === false ? none : contextJson(view) };
  const context = isWanted === false ? none : contextWithin(view, max);
  const { id, type, time } = turn.prompt;
  const isLong = isLongerThan(turn.prompt, max);
  const omitted = [
    ...(context ? [] : ["context" as const]),
    ...(isLong ? ["prompt" as const] : []),
  ];
  return {
    ...turn,
    ...(isLong && { prompt: { id, type, time, text: "" } }),
    ...(omitted.length > 0 && { omitted }),
    context: context ?? none,
  };
}

export const turns = {
  operations: [isOffering, wakeAgent],
  handlers: {
    async "turn.start"(session, params, principal) {
      checkAgent(principal, session.state.session.agent);
      const start = (draft: Draft): StartedTurn | null => startTurn(draft, params);
      const turn = await (params.prompt
        ? writePrompt(session, principal, start)
        : writeGrant(session, principal, start));
      // Of prompts that race for a budget's last turn, all are stored, and an agent must begin only one.
      const { message, resets_at } = budgetErrorOf(session, turn?.turn_id) ?? {};
      if (message !== undefined) throw new TurnlogError("overBudget", message, { resets_at });
      return turn ? withContext(session, turn, params) : { turn_id: null };
    },

    async "turn.append"(session, params, principal) {
      const turnId = session.state.turn.current?.turn_id;
      const result = await session.write(principal, (draft) => appendToTurn(draft, params));
      // The agent may be waiting for this reply to run a tool.
      if (budgetErrorOf(session, turnId)) requireLease(session.journal.draft(), params.lease);
      if (!params.wait_ms) return { ...result, watched: session.viewers.hasAny };
      let until: number | undefined;
      for (;;) {
        const draft = session.journal.draft();
        const lease = requireLease(draft, params.lease);
        const signals = signalsOf(draft);
        until ??= draft.now + waitLimit(lease, params.wait_ms);
        const watched = session.viewers.hasAny;
        const hasNews =
          watched !== (params.watched ?? watched) ||
          signals.some(({ id }) => !params.seen?.includes(id));
        if (draft.now >= until || hasNews)
          return { ...result, signals, lease_expires_at: lease.expiresAt, watched };
        await session.turnChanges.wait(until - draft.now);
      }
    },

    "turn.ask": (session, params, principal) =>
      session.write(principal, (draft) => ask(draft, params)),
    "turn.release": (session, params, principal) =>
      session.write(principal, (draft) => releaseTurn(draft, params)),
    "turn.usage"(session, params, principal) {
      checkAgent(principal, session.state.session.agent);
      return session.write(principal, (draft) => countTotal(draft, session.journal.log, params));
    },
    "turn.complete": (session, params, principal) =>
      session.write(principal, (draft) => completeTurn(draft, params)),

    "prompt.submit": (session, params, principal) =>
      writePrompt(session, principal, (draft) => submitPrompt(draft, params)),
    "prompt.cancel": (session, params, principal) =>
      session.write(principal, (draft) =>
        once(draft, "cancel", params, () => cancelPrompt(draft, params)),
      ),
    "request.claim": (session, params, principal) =>
      session.write(principal, (draft) => claimRequest(draft, params)),
    "session.steer": (session, params, principal) =>
      writeWithinStorage(session, principal, (draft) => correct(draft, "steer", params)),
    "session.redirect": (session, params, principal) =>
      writeWithinStorage(session, principal, (draft) => correct(draft, "redirect", params)),
    "session.interrupt": (session, params, principal) =>
      session.write(principal, (draft) => interruptTurn(draft, params)),
  },
} satisfies Feature;
