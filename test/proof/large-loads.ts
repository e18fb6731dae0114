import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, vi } from "vitest";
import { WebSocket } from "ws";
import {
  downloadFile,
  importSession,
  subscribe,
  Turnlog,
  uploadFile,
} from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { restoredCopy } from "./restored-copy.ts";
import { figures } from "./setting.ts";

// Loads that each do one kind of large thing in several sessions at once, and check the results.

interface Load {
  service: { url: string; key: string };
  client: Turnlog;
  /** The sessions, which later loads find as earlier ones left them. */
  ids: string[];
  /** As long as a request allows. */
  text: string;
}

const PATIENTLY = { timeout: 300_000, interval: 500 };

const each = (items: unknown[], act) => Promise.all(items.map(act));
const create = (client, session_id) => client.call("session.create", { session_id });

/** Compares without showing megabytes of difference. */
const expectText = (found: string, text: string) =>
  expect([found.length, found === text]).toEqual([text.length, true]);

async function firstMessage(client, session_id) {
  return (await client.call("message.list", { session_id, limit: 1 })).messages[0];
}

/** Resolves with the first notification that `pick` finds something in. */
async function watch(client, id, cursor, pick) {
  const stop = new AbortController();
  let found;
  const onNotification = ({ params }) => {
    found ??= pick(params);
    if (found) stop.abort();
  };
  await subscribe(client, id, { ...cursor, onNotification, signal: stop.signal });
  return found;
}

const sentText = ({ events }) => events?.find(({ payload }) => payload.content)?.payload.content;

/** Starts a turn whose one tool gives this text. Resolves with its lease. */
export async function runTool(client, session_id, text, prompt: object = { text: "Go" }) {
  const start = { session_id, prompt, lease_ms: 900_000 };
  const { lease } = await client.call("turn.start", start);
  const events = [
    { type: "session.tool.called", payload: { id: "call_1", name: "read", input: {} } },
    { type: "session.tool.success", payload: { id: "call_1", content: [{ type: "text", text }] } },
  ];
  await client.call("turn.append", { session_id, lease, offset: 0, events });
  return lease;
}

/** One call on a socket of its own, repeated as a client should. */
const callOnSocket = ({ url, key }, path, method, params) =>
  vi.waitFor(async () => {
    const socket = new WebSocket(url + path, { headers: { authorization: `Bearer ${key}` } });
    await once(socket, "open");
    socket.send(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
    const reply = await new Promise((resolve, reject) => {
      socket.on("message", (data) => data.subarray(0, 30).includes('"id"') && resolve(data));
      socket.on("close", reject);
    }).finally(() => socket.terminate());
    const { error, result } = JSON.parse(reply);
    expect(error).toBeUndefined();
    return result;
  }, PATIENTLY);

const streamsOf = (id) => [
  `/sessions/${id}/events?after=0`,
  `/sessions/${id}/events`,
  `/api/experimental/session/${id}/log?follow=true`,
];

/** It stays open until the test ends. `reads` waits for the end of an event past that length. */
async function openStream({ url, key }, path) {
  const leave = new AbortController();
  onTestFinished(() => leave.abort());
  const headers = { authorization: `Bearer ${key}` };
  const { body } = await fetch(url + path, { headers, signal: leave.signal });
  const chunks = body.values({ preventCancel: true });
  async function reads(length: number) {
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > length && Buffer.from(chunk).includes("\n\n")) return;
    }
    throw new Error(`${path} ended after ${bytes} bytes`);
  }
  return { reads };
}

/** The text of the answer, repeated as a client should. */
const fetchJson = (url, credential, path, body) =>
  vi.waitFor(async () => {
    const response = await fetch(url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${credential}` },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    expect([response.status, text.slice(0, 300).includes('"reason":"memory"')]).toEqual([
      200,
      false,
    ]);
    return text;
  }, PATIENTLY);

export const LOADS: Record<string, (load: Load) => Promise<unknown>> = {
  "the largest prompts, while viewers watch": ({ client, ids, text }) =>
    each(ids, async (session_id) => {
      await create(client, session_id);
      const seen = watch(client, session_id, { after: 0 }, sentText);
      await client.call("prompt.submit", { session_id, text });
      expectText(await seen, text);
    }),

  "their pages, exports, snapshots and contexts": ({ client, ids, text }) =>
    each(ids, async (session_id) => {
      const texts = await Promise.all([
        firstMessage(client, session_id).then((message) => message.text),
        client.call("session.export", { session_id }).then(({ messages }) => messages[0].text),
        client.call("event.list", { session_id }).then(sentText),
        client.call("turn.start", { session_id }).then(({ context }) => context[0].text),
        watch(client, session_id, {}, ({ messages }) => messages?.[0].text),
      ]);
      for (const found of texts) expectText(found, text);
    }),

  "their event streams, which stay open": ({ service, ids, text }) =>
    each(ids, (id) =>
      each(streamsOf(id), async (path) => (await openStream(service, path)).reads(text.length)),
    ),

  "their branches": ({ client, ids, text }) =>
    each(ids, async (session_id) => {
      const { session } = await client.call("session.branch", { session_id, omit_messages: true });
      expectText((await firstMessage(client, session.session_id)).text, text);
    }),

  "their imports": ({ client, ids, text }) =>
    each(ids, async (id) => {
      const messages = [{ id: "msg_1", type: "user", time: { created: 1 }, text }];
      const { session_id } = await importSession(client, { info: { id: `${id}-copy` }, messages });
      expectText((await firstMessage(client, session_id)).text, text);
    }),

  "the largest frames, on sessions' sockets and the gateway": ({ service, client, ids, text }) =>
    each(ids, async (id, index) => {
      const session_id = `${id}-socket`;
      await create(client, session_id);
      const path = index % 2 ? "/api/ws" : `/sessions/${session_id}/agent`;
      await callOnSocket(service, path, "prompt.submit", { session_id, text, message_id: "msg_1" });
      expectText((await firstMessage(client, session_id)).text, text);
    }),

  "the longest steps": async ({ client, ids, text }) => {
    const isAscii = Buffer.byteLength(text) === text.length;
    const delta = text.slice(0, 2_000_000);
    const count = Math.floor((isAscii ? LIMITS.stepLength : LIMITS.unicodeLength) / 2_010_000);
    const turns = await each(ids, async (id) => {
      const session_id = `${id}-step`;
      await create(client, session_id);
      const start = { session_id, prompt: { text: "Go" }, lease_ms: 900_000 };
      const { lease } = await client.call("turn.start", start);
      const events = [{ type: "session.text.delta", payload: { delta } }];
      for (let offset = 0; offset < count; offset++)
        await client.call("turn.append", { session_id, lease, offset, events });
      return { session_id, lease };
    });
    const expectReply = async ({ session_id }) => {
      const { messages } = await client.call("message.list", { session_id, type: "assistant" });
      expectText(messages[0].content[0].text, delta.repeat(count));
    };
    await each(turns, expectReply);
    await each(turns, (turn) => client.call("turn.complete", { ...turn, outcome: "succeeded" }));
    await each(turns, expectReply);
  },

  "the largest results of tools, for 20 viewers": ({ client, ids, text }) =>
    each(ids.slice(0, 2), async (id) => {
      const session_id = `${id}-tool`;
      await create(client, session_id);
      const result = ({ events }) => events?.find(({ type }) => type === "session.tool.success");
      const seen = Array.from({ length: 20 }, async () => {
        const { payload } = await watch(client, session_id, { after: 0 }, result);
        expectText(payload.content[0].text, text);
      });
      const lease = await runTool(client, session_id, text);
      await client.call("turn.complete", { session_id, lease, outcome: "succeeded" });
      await Promise.all(seen);
    }),

  "those results on gateway sockets, which stay open": async ({ service, client, ids, text }) => {
    for (const id of ids) {
      const session_id = `${id}-gateway`;
      await create(client, session_id);
      const headers = { authorization: `Bearer ${service.key}` };
      const socket = new WebSocket(`${service.url}/api/ws`, { headers });
      onTestFinished(() => socket.terminate());
      const heard: string[] = [];
      socket.on("message", (data) => heard.push(String(data.subarray(0, 200))));
      const hears = (part) => vi.waitFor(() => expect(heard.join()).toContain(part), 60_000);
      await once(socket, "open");
      const params = { session_id };
      socket.send(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "session.resume", params }));
      await hears('"result"');
      await runTool(client, session_id, text);
      await hears("tool.complete");
    }
  },

  "a customer's two largest prompts, read back in every way": ({ service, client, ids, text }) =>
    each(ids.slice(0, 2), async (id) => {
      const session_id = `${id}-customer`;
      const { token } = await client.call("token.create", { scope: "chat", profile: id });
      const customer = new Turnlog({ url: service.url, token, retryMs: 600_000 });
      await create(customer, session_id);
      for (const message_id of ["msg_1", "msg_2"]) {
        // The customer's view parses a message that has such a word.
        const metadata = { error: true };
        await customer.call("prompt.submit", { session_id, message_id, text, metadata });
        await customer.call("session.interrupt", { session_id });
      }
      const batch = await fetchJson(service.url, token, "/rpc", [
        { jsonrpc: "2.0", id: 1, method: "message.list", params: { session_id } },
      ]);
      const texts = await Promise.all([
        JSON.parse(batch)[0].result.messages[0].text,
        customer.call("session.export", { session_id }).then(({ messages }) => messages[0].text),
        customer.call("event.list", { session_id }).then(sentText),
        watch(customer, session_id, { after: 0 }, sentText),
      ]);
      for (const found of texts) expectText(found, text);
    }),

  "the largest runs of AG-UI": ({ service, client, ids, text }) =>
    each(ids.slice(0, 2), async (id) => {
      const threadId = `${id}-page`;
      const messages = [{ id: "msg_1", role: "user", content: text }];
      const agent = `${id}-agent`;
      const run = () =>
        fetchJson(service.url, service.key, `/ag-ui?agent=${agent}`, {
          threadId,
          runId: "1",
          messages,
        });
      const finished = vi.waitFor(
        async () => expect(await run()).toContain("RUN_FINISHED"),
        PATIENTLY,
      );
      const turn = await vi.waitFor(async () => {
        const claimed = await client.call("turn.claim", { agent, wait_ms: 20_000 });
        expect(claimed.turn_id).not.toBeNull();
        return claimed;
      }, PATIENTLY);
      expectText(turn.context[0].text, text);
      await client.call("turn.complete", {
        session_id: threadId,
        lease: turn.lease,
        outcome: "succeeded",
      });
      await finished;
    }),

  "others' calls, while readers and senders stall": async ({ service, client, ids, text }) => {
    const { token } = await client.call("token.create", { scope: "chat", all_profiles: true });
    const head = (line) =>
      `${line} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${token}\r\n`;
    const body = JSON.stringify({ session_id: ids[0] });
    const requests = [
      `${head("POST /rpc/prompt.submit")}content-length: ${LIMITS.requestBytes}\r\n\r\n${text.slice(100_000)}`,
      `${head("POST /rpc/session.export")}content-length: ${body.length}\r\n\r\n${body}`,
      `${head(`GET /sessions/${ids[0]}/events?after=0`)}\r\n`,
      `${head(`GET /sessions/${ids[0]}/ws?after=0`)}connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: ${"A".repeat(22)}==\r\n\r\n`,
    ];
    const { hostname, port } = new URL(service.url);
    const stalled = [...requests, ...requests, ...requests].map((request) => {
      const socket = connect(Number(port), hostname).on("error", () => {});
      socket.write(request);
      return socket;
    });
    onTestFinished(() => stalled.forEach((socket) => void socket.destroy()));
    for (const [index, length] of [1_000_000, 4_000_000, 4_000_000, text.length].entries()) {
      const session_id = `beside-stalls-${index}`;
      const start = Date.now();
      await create(client, session_id);
      await client.call("prompt.submit", { session_id, text: text.slice(0, length) });
      expectText((await firstMessage(client, session_id)).text, text.slice(0, length));
      figures("beside stalls", { length, ms: Date.now() - start });
    }
    const senders = stalled.filter((_, index) => index % requests.length === 0);
    const [answer] = await Promise.any(senders.map((socket) => once(socket, "data")));
    expect(String(answer)).toMatch(/^HTTP\/1.1 503/);
  },

  "requests of the most values": ({ client, ids }) =>
    each(ids, async (id) => {
      const list = Array.from({ length: LIMITS.jsonValues / 2 - 100 }, () => ({}));
      const event = { sessionId: `${id}-values`, eventId: "1", timestamp: 1, type: "note" };
      await client.call("storage:sessionEvent.append", { event: { ...event, payload: { list } } });
      const { events } = await client.call("event.list", { session_id: event.sessionId });
      expect(events.at(-1).payload.list).toHaveLength(list.length);
    }),

  "the largest files, up, down and in exports": ({ client, ids }) =>
    each(ids, async (id) => {
      const session_id = `${id}-file`;
      await create(client, session_id);
      const file = await uploadFile(client, session_id, new Uint8Array(LIMITS.fileBytes));
      expect((await downloadFile(client, session_id, file)).length).toBe(LIMITS.fileBytes);
      await client.call("prompt.submit", { session_id, text: "Read", files: [file] });
      const { files } = await client.call("session.export", { session_id });
      expect(files[0].data.length).toBeGreaterThan(LIMITS.fileBytes);
    }),

  "contexts, exports and branches of 60 MB": ({ client, ids, text }) =>
    each(ids, async (id) => {
      const message = { type: "user", time: { created: 1 }, text: text.slice(0, 20_000) };
      const messages = Array.from({ length: 3000 }, (_, n) => ({ id: `msg_${n}`, ...message }));
      const { session_id } = await importSession(client, { info: { id: `${id}-long` }, messages });
      const [{ context }, exported] = await Promise.all([
        client.call("turn.start", { session_id, prompt: { text: "Go" } }),
        client.call("session.export", { session_id }),
        client.call("session.branch", { session_id, omit_messages: true }),
      ]);
      expect(context).toHaveLength(3001);
      expect(exported.messages.length).toBeGreaterThanOrEqual(3000);
    }),

  "a backup of all that, and its restore": async ({ service, ids, text }) => {
    const target = await restoredCopy(service);
    expectText((await firstMessage(new Turnlog(target), ids[0])).text, text);
  },

  "the deletion of all that": async ({ client }) => {
    while (!(await client.call("session.purge", { before: Date.now() + 60_000 })).done);
    expect((await client.call("session.list", {})).sessions).toEqual([]);
  },
};
