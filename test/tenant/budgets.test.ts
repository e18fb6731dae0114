import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, expect, it, vi } from "vitest";
import { noteSettings } from "../../src/tenant/settings.ts";
import { tenantStub } from "../../src/tenant/stub.ts";
import { delta, gist, newTenant, request, toolCall, toolResult, until } from "../worker.ts";

afterEach(() => vi.useRealTimers());

const started = { type: "session.step.started", payload: {} };
const spent = (cost, input = 0) => ({
  type: "session.step.ended",
  payload: { cost, tokens: { input, output: 0 } },
});
const midnight = () => new Date().setUTCHours(24, 0, 0, 0);

async function spend(api, profile, cost, tokens = 0) {
  const session_id = await api.session({ profile });
  const turn = await api.turn(session_id, "Go");
  await turn.append([delta("Hi"), spent(cost, tokens)]);
  await turn.complete();
  return session_id;
}

const prompt = async (api, profile) =>
  api.refusal("prompt.submit", { session_id: await api.session({ profile }), text: "Go" });

it.concurrent("counts what the ledger had before it was set, and nothing that a deletion takes", async () => {
  const api = await newTenant();
  await api.call("session.delete", { session_id: await spend(api, "ann", 0.6, 100) });
  await spend(api, "bob", 0.1);
  await api.call("budget.set", { profile: "*", period: "day", cost: 1 });
  await api.call("budget.set", { period: "month", tokens: 5000 });
  const session_id = await spend(api, "ann", 0.4, 50);
  await api.call("session.delete", { session_id });

  expect((await api.call("budget.get", { profile: "ann" })).budgets).toMatchObject([
    { profile: "*", used: { cost: 1, tokens: 150 }, exceeded: true, resets_at: midnight() },
  ]);
  const [{ used }] = (await api.call("budget.get")).budgets;
  const [ledger] = (await api.call("usage.report", { group_by: "day" })).rows;
  expect([used.cost, used.tokens]).toEqual([
    expect.closeTo(ledger.cost),
    ledger.input + ledger.output,
  ]);
  expect(await prompt(api, "ann")).toMatchObject({
    status: 402,
    kind: "overBudget",
    data: { limit: "cost", max: 1 },
  });
  expect((await prompt(api, "bob")).status).toBe(200);
});

it.concurrent("charges for a session's first call when it is stopped, at the tenant's rate, though the session has slept", async () => {
  const api = await newTenant();
  await api.call("budget.set", { profile: "*", period: "day", cost: 1 });
  await spend(api, "bob", 0.5, 50);
  const session_id = await api.session({ profile: "ann" });
  const turn = await api.turn(session_id, "Go");
  await turn.append([delta("word ".repeat(200))]);
  await evictDurableObject(api.stub(session_id));
  await api.call("session.interrupt", { session_id });

  const { usage } = (await api.call("session.get", { session_id })).session;
  expect(usage.cost).toBeCloseTo((usage.input + usage.output) * 0.01);
  expect(await prompt(api, "ann")).toMatchObject({ kind: "overBudget", data: { limit: "cost" } });
});

it("tells a customer when the limit lifts, and no amount, and then lifts it", async () => {
  const api = await newTenant();
  await api.call("budget.set", { profile: "ann", period: "day", turns: 1 });
  const ann = await api.token({ scope: "chat", profile: "ann", ttl_s: 200_000 });
  const session_id = await ann.session();
  const first = { session_id, text: "One", idempotency_key: "one" };
  const accepted = await ann.call("prompt.submit", first);
  const refusal = await ann.refusal("prompt.submit", { session_id, text: "Two" });
  expect(refusal.data).toEqual({
    scope: "profile",
    period: "day",
    limit: "turns",
    resets_at: midnight(),
  });
  expect(refusal.message).toContain(
    `${new Date(midnight()).toISOString().slice(0, 10)} at 00:00 UTC`,
  );
  expect(await ann.call("prompt.submit", first)).toEqual(accepted);
  expect((await ann.call("session.steer", { session_id, text: "Untaken" })).status).toBe("queued");
  expect((await ann.refusal("budget.get")).status).toBe(403);
  expect((await api.refusal("turn.start", { session_id, prompt: { text: "Two" } })).status).toBe(
    402,
  );

  // The last turn of a budget runs whole. The correction that it left becomes a turn that cannot.
  const turn = await api.turn(session_id);
  for (const step of ["a", "b"]) await turn.append([started, delta(step), spent(1)]);
  await turn.complete();
  expect((await api.turn(session_id)).turn_id).toBeNull();
  const messages = await ann.messages(session_id);
  expect(gist(messages)).toEqual(["One", "a", "b", "idle", "Untaken", "idle"]);
  expect(messages.at(-1).error).toEqual({
    type: "overBudget",
    message: refusal.message,
    resets_at: midnight(),
  });

  vi.setSystemTime(midnight());
  expect((await ann.call("prompt.submit", { session_id, text: "Two" })).status).toBe("streaming");
});

it.concurrent("lets a running turn finish its step and its tools, and ends it at the next", async () => {
  const api = await newTenant();
  await api.call("budget.set", { period: "month", cost: 1 });
  const [session_id, last, waits] = [await api.session(), await api.session(), await api.session()];
  const [turn, ending, waiting] = [
    await api.turn(session_id, "Go"),
    await api.turn(last, "Go"),
    await api.turn(waits, "Go"),
  ];
  await waiting.append([toolCall("w"), spent(0)]);
  const { request_id: id } = await waiting.ask({ tool_call_id: "w", suspend: true });
  await ending.append([started, delta("Nearly")]);
  await turn.append([toolCall("c"), spent(1)]);
  await turn.append([toolResult("c")]);
  expect(await api.refusal("turn.append", { ...turn.held, events: [started] })).toMatchObject({
    kind: "leaseLost",
  });
  const { last: cut } = (await api.call("session.get", { session_id })).turn;
  expect(cut).toMatchObject({ outcome: "failed", error: { type: "overBudget" } });
  expect(gist(await api.messages(session_id))).toEqual(["Go", "<completed>", "", "idle"]);

  await ending.append([delta(" done"), spent(1)]);
  await ending.complete();
  expect((await api.call("session.get", { session_id: last })).turn.last.outcome).toBe("succeeded");

  await evictDurableObject(api.stub(waits));
  await api.call("request.answer", { session_id: waits, id, result: { choice: "once" } });
  const resumed = await api.turn(waits);
  await resumed.append([toolResult("w")]);
  await expect(resumed.append([delta("More")])).rejects.toThrow("leaseLost");
  expect((await api.call("session.get", { session_id: waits })).turn.last.error.type).toBe(
    "overBudget",
  );
});

it.concurrent("lets a turn go on if its budget is raised in time, and counts nothing twice after a crash", async () => {
  const api = await newTenant();
  await api.call("budget.set", { period: "day", cost: 1 });
  const session_id = await api.session();
  const turn = await api.turn(session_id, "Go");
  await turn.append([toolCall("c"), spent(1)]);
  await api.call("budget.set", { period: "day", cost: 5 });
  await turn.append([toolResult("c"), started]);
  await runInDurableObject(api.stub(session_id), (_, { storage }) =>
    storage.kv.delete("slot:announced"),
  );
  await evictDurableObject(api.stub(session_id));
  await turn.append([delta("More"), spent(1)]);
  await turn.complete();
  expect((await api.call("budget.get")).budgets[0].used).toMatchObject({ cost: 2, turns: 1 });
});

it.concurrent("ends a turn at its next step also if its session slept through a long tool call", async () => {
  const api = await newTenant();
  await api.call("budget.set", { period: "day", cost: 1 });
  const session_id = await api.session();
  const turn = await api.turn(session_id, "Go");
  await turn.append([toolCall("c"), spent(1)]);
  await until(() =>
    runInDurableObject(api.stub(session_id), (_, { storage }) => storage.kv.get("slot:announced")),
  );
  await evictDurableObject(api.stub(session_id));
  await turn.append([toolResult("c")]);
  await expect(turn.append([started])).rejects.toThrow("leaseLost");
});

it("gives no agent a scheduled turn over budget, also in an isolate that has not heard of the tenant", async () => {
  const api = await newTenant();
  await api.call("budget.set", { period: "day", turns: 0 });
  const session_id = await api.session();
  for (let n = 0; n < 20_000; n++) noteSettings(`other-${n}`, { feeds: [], meteredSince: null }, 0);
  await api.call("schedule.create", { session_id, text: "Report", at: Date.now() });
  await runDurableObjectAlarm(api.stub(session_id));
  expect(await api.call("turn.start", { session_id })).toEqual({ turn_id: null });
  const { last } = (await api.call("session.get", { session_id })).turn;
  expect(last.error.type).toBe("overBudget");
});

it("puts a profile's own budget in place of the default, removes one without amounts, and forgets a purged profile", async () => {
  const api = await newTenant();
  await api.call("budget.set", { profile: "*", period: "day", turns: 0 });
  await api.call("budget.set", { profile: "ann", period: "day", cost: 5 });
  await api.call("budget.set", { profile: "bob", period: "day", cost: 5 });
  expect(await api.call("budget.set", { profile: "bob", period: "day" })).toEqual({ budget: null });
  expect([(await prompt(api, "ann")).status, (await prompt(api, "bob")).status]).toEqual([
    200, 402,
  ]);
  const first = await api.call("budget.list", { limit: 1 });
  const second = await api.call("budget.list", { cursor: first.next_cursor });
  expect([...first.budgets, ...second.budgets].map(({ profile }) => profile)).toEqual(["*", "ann"]);
  await api.call("session.purge", { profile: "ann" });
  const stored = await runInDurableObject(tenantStub(env, api.tenant), (_, { storage }) => [
    ...storage.kv.list(),
  ]);
  expect(JSON.stringify(stored)).not.toContain('ann"');
});

it("keeps the default limit on spend for a profile that is given more storage", async () => {
  const api = await newTenant();
  const session_id = await api.session({ profile: "ann" });
  await api.call("budget.set", { profile: "*", period: "day", turns: 0 });
  await api.call("budget.set", { profile: "ann", period: "day", bytes: 5e9 });
  expect((await api.refusal("prompt.submit", { session_id, text: "Go" })).kind).toBe("overBudget");
  expect((await api.call("budget.get", { profile: "ann" })).budgets).toMatchObject([
    { profile: "ann", bytes: 5e9, exceeded: false },
    { profile: "*", turns: 0, exceeded: true },
  ]);
});

it.each([
  ["cost", { period: "day", cost: -1 }],
  ["cost", { period: "day", cost: "5" }],
  ["tokens", { period: "day", tokens: 1.5 }],
  ["period", { period: "week", cost: 1 }],
])("refuses a bad %s by name", async (field, params) => {
  expect(await (await newTenant()).refusal("budget.set", params)).toMatchObject({
    status: 400,
    data: { field },
  });
});

it.each([
  ["*", "profileBytes"],
  [null, "tenantBytes"],
])("holds customers to the bytes of the budget of %s", async (profile, limit) => {
  const api = await newTenant();
  await api.call("budget.set", { profile, period: "month", bytes: 500_000 });
  const ann = await api.token({ scope: "chat", profile: "ann", ttl_s: 10_000 });
  const [session_id, big] = [await ann.session(), await ann.session()];
  await ann.call("prompt.submit", { session_id: big, text: "x".repeat(600_000) });
  await ann.call("session.interrupt", { session_id: big });
  expect((await api.call("budget.get", { profile: "ann" })).stored_bytes).toBeGreaterThan(600_000);
  vi.setSystemTime(Date.now() + 61_000);
  const headers = { authorization: `Bearer ${ann.credential}`, "content-length": "1" };
  const upload = await request(`/sessions/${session_id}/files`, {
    method: "POST",
    body: "x",
    headers,
  });
  expect((await upload.json()).error.data).toEqual({ limit, max: 500_000 });
  expect((await ann.refusal("session.branch", { session_id: big })).data.limit).toBe(limit);
  await until(async () =>
    expect((await ann.refusal("prompt.submit", { session_id, text: "Go" })).status).toBe(402),
  );
  await api.call("session.interrupt", { session_id });
  const turn = await api.turn(session_id, "From the backend");
  await turn.append([{ type: "session.text.delta", payload: { delta: "Hello" } }]);
  const { id: message_id } = (await api.messages(session_id)).at(-1);
  for (const [method, params] of [
    ["session.steer", { session_id, text: "More" }],
    ["session.redirect", { session_id, text: "More" }],
    ["prompt.submit", { session_id, text: "More", when_busy: "steer" }],
    ["feedback.set", { session_id, message_id, rating: "up" }],
    ["session.update", { session_id, user_metadata: { more: 1 } }],
    ["session.create", { messages: [{ role: "user", content: "More" }] }],
  ]) {
    expect((await ann.refusal(method, params)).data, method).toEqual({ limit, max: 500_000 });
  }
  await ann.call("session.interrupt", { session_id });
  await ann.call("session.update", { session_id, archived: true });
  await ann.call("session.delete", { session_id: big });
  await ann.call("prompt.submit", { session_id, text: "Go" });
});

it("erases what has been idle for its retention, by itself, and spares what has a schedule", async () => {
  const [api, other] = [await newTenant(), await newTenant()];
  const DAY = 86_400_000;
  await other.session();
  const [old, planned] = [await spend(api, "ann", 1), await api.session()];
  await api.call("schedule.create", {
    session_id: planned,
    text: "Later",
    at: Date.now() + 400 * DAY,
  });
  expect(await api.call("retention.set", { days: 30 })).toEqual({ days: 30 });
  const listed = async (of = api) =>
    (await of.call("session.list")).sessions.map(({ session_id }) => session_id);
  const pass = async (days) => {
    vi.setSystemTime(Date.now() + days * DAY);
    await runDurableObjectAlarm(tenantStub(env, api.tenant));
  };
  await pass(29);
  const recent = await api.session();
  expect(await listed()).toContain(old);
  await pass(2);
  await until(async () => expect(await listed()).toEqual([recent, planned]));
  expect((await api.refusal("session.get", { session_id: old })).status).toBe(404);
  expect((await api.call("usage.report", { group_by: "profile" })).rows).toMatchObject([
    { cost: 1 },
  ]);
  await api.call("retention.set", { days: null });
  await pass(60);
  expect([await listed(), (await listed(other)).length]).toEqual([[recent, planned], 1]);
});
