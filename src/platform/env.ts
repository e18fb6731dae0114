import type { Inbox } from "../inbox/inbox.ts";
import type { Session } from "../session/session.ts";

export interface Env {
  SESSIONS: DurableObjectNamespace<Session>;
  INBOXES: DurableObjectNamespace<Inbox>;
  DB: D1Database;
  ASSETS: Fetcher;
  TURNLOG_ROOT_KEY?: string;
  /** Set by the local launchers. Allows webhooks over plain HTTP. */
  TURNLOG_LOCAL?: string;
  /** An OpenAI-compatible endpoint, for `session.compress` and `llm.oneshot`. */
  TURNLOG_MODEL_URL?: string;
  /** Names, separated by commas. The first is the default. */
  TURNLOG_MODEL?: string;
  TURNLOG_MODEL_KEY?: string;
  /** The model's context window, in tokens. */
  TURNLOG_MODEL_WINDOW?: string;
  TURNLOG_MODEL_TIMEOUT_MS?: string;
  /** Calls a second for one key in one isolate; 0 for no limit. */
  TURNLOG_RATE_LIMIT?: string;
  /** `true` logs a line for every request. */
  TURNLOG_LOG_REQUESTS?: string;
  /** How many subrequests a gateway socket makes before its client is told to reconnect. */
  TURNLOG_GATEWAY_SUBREQUESTS?: string;
  /** How long deltas outlive their turn. */
  TURNLOG_DELTA_TTL_MS?: string;
}

/** Ids are unique within a tenant, and either may hold any character. */
export function objectName(tenant: string, id: string): string {
  return JSON.stringify([tenant, id]);
}

export function sessionStub(env: Env, tenant: string, id: string): DurableObjectStub<Session> {
  return env.SESSIONS.getByName(objectName(tenant, id));
}

export function inboxStub(env: Env, tenant: string, agent: string): DurableObjectStub<Inbox> {
  return env.INBOXES.getByName(objectName(tenant, agent));
}
