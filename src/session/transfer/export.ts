import type { Body } from "../../platform/reply.ts";
import { encode, encodeWith, rawArray } from "../../platform/reply.ts";
import { DEFAULT_NAME } from "../../protocol/access.ts";
import { directory } from "../../protocol/fields.ts";
import { present } from "../../protocol/json.ts";
import { modelRef } from "../../protocol/messages.ts";
import type { ExportInfo } from "../../protocol/methods/sessions.ts";
import { fitTitle } from "../../transcript/title.ts";
import { toFigure, tokensInTotals } from "../../transcript/usage.ts";
import { exportFiles } from "../files/carrying.ts";
import { filesNamedIn } from "../files/sharing.ts";
import type { LiveSession } from "../live-session.ts";
import { settledMessages } from "../reads/messages.ts";
import type { SessionView } from "../reads/view.ts";
import type { Checkpoint } from "../store/checkpoint.ts";
import type { FileRow } from "../store/files.ts";

// From a session to opencode's export.

/** An imported session gives back the `info` that it came with, apart from what has changed since. */
export function exportInfo({
  state: { session, turn },
  lifecycle: { origin },
  counters,
}: Checkpoint): ExportInfo {
  const imported = origin.kind === "import" ? origin : undefined;
  const original = imported?.info ?? {};
  const title = session.title === fitTitle(original.title) ? original.title : session.title;
  const identity = { id: session.session_id, ...present({ title }) };
  if (imported?.throughSeq === counters.seq) return { ...original, ...identity };

  const { usage, selected, parent_session_id: parent, fork_message_id: messageID } = session;
  const chosen = session.model && { id: session.model, providerID: session.provider || "unknown" };
  const isAsImported = modelRef.safeParse(original.model).data?.id === session.model;
  const model = selected.model ?? (isAsImported ? undefined : chosen || undefined);
  // An agent may name any place, but an import takes only what could be a `cwd`.
  const movedTo = directory.safeParse(selected.place?.location.directory).data;
  const { archived, ...times } = original.time ?? {};
  return {
    projectID: session.profile,
    ...original,
    ...identity,
    location: {
      ...original.location,
      directory: session.cwd ?? movedTo ?? "/",
    },
    cost: toFigure(usage.cost),
    tokens: tokensInTotals(usage),
    time: {
      ...times,
      created: session.created_at,
      updated: counters.activeAt,
      ...present({ busy: (turn.current ?? turn.last)?.started_at, idle: turn.last?.ended_at }),
      ...(session.archived && { archived: archived ?? counters.changedAt }),
    },
    ...present({ agent: selected.agent, model, outcome: turn.last?.outcome }),
    ...(Object.keys(session.metadata).length > 0 && { metadata: session.metadata }),
    ...(parent !== null &&
      (messageID === null
        ? { parentID: parent }
        : { fork: { sessionID: parent, boundary: { type: "through", messageID } } })),
  };
}

/** Whether a file without `session` says all there is: the one that it came from, if it is unchanged. */
function isWholeWithoutSession({ state, lifecycle: { origin }, counters }: Checkpoint): boolean {
  const { profile, agent } = state.session;
  const isUnchanged = origin.kind === "import" && origin.throughSeq === counters.seq;
  return isUnchanged && !origin.session && profile === DEFAULT_NAME && agent === DEFAULT_NAME;
}

/** `more` has a dialect's own fields. Of the files, it carries those that the reader's messages name. */
export function exportOf(
  session: LiveSession,
  view: SessionView,
  { more = {}, omitFiles = false }: { more?: object; omitFiles?: boolean },
): Body {
  const { current } = view;
  const { files } = session.journal;
  const carriesFiles = !omitFiles && files.totals.count > 0;
  const named = new Map<string, FileRow>();
  const bodies = settledMessages(view).map(({ body }) => {
    if (carriesFiles) for (const file of filesNamedIn(files, body)) named.set(file.hold, file);
    return body;
  });
  const result = {
    ...more,
    ...(!isWholeWithoutSession(current) && { session: current.state.session }),
    info: exportInfo(current),
    messages: rawArray(bodies),
  };
  if (!carriesFiles) return encode(result);
  return encodeWith(result, "files", () => exportFiles(session, named.values()));
}
