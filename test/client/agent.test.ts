import { expect, test, vi } from "vitest";
import { approvalOf, runTurn, startAgent, Turnlog } from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import {
  aborted,
  client,
  eventually,
  intercepted,
  newSession,
  service,
  watch,
  work,
} from "./fixture.ts";

const prompt = { text: "Go" };
const tool = (id) => ({ id, name: id, input: { id } });

async function answer({ session_id, call }, results) {
  const { turn } = await watch(session_id).until((s) => s.turn.requests.length === results.length);
  for (const [i, { id }] of turn.requests.entries()) {
    await call("request.answer", { id, result: results[i] });
  }
}

test("a summary that is no string replaces nothing, and a blank one gives way to excerpts", async () => {
  const { session_id } = await newSession();
  await runTurn(client, { session_id, prompt }, (turn) => turn.text("A fact. ".repeat(3000)));
  await runTurn(client, { session_id, prompt }, async (turn) => {
    for (const summarise of [async () => ({ text: "Short" }), async function* () {}])
      await expect(turn.compact({ summarise })).rejects.toThrow("summarise: expected");
    expect((await turn.reload())[0].type).toBe("user");
    expect(await turn.compact({ summarise: async () => " " })).toBe(true);
    expect(turn.context[0].summary).toContain("A fact.");
  });
});

test("an agent's own model summarises more than the service's would take", async () => {
  const text = "A fact. ".repeat(LIMITS.summarisedLength / 8 + 1);
  const { session_id } = await newSession();
  await runTurn(client, { session_id, prompt }, (turn) => turn.text(text));
  await runTurn(client, { session_id, prompt }, async (turn) => {
    expect(await turn.compact({ summarise: async () => "Short", window: 1_000_000 })).toBe(true);
    expect(turn.context[0].summary).toBe("Short");
  });
});

test("a step's ending records its usage", async () => {
  const { session_id, call } = await newSession();
  const tokens = { input: 7, output: 3, reasoning: 0, cache: { read: 0, write: 0 } };
  await runTurn(client, { session_id, prompt }, (turn) => {
    turn.text("Hi");
    turn.endStep({ finish: "stop", tokens, cost: 0.5 });
  });
  expect((await call("session.get")).session.usage).toMatchObject({ input: 7, cost: 0.5 });
});

test("a handler that throws fails its turn, keeps its text, and the agent goes on", async () => {
  const { agent, call, lines, messages } = await newSession();
  const onError = vi.fn();
  const handler = (turn) => {
    turn.text("Partial");
    if (turn.prompt.text === "One") throw new RangeError("no model");
  };
  work(agent, handler, { onError });
  for (const text of ["One", "Two"]) await call("prompt.submit", { text });
  await eventually(async () => {
    expect(await lines()).toEqual(["> One", "Partial", "failed", "> Two", "Partial", "succeeded"]);
    expect(onError).toHaveBeenCalledOnce();
  });
  expect((await messages())[2].error).toEqual({ type: "RangeError", message: "no model" });
});

test("after an interrupt the signal aborts, writes reject, and no tool runs", async () => {
  const { session_id, call, lines } = await newSession();
  const run = vi.fn();
  const refusals = [];
  const { outcome } = await runTurn(client, { session_id, prompt }, async (turn) => {
    await call("session.interrupt");
    await turn.runTool(tool("a"), run).catch((error) => refusals.push(error.data.reason));
    await aborted(turn.signal);
    turn.text("unawaited");
    await turn.text("awaited").catch((error) => refusals.push(error.data.reason));
  });
  expect([outcome, ...refusals]).toEqual(["interrupted", "interrupted", "interrupted"]);
  expect(run).not.toHaveBeenCalled();
  expect(await lines()).toEqual(["> Go", "interrupted"]);
});

test("a correction enters the transcript where it was taken", async () => {
  const { session_id, call, lines } = await newSession();
  await runTurn(client, { session_id, prompt }, async (turn) => {
    await call("session.steer", { text: "Shorter" });
    await call("session.redirect", { text: "In French" });
    await aborted(turn.stepSignal);
    turn.text("Before");
    expect(turn.takeCorrections().map(({ type }) => type)).toEqual(["steer", "redirect"]);
    turn.text("After");
    await turn.flush();
    expect([turn.corrections, turn.stepSignal.aborted]).toEqual([[], false]);
  });
  expect(await lines()).toEqual([
    "> Go",
    "Before",
    "> Shorter",
    "> In French",
    "After",
    "succeeded",
  ]);
});

test("a waiting handler gets approvals, denials, secrets and timeouts", async () => {
  const session = await newSession();
  const running = runTurn(client, { session_id: session.session_id, prompt }, async (turn) => {
    const asked = [tool("a"), tool("b")];
    for (const call of asked) if (await turn.approve(call)) await turn.runTool(call, () => "ok");
    expect(await turn.ask({ method: "secret" })).toEqual({ value: "hunter2" });
    expect(await turn.ask({ method: "clarify", timeoutMs: 1 })).toBeNull();
  });
  for (const result of [{ choice: "once" }, { choice: "deny" }, { value: "hunter2" }]) {
    await answer(session, [result]);
  }
  await running;
  expect(await session.lines()).toEqual(["> Go", "a: completed", "b: error", "succeeded"]);
});

test("one step suspends on several requests, and the next lease has every answer", async () => {
  const session = await newSession();
  const { session_id } = session;
  const first = await runTurn(client, { session_id, prompt }, (turn) => {
    const calls = [tool("a"), tool("b")];
    for (const call of calls) turn.toolCall(call);
    return turn.suspend([...calls.map((call) => approvalOf(call)), { method: "clarify" }]);
  });
  expect(first.outcome).toBe("suspended");
  await answer(session, [{ choice: "always" }, { choice: "deny" }, { answers: { q: "blue" } }]);
  await runTurn(client, { session_id }, async (turn) => {
    for (const call of turn.pending) {
      if (call.approved) await turn.runTool(call, () => call.input);
      else turn.toolError(call.id, "denied");
    }
    turn.text(turn.answers.map(({ result }) => result.answers.q).join());
  });
  expect(await session.lines()).toEqual(["> Go", "a: completed", "b: error", "blue", "succeeded"]);
});

test("an approved tool whose agent is cut off while it runs is not offered again", async () => {
  const session = await newSession();
  const { session_id } = session;
  await runTurn(client, { session_id, prompt }, (turn) => {
    for (const id of ["a", "b"]) turn.toolCall(tool(id));
    return turn.suspend([approvalOf(tool("a")), approvalOf(tool("b"))]);
  });
  await answer(session, [{ choice: "once" }, { choice: "once" }]);
  let cut = false;
  const cutOff = intercepted((_m, _p, send) => (cut ? Promise.reject(new Error("cut")) : send()), {
    retryMs: 0,
  });
  const lost = runTurn(cutOff, { session_id, lease_ms: 1000 }, (turn) =>
    turn.runTool(turn.pending[0], (signal) => {
      cut = true;
      return aborted(signal);
    }),
  );
  await expect(lost).rejects.toMatchObject({ kind: "unavailable" });
  await watch(session_id).until(({ turn }) => turn.status === "resuming");
  await runTurn(client, { session_id }, (turn) => {
    expect(turn.pending.map(({ id }) => id)).toEqual(["b"]);
  });
});

test("an approved tool does not run once the turn was interrupted", async () => {
  const session = await newSession();
  const { session_id, call } = session;
  await runTurn(client, { session_id, prompt }, (turn) => {
    turn.toolCall(tool("a"));
    return turn.suspend(approvalOf(tool("a")));
  });
  await answer(session, [{ choice: "once" }]);
  const run = vi.fn();
  const { outcome } = await runTurn(client, { session_id }, async (turn) => {
    await call("session.interrupt");
    await turn.runTool(turn.pending[0], run);
  });
  expect([outcome, run.mock.calls]).toEqual(["interrupted", []]);
});

test("an agent runs as many turns as its concurrency, and a stop lets them finish", async () => {
  const first = await newSession();
  const { agent } = first;
  const sessions = [first];
  for (let i = 0; i < 3; i++) sessions.push(await newSession(client, { agent }));
  for (const { call } of sessions) await call("prompt.submit", prompt);
  const gate = Promise.withResolvers();
  const handler = vi.fn(() => gate.promise);
  const running = work(agent, handler, { concurrency: 3 });
  await eventually(() => expect(handler).toHaveBeenCalledTimes(3));
  const stopped = running.stop();
  gate.resolve();
  await stopped;
  const states = await Promise.all(sessions.map(({ call }) => call("session.get")));
  expect(states.map(({ turn }) => turn.status).sort()).toEqual([
    "idle",
    "idle",
    "idle",
    "starting",
  ]);
});

test("a claim whose reply is lost gets the same turn, on its first attempt", async () => {
  const { agent, call, lines } = await newSession();
  await call("prompt.submit", prompt);
  let calls = 0;
  const lossy = intercepted(async (_method, _params, send) => {
    const response = await send();
    if (calls++ === 0) throw new TypeError("fetch failed");
    return response;
  });
  work(agent, (turn) => turn.text(`Attempt ${turn.attempt}`), { onError() {} }, lossy);
  await eventually(async () => expect(await lines()).toEqual(["> Go", "Attempt 1", "succeeded"]));
});

test("an agent whose key is refused stops with the reason", async () => {
  const { done } = startAgent(new Turnlog({ url: service.url, key: "wrong" }), () => {});
  await expect(done).rejects.toMatchObject({ kind: "unauthenticated" });
});
