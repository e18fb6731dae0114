import { expect, it } from "vitest";
import { clientOf, delta, newTenant } from "../../worker.ts";

const WORDS = "word ".repeat(80);
const large = { id: "large", providerID: "acme" };
const begun = (id) => [
  { type: "session.step.started", payload: { assistantMessageID: id } },
  delta(WORDS),
];
const ended = (payload = {}) => ({ type: "session.step.ended", payload });

/** A turn whose steps `a` and `b` have ended without a count, under a budget. */
async function running(tokens = 1e9) {
  const api = await newTenant();
  await api.call("budget.set", { period: "day", tokens });
  const session_id = await api.session();
  const turn = await api.turn(session_id, "Go");
  await turn.append([...begun("a"), ended(), ...begun("b"), ended()]);
  const call = (method, params = {}) => api.call(method, { session_id, ...params });
  return {
    ...{ api, turn, call, session_id },
    usage: async () => (await call("session.get")).session.usage,
    report: async () => (await api.call("usage.report", { group_by: "model" })).rows,
  };
}

it.concurrent("a total takes the place of its steps' estimates everywhere, once", async () => {
  const { api, turn, call, usage, report } = await running();
  expect(await usage()).toMatchObject({ calls: 2, output: 208 });
  const total = { steps: ["a", "b"], tokens: { input: 70, output: 30 }, cost: 2, model: large };
  const { seq } = await call("turn.usage", total);
  expect(await call("turn.usage", total)).toEqual({ seq });
  await turn.complete();
  const sums = { input: 70, output: 30, cost: 2, calls: 2 };
  expect(await usage()).toMatchObject(sums);
  expect(await report()).toMatchObject([
    { ...sums, key: expect.stringContaining("large"), estimated_calls: 0 },
  ]);
  expect((await api.call("budget.get")).budgets).toMatchObject([
    { used: { cost: 2, tokens: 100 } },
  ]);

  const restored = await newTenant();
  for (const part of (await api.call("backup.list")).parts) {
    const { text } = await api.call("backup.read", { part });
    await restored.call("backup.restore", { part, text, version: 1 });
  }
  expect((await restored.call("usage.report", { group_by: "model" })).rows).toEqual(await report());
});

it.concurrent("a run that gives no count is ended by its budget", async () => {
  const { turn, call } = await running(150);
  await turn.append(begun("c")).catch(() => {});
  expect((await call("session.get")).turn.last.error.type).toBe("overBudget");
});

it.concurrent("a stopped run's total counts after an undo too, and never lowers what was counted", async () => {
  const { turn, call, usage, report } = await running();
  await turn.append(begun("c"));
  await call("session.interrupt");
  const [prompt] = (await call("message.list", { order: "asc" })).messages;
  await call("session.rewind", { message_id: prompt.id });
  const tokens = { input: 10, output: 5, cache: { read: 9000, write: 0 } };
  await call("turn.usage", { steps: ["a", "b", "c"], tokens });
  const sums = { input: 10, cache_read: 9000, output: 312, calls: 3 };
  expect(await usage()).toMatchObject(sums);
  expect(await report()).toMatchObject([sums]);
});

it.concurrent("a running total adds only what is new, and prices the steps that it left out", async () => {
  const { turn, call, usage } = await running();
  const before = await usage();
  const tokens = { input: 90, output: 10 };
  await turn.append([...begun("c"), ended({ tokens }), ...begun("d"), ended({ tokens })]);
  await call("turn.usage", { steps: ["c"], cost: 1 });
  await call("turn.usage", { steps: ["c", "d"], tokens, cost: 1.5 });
  expect(await usage()).toMatchObject({ input: before.input + 180, cost: 3, calls: 4 });
});

it.concurrent("neither a customer nor an event of the agent's own takes anything back", async () => {
  const { api, turn, usage, session_id } = await running();
  const before = await usage();
  const { token } = await api.call("token.create", { scope: "chat", session_id });
  const total = { session_id, steps: ["a", "b"], tokens: { input: 1, output: 0 } };
  expect(await clientOf(token).refusal("turn.usage", total)).toMatchObject({ kind: "forbidden" });
  const correction = { step: "a", at: 0, totals: { ...before, output: -208 }, estimatedCalls: 0 };
  const payload = { cost: 0, tokens: { input: 0, output: 0 }, correction };
  await turn.append([{ type: "session.usage.recorded", payload }]);
  expect((await usage()).output).toBe(before.output);
});
