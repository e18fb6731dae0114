import { inject } from "vitest";
import { listMessages, Turnlog } from "../../../src/client/index.ts";

/** A client that records its calls. `intercept` may stand between it and the service. */
export function connect(intercept = (send) => send(), key = inject("service").key) {
  const calls = [];
  const client = new Turnlog({
    url: inject("service").url,
    key,
    async fetch(url, init) {
      const call = { method: url.split("/rpc/")[1], sent: init.body?.length, received: 0 };
      calls.push(call);
      const response = await intercept(() => fetch(url, init), call);
      call.received = (await response.clone().text()).length;
      return response;
    },
  });
  return { client, calls };
}

/** Every write is stored, and every other reply to one is lost. */
export function losingReplies() {
  let writes = 0;
  return connect(async (send, { method }) => {
    const response = await send();
    if (method === "message.batch" && writes++ % 2 === 0) throw new Error("connection reset");
    return response;
  });
}

export const transcript = (client, session_id) =>
  Array.fromAsync(listMessages(client, { session_id }));

/** How often a text is in a session's log. */
export async function copiesInLog(client, sessionId, text) {
  const params = { sessionId, options: { limit: 10_000 } };
  return (
    JSON.stringify(await client.call("storage:sessionEvent.getEvents", params)).split(text).length -
    1
  );
}

export const long = (word) => `${word} `.repeat(300).trim();
export const nested = (depth) => (depth === 0 ? {} : { a: nested(depth - 1) });

/** All that a customer can read of a session, as text. */
export async function customerView(client, session_id) {
  const { token } = await client.call("token.create", { scope: "chat", session_id });
  const customer = connect(undefined, token).client;
  const reads = ["session.get", "session.export", "message.list", "event.list", "session.list"];
  return JSON.stringify(
    await Promise.all(
      reads.map((method) => customer.call(method, method === "session.list" ? {} : { session_id })),
    ),
  );
}
