import { sessionStub } from "../../platform/env.ts";
import { unwrap } from "../../platform/outcome.ts";
import { REPLAY } from "../../protocol/hermes.ts";
import { REQUEST_METHODS } from "../../protocol/state.ts";
import { openRecord } from "../../record/database.ts";
import { mostRecent } from "../../record/session-lists.ts";
import { liveSessions } from "../../record/sessions.ts";
import type { Activity } from "../../session/hermes/activity.ts";
import { catchUp, forEachSession } from "../forward.ts";
import type { Caller, WorkerHandlers } from "./handler.ts";

/** Each costs a subrequest. */
const MAX_LIVE = 400;

/** The record only names the candidates: each session says for itself whether it is live. */
async function activities({ env, principal }: Caller): Promise<Activity[]> {
  await catchUp(env, principal);
  const ids = await liveSessions(openRecord(env.DB), principal, MAX_LIVE);
  const found = new Map<string, Activity | null>();
  await forEachSession(ids, async (id) => {
    found.set(id, unwrap(await sessionStub(env, principal.tenant, id).activity(principal)));
  });
  return ids.flatMap((id) => found.get(id) ?? []);
}

export const overviewHandlers = {
  async "session.most_recent"(_params, { env, principal }) {
    await catchUp(env, principal);
    const row = await mostRecent(openRecord(env.DB), principal);
    if (!row) return { session_id: null };
    return { session_id: row.id, title: row.title, started_at: row.started_at, source: row.source };
  },

  "session.active_list": async ({ current_session_id }, caller) => ({
    sessions: (await activities(caller)).map(({ row }) => ({
      ...row,
      current: row.id === current_session_id,
    })),
  }),

  async "session.events.stats"(_params, caller) {
    const live = await activities(caller);
    return {
      sessions: live.length,
      events: live.reduce((sum, { events }) => sum + events, 0),
      bytes: live.reduce((sum, { bytes }) => sum + bytes, 0),
      max_per_session: REPLAY.events,
      max_bytes_per_session: REPLAY.length,
      max_bytes_process: 0,
    };
  },

  ping: () => ({ pong: true }),
  "gateway.ping": () => ({ ok: true }),
  "client.capabilities": () => ({ server_requests: [...REQUEST_METHODS] }),
} satisfies WorkerHandlers;
