import { Agent, Runner, tool } from "@openai/agents-core";
import { OpenAIProvider } from "@openai/agents-openai";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { runAgentTurn, TurnlogSession } from "../../src/adapters/openai-agents/index.ts";
import { runTurn } from "../../src/client/index.ts";
import { client, eventually, intercepted, newSession, work } from "../client/fixture.ts";
import { BROKEN_IMAGE, startModel } from "./scenarios/model.ts";

const server = await startModel();
afterAll(server.stop);
const provider = new OpenAIProvider({
  apiKey: "test",
  baseURL: `${server.url}/v1`,
  useResponses: false,
});

const toolOf = (name, execute, more = {}) =>
  tool({ name, description: name, parameters: z.object({}), execute, ...more });
const agentOf = async (name, more = {}) =>
  new Agent({
    name,
    model: await provider.getModel("scripted"),
    tools: [toolOf("idle", () => "")],
    ...more,
  });
const calling = (name, input = {}) => ({ call: { name, input } });

async function begin(replies, params = {}) {
  const [script, session] = [server.script(...replies), await newSession(client, params)];
  const run = (agent, { prompt = undefined, via = client, ...options } = {}) =>
    runTurn(via, { session_id: session.session_id, prompt }, (turn) =>
      runAgentTurn(turn, agent, { runConfig: { tracingDisabled: true }, ...options }),
    );
  async function approve() {
    const { requests } = (await session.call("session.get")).turn;
    await session.call("request.answer", { id: requests[0].id, result: { choice: "once" } });
  }
  return { ...script, ...session, run, approve, prompt: { text: script.tag } };
}

test.each([
  ["passes", "Fine.", ["Fine.", "succeeded"]],
  ["trips", "Forbidden.", ["failed"]],
])(
  "an answer is stored only once its output guardrail has judged it, which %s",
  async (_, text, rest) => {
    const it = await begin([calling("idle"), { text }]);
    const execute = async ({ agentOutput }) => ({
      tripwireTriggered: agentOutput.includes("Forbidden"),
      outputInfo: null,
    });
    const agent = await agentOf("Guarded", { outputGuardrails: [{ name: "polite", execute }] });
    await it.run(agent, { prompt: it.prompt }).catch(() => {});
    expect((await it.lines()).slice(1).filter(Boolean)).toEqual(["idle: completed", ...rest]);
    expect(JSON.stringify(await it.call("event.list"))).not.toContain("Forbidden");
    expect((await it.call("session.get")).session.usage).toMatchObject({ calls: 2, input: 200 });
  },
);

test.each([
  ["passes", false, ["Like this.", "succeeded"]],
  ["trips", true, ["failed"]],
])(
  "nothing of an answer is stored before a slow input guardrail, which %s",
  async (_, tripwireTriggered, rest) => {
    const it = await begin([{ text: "Like ", rest: "this." }]);
    const log = async () => JSON.stringify(await it.call("event.list"));
    let before;
    async function execute() {
      await eventually(async () => expect(await log()).toMatch(/step\.(streamed|ended)/));
      before = await log();
      return { tripwireTriggered, outputInfo: null };
    }
    const agent = await agentOf("Guarded", { inputGuardrails: [{ name: "slow", execute }] });
    await it.run(agent, { prompt: it.prompt }).catch(() => {});
    expect(before).not.toContain("Like");
    expect((await it.lines()).slice(1).filter(Boolean)).toEqual(rest);
  },
);

test("an answer streams once its input guardrail has passed", async () => {
  const rest = Promise.withResolvers();
  const it = await begin([{ text: "Like ", until: rest.promise, rest: "this." }]);
  const execute = async () => ({ tripwireTriggered: false, outputInfo: null });
  const inputGuardrails = [{ name: "first", runInParallel: false, execute }];
  const running = it.run(await agentOf("Guarded", { inputGuardrails }), { prompt: it.prompt });
  await eventually(async () => expect((await it.lines())[1]).toBe("Like "));
  rest.resolve();
  await running;
  expect((await it.lines()).slice(1)).toEqual(["Like this.", "succeeded"]);
});

test("an error handler's answer is the reply, and adds no tokens", async () => {
  const it = await begin([calling("idle")]);
  const errorHandlers = { maxTurns: () => ({ finalOutput: "Too long." }) };
  await it.run(await agentOf("Looping"), { prompt: it.prompt, maxTurns: 1, errorHandlers });
  expect((await it.lines()).slice(1)).toEqual(["idle: completed", "Too long.", "succeeded"]);
  expect((await it.call("session.get")).session.usage).toMatchObject({ input: 100, output: 10 });
});

test("an error handler's answer releases none that an output guardrail has not judged", async () => {
  const it = await begin([{ text: "Forbidden." }]);
  const execute = async () => ({ tripwireTriggered: false, outputInfo: null });
  const agent = await agentOf("Typed", {
    outputType: z.object({ ok: z.boolean() }),
    outputGuardrails: [{ name: "polite", execute }],
  });
  const errorHandlers = { invalidFinalOutput: () => ({ finalOutput: { ok: false } }) };
  await it.run(agent, { prompt: it.prompt, errorHandlers });
  expect((await it.lines()).slice(1).filter(Boolean)).toEqual(['{"ok":false}', "succeeded"]);
});

test("a call is stored before its tool runs, also after a handoff and on a slow line", async () => {
  const it = await begin([calling("transfer_to_Second"), calling("look"), { text: "Done." }]);
  let seen = [];
  const look = toolOf("look", async () => {
    seen = await it.lines();
  });
  const handoffs = [await agentOf("Second", { tools: [look] })];
  const via = intercepted(async (_method, _params, send) => {
    await client.call("session.list", {});
    return send();
  });
  await it.run(await agentOf("First", { handoffs }), { prompt: it.prompt, via });
  expect(seen.slice(1)).toEqual(["transfer_to_Second: completed", "look: running"]);
  expect((await it.messages())[1].model).toEqual({ id: "scripted", providerID: "openai" });
});

test("an approval resumes the agent that asked, with a context that was never stored", async () => {
  const it = await begin([calling("transfer_to_Second"), calling("pay"), { text: "Paid." }]);
  const paid = [];
  const pay = toolOf("pay", (_input, { context }) => paid.push(context.secret), {
    needsApproval: true,
  });
  const agent = await agentOf("First", { handoffs: [await agentOf("Second", { tools: [pay] })] });
  expect(await it.run(agent, { prompt: it.prompt, context: { secret: "hunter2" } })).toMatchObject({
    outcome: "suspended",
  });
  await it.approve();
  await it.run(agent, { context: { secret: "hunter3" } });
  expect(paid).toEqual(["hunter3"]);
  expect(JSON.stringify(await it.call("event.list"))).not.toContain("hunter");
  expect((await it.call("session.get")).session.usage).toMatchObject({ input: 300, calls: 3 });
});

test("a turn that another worker takes up goes on with the agent that it was handed to", async () => {
  const it = await begin([
    calling("transfer_to_Second"),
    calling("transfer_to_Third"),
    calling("crash"),
    { text: "Done." },
    { text: "Hello." },
  ]);
  const crashed = Promise.withResolvers();
  const crash = toolOf("crash", () => new Promise(crashed.resolve));
  const third = await agentOf("Third", { tools: [crash] });
  const agent = await agentOf("First", {
    handoffs: [await agentOf("Second", { handoffs: [third] })],
  });
  const lastAgents = [];
  const run = (via, params) =>
    runTurn(via, { session_id: it.session_id, ...params }, async (turn) => {
      const result = await runAgentTurn(turn, agent, { runConfig: { tracingDisabled: true } });
      lastAgents.push(result.lastAgent.name);
    });
  let lease;
  const watched = intercepted((_method, params, send) => {
    lease = params.lease ?? lease;
    return send();
  });
  const dying = run(watched, { prompt: it.prompt }).catch(() => {});
  const release = await crashed.promise;
  await it.call("turn.release", { lease });
  await run(client);
  await run(client, { prompt: { text: "Hi" } });
  expect(lastAgents).toEqual(["Third", "First"]);
  release("");
  await dying;
});

test("an approval whose tool is gone by then ends as a failed call", async () => {
  const it = await begin([calling("pay"), { text: "Sorry." }]);
  const tools = [toolOf("pay", () => "", { needsApproval: true })];
  await it.run(await agentOf("Old", { tools }), { prompt: it.prompt });
  await it.approve();
  await it.run(await agentOf("New"));
  expect((await it.lines()).slice(1)).toEqual(["pay: error", "Sorry.", "succeeded"]);
});

test("an agent that is a tool asks for approval too, and its tokens count", async () => {
  const input = {};
  const it = await begin([
    calling("inner", input),
    calling("pay"),
    { text: "Inner." },
    { text: "Outer." },
  ]);
  input.input = it.tag;
  let paid = 0;
  const inner = await agentOf("Inner", {
    tools: [toolOf("pay", () => ++paid, { needsApproval: true })],
  });
  const running = it.run(
    await agentOf("Outer", {
      tools: [inner.asTool({ toolName: "inner", toolDescription: "Pays", onStream() {} })],
    }),
    { prompt: it.prompt },
  );
  await eventually(it.approve);
  await running;
  expect([paid, ...(await it.lines()).slice(1)]).toEqual([
    1,
    "inner: completed",
    "Outer.",
    "succeeded",
  ]);
  expect((await it.call("session.get")).session.usage).toMatchObject({ input: 400 });
});

test("a tool can delegate to a subagent", async () => {
  const it = await begin([calling("ask"), { text: "Done." }]);
  const child = crypto.randomUUID();
  work(child, (turn) => turn.text("From the child"));
  work(it.agent, async (turn) => {
    const tools = [
      toolOf("ask", async () => (await turn.delegate({ agent: child, prompt: "Go" })).text),
    ];
    await runAgentTurn(turn, await agentOf("Parent", { tools }), {
      runConfig: { tracingDisabled: true },
    });
  });
  await it.call("prompt.submit", it.prompt);
  await eventually(async () =>
    expect((await it.lines()).slice(1)).toEqual(["ask: completed", "Done.", "succeeded"]),
  );
  expect(it.requests[1].text).toContain("From the child");
});

test("an image that the model refuses is left out, and the user is told", async () => {
  const it = await begin([{ text: "Fine." }]);
  const files = [
    { mime: "image/png", name: "a.png", data: BROKEN_IMAGE, source: { type: "inline" } },
  ];
  const agent = await agentOf("Clerk");
  await it.run(agent, { prompt: { ...it.prompt, files } });
  await it.run(agent, { prompt: { text: "Again" } });
  expect((await it.lines())[1]).toBe("[The model could not read a.png.]");
  expect(it.requests.map(({ text }) => text.includes(BROKEN_IMAGE))).toEqual([true, false, false]);
});

test("after an overflow the agent's model writes a summary, and the turn goes on", async () => {
  const long = { text: "word ".repeat(3000) };
  const it = await begin([long, long, long, { refuse: "prompt is too long" }, { text: "Fine." }]);
  const agent = await agentOf("Clerk");
  for (let turn = 0; turn < 4; turn++) await it.run(agent, { prompt: it.prompt });
  expect(it.requests[4].text).toContain("conversation-summary");
  expect((await it.lines()).slice(-2)).toEqual(["Fine.", "succeeded"]);
});

test("a store's conversation goes on in a turn, which writes nothing through the store", async () => {
  const it = await begin([{ text: "Fine." }]);
  const session = new TurnlogSession({ client, sessionId: it.session_id });
  await session.addItems([{ role: "user", content: "Earlier" }]);
  await it.run(await agentOf("Clerk"), { prompt: it.prompt, session });
  expect(it.requests[0].text.match(/Earlier/g)).toHaveLength(1);
  expect(await session.getItems()).toHaveLength(3);
});

test("a run on a store of the turn's own session is refused before its model is called", async () => {
  const it = await begin([{ text: "Fine." }]);
  const agent = await agentOf("Clerk");
  const byHand = (sessionId) =>
    runTurn(client, { session_id: it.session_id, prompt: it.prompt }, ({ prompt }) =>
      new Runner({ tracingDisabled: true })
        .run(agent, prompt.text, {
          session: new TurnlogSession({ client, sessionId }),
          stream: true,
        })
        .then(({ completed }) => completed),
    );
  await expect(byHand(it.session_id)).rejects.toThrow("call `runAgentTurn`");
  expect(it.requests).toEqual([]);
  expect((await byHand(undefined)).outcome).toBe("succeeded");
});
