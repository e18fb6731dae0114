import { TurnlogError } from "../../protocol/errors.ts";
import { present } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { cleanTitle, splitTitle } from "../../transcript/title.ts";
import type { LiveSession } from "../live-session.ts";
import { changeSettings } from "../turn/settings.ts";

import type { SessionHandlers } from "./handler.ts";

async function rename(
  session: LiveSession,
  wanted: string | null,
  key: string | null | undefined,
): Promise<string> {
  const title = cleanTitle(wanted ?? "");
  if (title === "") throw new TurnlogError("blankValue", "title: expected some text");
  if ([...splitTitle(title).base].length > LIMITS.titleLength) {
    throw new TurnlogError(
      "titleRefused",
      `title: expected at most ${LIMITS.titleLength} characters`,
    );
  }
  const first =
    key == null ? undefined : session.journal.draft().recall<{ title: string }>(`title:${key}`);
  if (first) return first.title;
  // If the service dies after D1 took the title, the flush that this arranges gives it back.
  session.touch();
  const commit = (): void => {
    session.commit((draft) =>
      draft.once("title", key, () => {
        changeSettings(draft, { title });
        return { title };
      }),
    );
  };
  if (!(await session.outbox.takeTitle(title, commit))) {
    throw new TurnlogError("titleRefused", "title: another session has this title");
  }
  await session.announced();
  return title;
}

export const settingsHandlers = {
  "session.get"({ journal }) {
    const { state, seq, epoch } = journal.head;
    return { ...state, seq, epoch };
  },

  async "session.update"(
    session,
    { metadata, model, provider, reasoning_effort, idempotency_key },
  ) {
    const changes = present({ metadata, model, provider, reasoning_effort });
    await session.write((draft) =>
      draft.onlyOnce("settings", idempotency_key, () => {
        if (Object.keys(changes).length > 0) draft.emit("session.updated", { changes });
      }),
    );
    return { session: session.state.session };
  },

  async "session.title"(session, { title, idempotency_key }) {
    if (title === undefined)
      return { title: session.state.session.title ?? "", session_key: session.id };
    return { title: await rename(session, title, idempotency_key), pending: false };
  },
} satisfies SessionHandlers;
