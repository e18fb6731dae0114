import { expect, it } from "vitest";
import { newTenant } from "../worker.ts";

it("lets a session's token put its session in no profile that it does not name", async () => {
  const api = await newTenant();
  const session_id = "planted";
  const token = await api.token({ scope: "agent", session_id });
  const event = { sessionId: session_id, eventId: "e", timestamp: 1, type: "note", payload: {} };
  for (const [method, params] of [
    ["session.create", { session_id }],
    ["message.batch", { session_id, changes: [], create: {} }],
    ["storage:sessionEvent.append", { event }],
  ])
    expect((await token.refusal(method, { ...params, profile: "alice" })).status, method).toBe(403);
  expect((await api.call("session.list")).sessions).toEqual([]);

  const named = await api.token({ scope: "agent", session_id, profile: "alice" });
  await named.call("session.create", { session_id, profile: "alice" });
  expect((await token.call("session.get", { session_id, profile: "alice" })).session.profile).toBe(
    "alice",
  );
});

it("gives a token the turns of only the agents that it names", async () => {
  const api = await newTenant();
  const worker = await api.token({ scope: "agent", agents: ["support"] });
  const [own, other] = await Promise.all(
    ["support", "billing"].map((agent) => api.session({ agent })),
  );
  await api.call("prompt.submit", { session_id: other, text: "refund me" });
  for (const params of [
    { session_id: other },
    { session_id: other, agent: "support" },
    { session_id: other, prompt: { text: "mine now" } },
    { session_id: own, agent: "billing", prompt: { text: "hello" } },
  ])
    expect((await worker.refusal("turn.start", params)).status).toBe(403);
  expect((await worker.turn(own, "hello")).attempt).toBe(1);
});

it("keeps the idempotency keys of two profiles' children apart", async () => {
  const api = await newTenant();
  const childOf = (parent_session_id: string) =>
    api.session({ parent_session_id, idempotency_key: "call_1" });
  const [alice, bob] = await Promise.all(
    ["alice", "bob"].map((profile) => api.session({ profile })),
  );
  const first = await childOf(alice);
  expect(await childOf(bob)).not.toBe(first);
  expect(await childOf(alice)).toBe(first);
});
