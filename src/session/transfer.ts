import { TurnlogError } from "../protocol/errors.ts";
import { id } from "../protocol/fields.ts";
import { present } from "../protocol/json.ts";
import { type Message, modelRef, tokenUsage } from "../protocol/messages.ts";
import type { ExportInfo } from "../protocol/methods/sessions.ts";
import { fitTitle } from "../transcript/title.ts";
import { totalsOf } from "../transcript/usage.ts";
import type { Draft } from "./draft.ts";
import type { Settings } from "./new-session.ts";
import { respell } from "./respell.ts";
import type { Checkpoint } from "./store/checkpoint.ts";

// Between a session and opencode's `info`.

const wholeMs = (time: number | null | undefined): number | undefined =>
  time == null || !Number.isSafeInteger(Math.trunc(time)) || time < 0 || time > 8.64e15
    ? undefined
    : Math.trunc(time);

export function importedSettings(info: ExportInfo): Settings {
  const model = modelRef.safeParse(info.model).data;
  const name = (value: unknown): string | undefined => id.safeParse(value).data;
  return {
    title: fitTitle(info.title),
    source: "import",
    metadata: info.metadata,
    model: name(model?.id),
    provider: name(model?.providerID),
    cwd: info.location?.directory,
    archived: info.time?.archived != null,
    parent_session_id: name(info.parentID),
    kind: name(info.parentID) ? "subagent" : null,
    created_at: wholeMs(info.time?.created),
  };
}

export const importedActivity = (info: ExportInfo): number | undefined =>
  wholeMs(info.time?.updated);

export function importMessages(draft: Draft, messages: Message[]): void {
  for (const message of messages) {
    if (draft.find(message.id)) {
      throw new TurnlogError("badParams", `messages: the id "${message.id}" appears twice`);
    }
    draft.emit("session.message.appended", { message: respell(message) });
  }
}

/** An export's totals include calls that left no message, such as titles and summaries. */
export function importTotals(draft: Draft, info: ExportInfo): void {
  const tokens = tokenUsage.safeParse(info.tokens).data;
  if (!tokens || info.cost == null) return;
  const usage = {
    ...totalsOf({ cost: info.cost, tokens }),
    calls: draft.state.session.usage.calls,
  };
  draft.emit("session.updated", { changes: { usage } });
}

/** An imported session gives back the `info` that it came with, apart from what has changed since. */
export function exportInfo({
  state: { session, turn },
  facts: { origin },
  tally,
}: Checkpoint): ExportInfo {
  const imported = origin.kind === "import" ? origin : undefined;
  const original = imported?.info ?? {};
  const title = session.title === fitTitle(original.title) ? original.title : session.title;
  const identity = { id: session.session_id, ...present({ title }) };
  if (imported?.throughSeq === tally.seq) return { ...original, ...identity };

  const { usage, selected, parent_session_id: parent, fork_message_id: messageID } = session;
  const { input, output, reasoning, cache_read: read, cache_write: write, cost } = usage;
  const chosen = session.model && { id: session.model, providerID: session.provider || "unknown" };
  const isAsImported = modelRef.safeParse(original.model).data?.id === session.model;
  const model = selected.model ?? (isAsImported ? undefined : chosen || undefined);
  const { archived, ...times } = original.time ?? {};
  return {
    projectID: session.profile,
    ...original,
    ...identity,
    location: {
      ...original.location,
      directory: session.cwd ?? selected.place?.location.directory ?? "/",
    },
    cost,
    tokens: { input, output, reasoning, cache: { read, write } },
    time: {
      ...times,
      created: session.created_at,
      updated: tally.activeAt,
      ...present({ busy: (turn.current ?? turn.last)?.started_at, idle: turn.last?.ended_at }),
      ...(session.archived && { archived: archived ?? tally.changedAt }),
    },
    ...present({ agent: selected.agent, model, outcome: turn.last?.outcome }),
    ...(Object.keys(session.metadata).length > 0 && { metadata: session.metadata }),
    ...(parent !== null &&
      (messageID === null
        ? { parentID: parent }
        : { fork: { sessionID: parent, boundary: { type: "through", messageID } } })),
  };
}
