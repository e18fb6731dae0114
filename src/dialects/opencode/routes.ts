import { type Context, Hono } from "hono";
import { z } from "zod";
import { type AppEnv, callerOf, jsonResponse } from "../../api/context.ts";
import { type Dispatch, resultOf } from "../../api/dispatch.ts";
import { withBody } from "../../api/request-body.ts";
import { errorResponse } from "../../api/request-log.ts";
import { streamOf } from "../../platform/reply.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { KnownEvent } from "../../protocol/events.ts";
import { id } from "../../protocol/fields.ts";
import { isObject, parseJson } from "../../protocol/json.ts";
import { readHistory } from "../../transcript/foreign/read-history.ts";
import { parseQuery, taggedError } from "./errors.ts";
import { inboxItem } from "./events.ts";
import { fromMessageId, fromSessionId, toMessageId, toSessionId } from "./ids.ts";
import { logQuery, logStream } from "./log.ts";
import { messagePage, messageQuery } from "./message-list.ts";
import { message } from "./messages.ts";
import { listPage, listQuery } from "./session-list.ts";
import { SessionReader } from "./session-reader.ts";

const exportQuery = z.object({
  sanitize: z.literal("false", "an export cannot be sanitized here").optional(),
});

async function sessionOf(c: Context<AppEnv>): Promise<SessionReader> {
  const caller = await callerOf(c);
  const { data } = id.safeParse(fromSessionId(c.req.param("sessionID") ?? ""));
  if (data === undefined) throw new TurnlogError("unknownSession", "there is no such session");
  return new SessionReader(caller, data);
}

/** Streams items as the array that `start` opens and `end` closes. */
function arrayResponse(start: string, items: AsyncIterable<object>, end: string): Response {
  async function* pieces(): AsyncGenerator<string> {
    let [text, separator] = [start, ""];
    for await (const item of items) {
      text += separator + JSON.stringify(item);
      separator = ",";
      if (text.length < 64 * 1024) continue;
      yield text;
      text = "";
    }
    yield text + end;
  }
  return jsonResponse(streamOf(pieces()));
}

const json = (value: object): Response => jsonResponse(JSON.stringify(value));

export const opencodeRoutes = (dispatch: Dispatch) =>
  new Hono<AppEnv>()
    .onError((error, c) => errorResponse(error, c, (refusal) => taggedError(refusal, c)))
    .get("/api/session", async (c) =>
      json(await listPage(await callerOf(c), parseQuery(c, listQuery))),
    )
    .get("/api/session/active", async (c) => {
      const caller = await callerOf(c);
      const everyKind = { include_hidden: true, include_archived: true, include_subagents: true };
      const params = { status: "working", limit: 1000, ...everyKind };
      const { sessions } = await resultOf(dispatch, caller, "session.list", params);
      const running = sessions.map((row) => [toSessionId(row.session_id), { type: "running" }]);
      return json({ data: Object.fromEntries(running) });
    })
    .get("/api/session/:sessionID", async (c) => {
      const session = await sessionOf(c);
      return json({ data: (await session.outline()).info });
    })
    .get("/api/session/:sessionID/message", async (c) =>
      json(await messagePage(await sessionOf(c), parseQuery(c, messageQuery))),
    )
    .get("/api/session/:sessionID/message/:messageID", async (c) => {
      const { caller, id: session_id } = await sessionOf(c);
      const message_id = fromMessageId(c.req.param("messageID"));
      const found = await resultOf(dispatch, caller, "message.get", { session_id, message_id });
      const { data } = message.safeParse(found.message);
      if (!data) throw new TurnlogError("notFound", "the message is of a type that opencode lacks");
      return json({ data });
    })
    .get("/api/session/:sessionID/context", async (c) => {
      const session = await sessionOf(c);
      return arrayResponse('{"data":[', await session.messages("context"), "]}");
    })
    .get("/api/session/:sessionID/inbox", async (c) => {
      const session = await sessionOf(c);
      const waiting = await session.items<KnownEvent<"user_message.sent">>("waiting");
      async function* items(): AsyncGenerator<object> {
        for await (const event of waiting) {
          yield {
            id: toMessageId(event.payload.messageId),
            sessionID: toSessionId(session.id),
            time: { created: event.timestamp },
            ...inboxItem(event),
          };
        }
      }
      return arrayResponse('{"data":[', items(), "]}");
    })
    .get("/api/experimental/session/:sessionID/log", async (c) =>
      logStream(await sessionOf(c), parseQuery(c, logQuery)),
    )
    .get("/api/experimental/session/:sessionID/export", async (c) => {
      const session = await sessionOf(c);
      parseQuery(c, exportQuery);
      const { info } = await session.outline();
      const start = `{"data":{"info":${JSON.stringify(info)},"messages":[`;
      return arrayResponse(start, await session.messages("settled"), "]}}");
    })
    .post("/api/experimental/session/import", async (c) => {
      const caller = await callerOf(c);
      const key = c.req.header("idempotency-key");
      const { session_id } = await withBody(c, caller.principal, parseJson, (body) => {
        const { info, messages } = readHistory(body);
        const location = (isObject(body) && body.location) || info.location;
        const params = { info: { ...info, location }, messages };
        return resultOf(dispatch, caller, "session.import", params, key);
      });
      return json({ data: (await new SessionReader(caller, session_id).outline()).info });
    });
