import { sessionStub } from "../../platform/env.ts";
import { unwrap } from "../../platform/outcome.ts";
import { Encoded, streamOf } from "../../platform/reply.ts";
import { openRecord } from "../../record/database.ts";
import { newestEvents, type RecordedEvent } from "../../record/events.ts";
import { search } from "../../record/search.ts";

import { listSessions } from "../../record/session-lists.ts";
import { sessionsToPurge } from "../../record/sessions.ts";
import { purgeTrees } from "../../record/spawn-trees.ts";
import { reportUsage, toMs } from "../../record/usage.ts";
import { catchUp, forEachSession } from "../forward.ts";
import type { Caller, WorkerHandlers } from "./handler.ts";

const DEFAULT_EVENTS = 50;
const PURGED_PER_CALL = 200;

/** Gets what is too large for the record from the session, a page for each subrequest. */
async function* wholeEvents(
  { env, principal }: Caller,
  id: string,
  events: RecordedEvent[],
): AsyncGenerator<string> {
  const missing = events.filter(({ json }) => json === undefined).map(({ seq }) => seq);
  let page: string[] = [];
  for (const { json } of events) {
    if (json === undefined && page.length === 0) {
      const body = unwrap(
        await sessionStub(env, principal.tenant, id).eventsAt(principal, missing),
      );
      page = (await new Response(body).text()).split("\n");
      missing.splice(0, page.length);
    }
    const whole = json ?? page.shift();
    if (whole) yield whole;
  }
}

async function* eventsBySession(
  caller: Caller,
  groups: AsyncIterable<[string, RecordedEvent[]]>,
): AsyncGenerator<string> {
  let text = '{"eventsBySession":{';
  let open: string | undefined;
  for await (const [id, events] of groups) {
    for await (const json of wholeEvents(caller, id, events)) {
      text +=
        (open === id ? "," : `${open === undefined ? "" : "],"}${JSON.stringify(id)}:[`) + json;
      open = id;
      if (text.length < 256 * 1024) continue;
      yield text;
      text = "";
    }
  }
  yield `${text}${open === undefined ? "" : "]"}}}`;
}

export const catalogHandlers = {
  async "session.list"(params, { env, principal }) {
    await catchUp(env, principal);
    return listSessions(openRecord(env.DB), principal, params);
  },

  async "session.search"(params, { env, principal }) {
    await catchUp(env, principal, params.session_id == null ? undefined : [params.session_id]);
    return search(openRecord(env.DB), principal, params);
  },

  async "usage.report"(params, { env, principal }) {
    await catchUp(env, principal);
    return reportUsage(openRecord(env.DB), principal, params);
  },

  async "storage:sessionEvent.getEventsBySessions"({ sessionIds, types, limitPerSession }, caller) {
    const { env, principal } = caller;
    if (sessionIds.length === 0 || types.length === 0) return { eventsBySession: {} };
    await catchUp(env, principal, sessionIds);
    const query = { sessionIds, types, limit: limitPerSession ?? DEFAULT_EVENTS };
    return new Encoded(
      streamOf(eventsBySession(caller, newestEvents(openRecord(env.DB), principal, query))),
    );
  },

  async "session.purge"(params, { env, principal }) {
    const db = openRecord(env.DB);
    const before = params.before == null ? undefined : toMs(params.before);
    if (before !== undefined) await catchUp(env, principal);
    const ids = await sessionsToPurge(db, principal, before, PURGED_PER_CALL + 1);
    let deleted = 0;
    await forEachSession(ids.slice(0, PURGED_PER_CALL), async (id) => {
      const stub = sessionStub(env, principal.tenant, id);
      const outcome = unwrap(await stub.purge(principal, before));
      if (outcome === "deleted") deleted += 1;
      // A record restored from a backup can hold sessions that have since been deleted.
      if (outcome === "absent") unwrap(await stub.rebuildRecord({ tenant: principal.tenant, id }));
    });
    await purgeTrees(db, principal, before);
    return { deleted, done: ids.length <= PURGED_PER_CALL };
  },
} satisfies WorkerHandlers;
