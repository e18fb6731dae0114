import { rawArray } from "../../platform/reply.ts";
import { REPLAY } from "../../protocol/hermes.ts";
import { present } from "../../protocol/json.ts";
import { toSeconds } from "../../transcript/hermes-view.ts";
import { replayAfter } from "../hermes/replay.ts";
import { openRequestsOf, snapshotOf } from "../hermes/snapshot.ts";
import { changeSettings } from "../turn/settings.ts";
import { closeSession } from "../turn/user-commands.ts";

import type { HolderHandlers, SessionHandlers } from "./handler.ts";

export const openingHandlers = {
  async "session.resume"(session, params, principal) {
    if (principal.scope !== "read") {
      const { cols, close_on_disconnect } = params;
      const source = session.state.session.source || !params.source ? null : params.source;
      await session.write((draft) =>
        changeSettings(draft, present({ cols, source, close_on_disconnect })),
      );
    }
    const { current } = session.state.turn;
    const defers = params.defer_history && !params.lazy && !params.eager_build && !session.isLive;
    const continues = current && current.attempt > 1 && !params.lazy;
    return {
      ...snapshotOf(session.journal, principal, {
        withRows: !params.omit_messages && !defers,
        inlineImages: params.inline_images ?? true,
      }),
      resumed: session.id,
      ...(defers && { hydrating: true, status: "resuming" as const }),
      ...(continues && {
        auto_continue: {
          attempt: current.attempt - 1,
          interrupted_at: toSeconds(current.started_at),
        },
      }),
    };
  },

  "session.activate": ({ journal }, { omit_messages }, principal) =>
    snapshotOf(journal, principal, { withRows: !omit_messages }),
} satisfies SessionHandlers;

/** Hermes answers these for an unknown session too. */
export const lenientHandlers = {
  async "session.close"(holder, { idempotency_key }, principal) {
    const session = holder.visible(principal);
    await session?.write((draft) =>
      draft.onlyOnce("close", idempotency_key, () => closeSession(draft)),
    );
    return { closed: session !== undefined, messages: [] };
  },

  "session.events.since"(holder, { last_seen }, principal) {
    const journal = holder.visible(principal)?.journal;
    const { items, truncated } = journal
      ? replayAfter(journal, last_seen ?? 0)
      : { items: [], truncated: false };
    return {
      events: rawArray(items),
      latest_seq: journal?.now.tally.seq ?? 0,
      truncated,
      count: items.length,
      epoch: REPLAY.epoch,
      open_requests: journal ? openRequestsOf(journal) : [],
    };
  },
} satisfies HolderHandlers;
