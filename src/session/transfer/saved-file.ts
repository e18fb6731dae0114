import { type Body, encode } from "../../platform/reply.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { toSeconds } from "../../transcript/hermes-view.ts";
import { liveUsageOf } from "../hermes/live-info.ts";
import type { LiveSession } from "../live-session.ts";
import { exportOf } from "./export.ts";

/** The export, with the top-level fields of the file that Hermes saves. */
export function savedFile(session: LiveSession, epoch: string): Body {
  const { id, journal, state } = session;
  if (journal.now.epoch !== epoch) {
    throw new TurnlogError("unknownSession", "the session that was saved has been erased");
  }
  return encode({
    id,
    model: liveUsageOf(journal, {}).model,
    started_at: toSeconds(state.session.created_at),
    ...exportOf(journal),
  });
}
