import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, expect, it } from "vitest";
import { inboxStub } from "../../src/inbox/stub.ts";
import { clientOf, newTenant, request, root, until } from "../worker.ts";

let api;
beforeEach(async () => {
  api = await newTenant();
});

async function waiting(params = {}) {
  const session_id = await api.session(params);
  await api.call("prompt.submit", { session_id, text: "go" });
  return session_id;
}

const claimed = async (client = api, params = {}) =>
  (await client.call("turn.claim", params)).session_id;

it("gives the oldest waiting turn of the named agent, once", async () => {
  const [first, other, second] = [
    await waiting(),
    await waiting({ agent: "other" }),
    await waiting(),
  ];
  expect([await claimed(), await claimed(), await claimed()]).toEqual([first, second, undefined]);
  expect(await claimed(api, { agent: "other" })).toBe(other);
});

it("ends a long poll when a prompt arrives, for one worker only", async () => {
  const polls = [1, 2, 3].map(() => claimed(api, { wait_ms: 1500 }));
  const id = await waiting();
  expect((await Promise.all(polls)).filter(Boolean)).toEqual([id]);
});

it("gives a retried claim the same lease, even after an eviction, and leaves the next turn waiting", async () => {
  const [first, second] = [await waiting(), await waiting()];
  const claim = () => api.call("turn.claim", { idempotency_key: "k" });
  const [a, b] = await Promise.all([claim(), claim()]);
  await evictDurableObject(inboxStub(env, api.tenant, "default"));
  expect([a, b, await claim()].map(({ session_id, lease }) => [session_id, lease])).toEqual(
    Array(3).fill([first, a.lease]),
  );
  expect(await claimed()).toBe(second);
});

it("passes over hints whose turn is gone", async () => {
  const hint = {
    key: "k",
    tenant: api.tenant,
    agent: "default",
    sessionId: "gone",
    profile: "default",
    turnId: "t",
  };
  await inboxStub(env, api.tenant, "default").offer(hint);
  await api.call("session.interrupt", { session_id: await waiting() });
  const id = await waiting();
  expect(await claimed()).toBe(id);
});

it("offers a turn again when the claim that took its hint has died", async () => {
  const id = await waiting();
  await inboxStub(env, api.tenant, "default").next({ reach: {}, waitMs: 0 }, { worker: "dead" });
  expect(await claimed(api, { wait_ms: 10_000 })).toBe(id);
});

it("offers only what the credential reaches", async () => {
  const [ofA, ofB, alsoOfB] = [
    await waiting({ profile: "a" }),
    await waiting({ profile: "b" }),
    await waiting({ profile: "b" }),
  ];
  expect(await claimed(await newTenant())).toBeUndefined();
  expect(await claimed(await api.token({ scope: "agent", session_id: alsoOfB }))).toBe(alsoOfB);
  const b = await api.token({ scope: "agent", profile: "b" });
  expect([await claimed(b), await claimed(b)]).toEqual([ofB, undefined]);
  const named = await api.token({ scope: "agent", profile: "a", agents: ["other"] });
  expect((await named.refusal("turn.claim", { agent: "default" })).status).toBe(403);
  const { key } = await root.call("key.create", {
    tenant: api.tenant,
    name: "worker",
    scope: "agent",
  });
  expect(await claimed(clientOf(key))).toBe(ofA);
});

it("takes a webhook only over HTTPS outside local use, and keeps its secret until it is rotated", async () => {
  const url = "https://localhost/hook";
  expect(await api.refusal("webhook.set", { url: "http://localhost/hook" })).toMatchObject({
    status: 400,
    message: "url: expected an https URL",
  });
  const { secret } = await api.call("webhook.set", { url });
  expect((await api.call("webhook.set", { url })).secret).toBe(secret);
  expect((await api.call("webhook.set", { url, rotate: true })).secret).not.toBe(secret);
  expect(await api.call("webhook.get")).toEqual({ url, last_error: null });
  expect([await api.call("webhook.delete"), await api.call("webhook.delete")]).toEqual([
    { deleted: true },
    { deleted: false },
  ]);
});

it("passes over workers that died unnoticed, and over one that takes nothing", async () => {
  const told = [];
  async function connect(name: string, saysReady = false) {
    const headers = { upgrade: "websocket", authorization: `Bearer ${api.credential}` };
    const { webSocket } = await request("/turns/ws", { headers });
    webSocket.accept();
    webSocket.addEventListener("message", () => {
      told.push(name);
      if (saysReady) webSocket.send("ready");
    });
    webSocket.send("ready");
    return webSocket;
  }
  const sockets = [];
  for (const name of ["oldest", "old", "dead", "newest"]) {
    sockets.push(await connect(name, name === "newest"));
    await until(() =>
      runInDurableObject(inboxStub(env, api.tenant, "default"), (_, state) =>
        expect(state.getWebSockets().every((it) => it.deserializeAttachment().isReady)).toBe(true),
      ),
    );
  }
  await waiting();
  await until(() => expect(told.slice(0, 3)).toEqual(["oldest", "newest", "old"]));
  for (const socket of sockets) socket.close(1000);
});

it("closes the sockets of workers that have fallen silent, and tells a live one at once", async () => {
  const inbox = inboxStub(env, api.tenant, "default");
  const heard = { old: [], older: [], live: [] };
  async function connect(name: string) {
    const headers = { upgrade: "websocket", authorization: `Bearer ${api.credential}` };
    const { webSocket } = await request("/turns/ws", { headers });
    webSocket.accept();
    webSocket.addEventListener("message", ({ data }) => heard[name].push(JSON.parse(data).method));
    webSocket.send("ready");
    await until(() =>
      runInDurableObject(inbox, (_, state) =>
        expect(state.getWebSockets().every((it) => it.deserializeAttachment().isReady)).toBe(true),
      ),
    );
    return webSocket;
  }
  await connect("older");
  await connect("old");
  await runInDurableObject(inbox, (_, state) => {
    for (const socket of state.getWebSockets())
      socket.serializeAttachment({ ...socket.deserializeAttachment(), heardAt: 1 });
  });
  const live = await connect("live");
  await waiting();
  await until(() =>
    expect(heard).toEqual({ older: ["closing"], old: ["closing"], live: ["turn.waiting"] }),
  );
  live.close(1000);
});
