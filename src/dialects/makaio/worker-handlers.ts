import { currentCatalog } from "../../api/current-catalog.ts";
import { callSession } from "../../api/forward.ts";
import type { Caller, DialectWorkerHandlers } from "../../api/handlers/handler.ts";
import { sessionStub } from "../../platform/env.ts";
import { perform } from "../../platform/operation.ts";
import { Encoded, streamOf, textOf } from "../../platform/reply.ts";
import { hasCustomerView } from "../../protocol/access.ts";
import type { Result } from "../../protocol/methods/index.ts";
import type { RecordedEvent, SessionEvents, Unread } from "../../record/index.ts";
import { linesOf } from "../../session/store/log.ts";
import { readEvents } from "./event-reads.ts";

const DEFAULT_EVENTS = 50;

/** Gets what is too large for the record from the session, a page for each subrequest. */
async function* wholeEvents(
  { env, principal }: Caller,
  id: string,
  recorded: RecordedEvent[],
): AsyncGenerator<string> {
  // Only the session can give the customer's view.
  const events = hasCustomerView(principal)
    ? recorded.map(({ seq }) => ({ seq, json: undefined }))
    : recorded;
  const missing = events.filter(({ json }) => json === undefined).map(({ seq }) => seq);
  let page: string[] = [];
  for (const { json } of events) {
    if (json === undefined && page.length === 0) {
      const body = await perform(
        sessionStub(env, principal.tenant, id),
        readEvents,
        principal,
        missing,
      );
      page = (await new Response(body).text()).split("\n");
      missing.splice(0, page.length);
    }
    const whole = json ?? page.shift();
    if (whole && (json || linesOf({ body: whole })[0]?.type !== "session.withheld")) yield whole;
  }
}

async function* unreadEvents(
  caller: Caller,
  sessionId: string,
  types: string[],
  { before, limit }: Unread,
): AsyncGenerator<string> {
  const method = "storage:sessionEvent.getEvents";
  for (let [after, left] = [String(before), limit]; left > 0; ) {
    const options = { types, order: "desc", after, limit: left };
    const { body } = await callSession(caller, sessionId, method, { sessionId, options });
    const { events, nextCursor }: Result<typeof method> = JSON.parse(await textOf(body));
    for (const event of events) yield JSON.stringify(event);
    if (nextCursor === null) return;
    [after, left] = [nextCursor, left - events.length];
  }
}

async function* eventsBySession(
  caller: Caller,
  types: string[],
  groups: AsyncIterable<SessionEvents>,
): AsyncGenerator<string> {
  let text = '{"eventsBySession":{';
  let open: string | undefined;
  for await (const [id, events] of groups) {
    const texts = Array.isArray(events)
      ? wholeEvents(caller, id, events)
      : unreadEvents(caller, id, types, events);
    for await (const json of texts) {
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

export const makaioHandlers = {
  async "storage:sessionEvent.getEventsBySessions"({ sessionIds, types, limitPerSession }, caller) {
    if (sessionIds.length === 0 || types.length === 0) return { eventsBySession: {} };
    const catalog = await currentCatalog(caller, sessionIds);
    const query = { sessionIds, types, limit: limitPerSession ?? DEFAULT_EVENTS };
    return new Encoded(streamOf(eventsBySession(caller, types, catalog.newestEvents(query))));
  },
} satisfies DialectWorkerHandlers;
