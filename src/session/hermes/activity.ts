import type { Principal } from "../../protocol/access.ts";
import type { ActiveRow } from "../../protocol/methods/overview.ts";
import { toSeconds } from "../../transcript/hermes-view.ts";
import { displayKind, spokenText } from "../../transcript/parts.ts";
import { previewOf } from "../../transcript/title.ts";
import type { LiveSession } from "../live-session.ts";
import { parsed } from "../store/messages.ts";
import { liveInfoOf } from "./live-info.ts";

const PREVIEW_LENGTH = 160;
const PREVIEWED_MESSAGES = 40;

/** A live session, as it describes itself to calls across sessions. */
export interface Activity {
  row: Omit<ActiveRow, "current">;
  events: number;
  bytes: number;
}

function latestText({ journal, state }: LiveSession): string | undefined {
  return (
    state.turn.queue[0]?.text ??
    journal.messages
      .scan({ order: "desc" })
      .take(PREVIEWED_MESSAGES)
      .map(parsed)
      .filter((message) => displayKind(message) !== "hidden")
      .map(spokenText)
      .find((text) => text.trim())
  );
}

/** Null if the session is not live. A crash closes sockets unannounced, so the record is then put right. */
export async function activityOf(
  session: LiveSession,
  principal: Principal,
  bytes: number,
): Promise<Activity | null> {
  const { id, journal, state } = session;
  if (!session.isLive) {
    session.touch();
    await session.outbox.flush();
    return null;
  }
  const { title, model } = liveInfoOf(journal, principal);
  const row = {
    id,
    session_key: id,
    status: state.turn.status,
    title,
    model,
    preview: previewOf(latestText(session) ?? "", PREVIEW_LENGTH - "...".length),
    message_count: journal.rowCount,
    started_at: toSeconds(state.session.created_at),
    last_active: toSeconds(journal.now.tally.activeAt),
  };
  return { row, events: journal.now.tally.settled, bytes };
}
