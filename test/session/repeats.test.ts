import { runDurableObjectAlarm } from "cloudflare:test";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { gist, newTenant, userMessage } from "../worker.ts";

// A success means that it happened.

let api;
let session_id: string;
beforeEach(async () => {
  api = await newTenant();
  session_id = await api.session();
});
afterEach(() => {
  vi.useRealTimers();
});

const WITHDRAWN = { kind: "conflict", data: { reason: "withdrawn" } };

describe.for([
  ["handed back", "session.interrupt"],
  ["undone", "session.undo"],
])("a prompt that was %s", ([, method]) => {
  const prompt = () => ({ session_id, text: "again", message_id: "m", idempotency_key: "first" });
  beforeEach(async () => {
    if (method === "session.interrupt") await api.turn(session_id, "busy");
    await api.call("prompt.submit", prompt());
    if (method === "session.undo") await (await api.turn(session_id)).complete();
    await api.call(method, { session_id });
  });

  it("is not reported as sent to a late retry, and does not run", async () => {
    for (const idempotency_key of ["first", null]) {
      expect(await api.refusal("prompt.submit", { ...prompt(), idempotency_key })).toMatchObject(
        WITHDRAWN,
      );
    }
    expect(await api.call("turn.start", { session_id })).toEqual({ turn_id: null });
  });

  it("runs when it is sent anew, and then only once", async () => {
    const sent = await api.call("prompt.submit", { ...prompt(), idempotency_key: "second" });
    expect(await api.call("prompt.submit", { ...prompt(), idempotency_key: "third" })).toEqual(
      sent,
    );
    const turn = await api.turn(session_id);
    expect(turn.prompt).toMatchObject({ id: "m", text: "again" });
    await turn.complete();
    expect(await api.call("turn.start", { session_id })).toEqual({ turn_id: null });
  });
});

it("says so of a merge, a steer and a message that were taken out since", async () => {
  const child = await api.session({ parent_session_id: session_id });
  const merge = { session_id: child, text: "result" };
  const steer = { session_id, text: "left", message_id: "s" };
  const append = { session_id, message: userMessage("u") };
  await api.call("message.append", append);
  await api.turn(session_id, "busy");
  await api.call("session.merge", merge);
  await api.call("session.steer", steer);
  await api.call("session.interrupt", { session_id });
  await api.call("session.rewind", { session_id, message_id: "u" });
  expect([
    await api.refusal("session.merge", merge),
    await api.refusal("session.steer", steer),
    await api.refusal("message.append", append),
  ]).toMatchObject([WITHDRAWN, WITHDRAWN, WITHDRAWN]);
  await api.call("session.merge", { ...merge, idempotency_key: "anew" });
  expect(gist(await api.messages(session_id))).toEqual(["result"]);
});

it("refuses a key that is reused with other params, and takes the same in another order", async () => {
  await api.exchange(session_id, "hello", "hi");
  const child = await api.session({ parent_session_id: session_id });
  const file = (text: string) => ({ info: {}, messages: [userMessage("u", text)] });
  for (const [method, first, other] of [
    ["session.create", { title: "a" }, { title: "b" }],
    ["session.import", file("a"), file("b")],
    ["session.branch", { session_id, title: "c" }, { title: "d" }],
    ["session.update", { session_id, metadata: { a: 1, b: 2 } }, { metadata: { a: 2 } }],
    ["session.title", { session_id, title: "e" }, { title: "f" }],
    ["session.archive", { session_id, archived: false }, { archived: true }],
    ["session.report", { session_id, context_max: 1 }, { context_max: 2 }],
    ["session.merge", { session_id: child, text: "a" }, { text: "b" }],
    ["message.batch", { session_id, changes: [] }, { changes: [{ op: "clear" }] }],
    ["spawn_tree.save", { subagents: [{ a: 1 }] }, { subagents: [{ a: 2 }] }],
    ["prompt.submit", { session_id, text: "a" }, { text: "b" }],
    ["session.steer", { session_id, text: "a" }, { text: "b" }],
    ["turn.start", { session_id }, { lease_ms: 5000 }],
  ]) {
    const params = { ...first, idempotency_key: method };
    await api.call(method, params);
    await api.call(method, Object.fromEntries(Object.entries(params).toReversed()));
    expect((await api.refusal(method, { ...params, ...other })).kind, method).toBe("conflict");
  }
});

it("stores the AI SDK's messages as seeds, and names a seed that it cannot store whole", async () => {
  const parts = (text: string) => [{ type: "step-start" }, { type: "text", text }];
  const messages = [
    { id: "u", role: "user", parts: parts("Hello") },
    { id: "a", role: "assistant", parts: parts("Hi") },
  ];
  expect(gist(await api.messages(await api.session({ messages })))).toEqual(["Hello", "Hi"]);
  for (const seed of [
    { role: "tool", content: "42" },
    { role: "user", parts: [{ type: "file", url: "data:,", mediaType: "text/plain" }] },
    { role: "assistant", content: null, tool_calls: [{ id: "c" }] },
    userMessage("typed"),
  ]) {
    expect(await api.refusal("session.create", { messages: [...messages, seed] })).toMatchObject({
      kind: "badParams",
      data: { field: "messages[2]" },
    });
  }
});

it("says that a time in text needs its offset", async () => {
  expect(await api.refusal("session.purge", { before: "2027-03-01T09:00:00" })).toMatchObject({
    message: expect.stringContaining("a time with its offset"),
    data: { field: "before" },
  });
});

it("refuses a time in seconds where it takes milliseconds", async () => {
  const seconds = Date.now() / 1000 + 60;
  for (const [method, params, field] of [
    ["session.purge", { before: seconds }, "before"],
    ["usage.report", { group_by: "day", to: Math.round(seconds) }, "to"],
  ]) {
    expect(await api.refusal(method, params)).toMatchObject({
      message: expect.stringContaining("looks like seconds"),
      data: { field },
    });
  }
});

it("forgets the receipts of keys and leases after a day, and keeps those of ids", async () => {
  const prompt = { session_id, text: "hi", message_id: "m" };
  const sent = await api.call("prompt.submit", { ...prompt, idempotency_key: "k" });
  await (await api.turn(session_id, undefined, { idempotency_key: "k" })).complete();
  await api.call("session.list");
  const kinds = async () =>
    (await api.sql(session_id, "select key from receipts")).map(({ key }) => key.split(":")[0]);
  const after = async (hours: number) => {
    vi.setSystemTime(Date.now() + hours * 3_600_000);
    await runDurableObjectAlarm(api.stub(session_id));
    return kinds();
  };
  expect(await after(23)).toEqual(["lease", "prompt", "start", "submit"]);
  expect(await after(8)).toEqual(["prompt"]);
  expect(await api.call("prompt.submit", prompt)).toEqual(sent);
});
