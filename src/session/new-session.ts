import { atMost } from "../platform/waiting.ts";
import { DEFAULT_NAME, defaultAgent, type Principal } from "../protocol/access.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { present } from "../protocol/json.ts";
import type { SessionInfo } from "../protocol/state.ts";
import { splitTitle } from "../transcript/title.ts";
import { NO_USAGE } from "../transcript/usage.ts";
import { liveInfoOf } from "./hermes/live-info.ts";
import type { LiveSession } from "./live-session.ts";

/** A creation waits this long to learn whether its title is free. Later, a taken one is numbered. */
const TITLE_WAIT_MS = 2000;

export type Settings = { [K in keyof SessionInfo]?: SessionInfo[K] | null };

export function newInfo(id: string, principal: Principal, ...settings: Settings[]): SessionInfo {
  if (id === "." || id === "..") {
    // A URL's path drops these, so no viewer could reach the session.
    throw new TurnlogError("badParams", `session_id: "${id}" cannot be part of a URL`);
  }
  const defaults: SessionInfo = {
    session_id: id,
    profile: principal.profile ?? DEFAULT_NAME,
    agent: defaultAgent(principal),
    title: null,
    source: "",
    metadata: {},
    model: null,
    provider: null,
    reasoning_effort: null,
    service_tier: null,
    cwd: null,
    branch: null,
    git_repo_root: null,
    cols: 80,
    hidden: false,
    archived: false,
    close_on_disconnect: false,
    parent_session_id: null,
    kind: null,
    fork_message_id: null,
    created_at: Date.now(),
    usage: NO_USAGE,
    compactions: 0,
    selected: {},
  };
  return Object.assign(defaults, ...settings.map(present));
}

/** What a child takes from its parent unless it is told otherwise. */
export function inherited(parent: SessionInfo): Settings {
  return {
    parent_session_id: parent.session_id,
    profile: parent.profile,
    agent: parent.agent,
    source: parent.source,
    metadata: parent.metadata,
    model: parent.model,
    provider: parent.provider,
    reasoning_effort: parent.reasoning_effort,
    service_tier: parent.service_tier,
    cwd: parent.cwd,
    branch: parent.branch,
    git_repo_root: parent.git_repo_root,
    cols: parent.cols,
  };
}

/** The record gives it the next free number. */
export function branchTitle(parent: SessionInfo): string {
  return splitTitle(parent.title ?? "branch").base;
}

/** Resolves once a new session is in lists, under its final title. */
export async function introduce(session: LiveSession): Promise<void> {
  if (session.state.session.title !== null) await atMost(TITLE_WAIT_MS, session.outbox.recordRow());
  await session.announced();
}

/** The fields that every creating method answers with. */
export function madeResult({ id, journal }: LiveSession, principal: Principal) {
  return {
    session_id: id,
    stored_session_id: id,
    message_count: journal.rowCount,
    info: liveInfoOf(journal, principal),
  };
}
