import { streamText, ToolLoopAgent } from "ai";
import { pipeToTurn, toUIMessages } from "turnlog/ai-sdk";
import { runTurn, spokenText } from "turnlog/client";
import { expect, test } from "vitest";
import { png } from "./providers/rules.ts";
import { startProviders } from "./providers/server.ts";
import { client, inputSchema, newSession } from "./script.ts";

globalThis.AI_SDK_LOG_WARNINGS = false;

const NAMES = ["claude", "opus", "gpt", "unstored", "gemini"];
const giving = (output) => ({ inputSchema, execute: () => output });
const tools = { clock: giving("noon \ud83d"), quiet: giving(""), pay: giving("paid") };
const toolApproval = { pay: "user-approval" };
const inline = (mime, bytes, name) => ({
  mime,
  name,
  data: Buffer.from(bytes).toString("base64"),
  source: { type: "inline" },
});

async function start() {
  const [api, session] = await Promise.all([startProviders(), newSession()]);
  const ask = async (name, prompt, ...replies) => {
    api.replies.push(...replies);
    const start = typeof prompt === "object" ? { prompt } : {};
    return (await session.run(prompt, api.using(name, { tools, toolApproval }), start)).outcome;
  };
  const messages = async () => (await session.rpc("message.list")).messages;
  return { api, ask, messages, ...session };
}

test.each(NAMES)("what %s said is taken by every model at the first try", async (first) => {
  const { api, ask, messages } = await start();
  await ask(
    first,
    "Time? \udc00",
    { think: "Hm.", text: "\n\n", calls: ["clock", "quiet"] },
    { think: "Again.", search: "clocks", calls: ["clock", "no.such tool"] },
    { think: "So.", text: "Noon." },
  );
  for (const next of NAMES) {
    expect(await ask(next, "Sure?")).toBe("succeeded");
    expect(api.lastRequest()).toMatch(/Noon\./);
  }
  expect(api.refused).toEqual([]);
  const [prompt, step] = await messages();
  expect([prompt.text, spokenText(step)]).toEqual(["Time? \udc00", "\n\n"]);
});

test("signed reasoning goes back to its own model only, and a search is retold to another", async () => {
  const { api, ask } = await start();
  await ask("claude", "Hi", { think: "Hm.", search: "cats", text: "Cats." });
  await ask("opus", "More");
  expect(api.lastRequest()).not.toMatch(/signed-by|server_tool_use/);
  expect(api.lastRequest()).toMatch(/I used the tool web_search.*cats.*example\.com/);
  await ask("claude", "More");
  expect(api.lastRequest()).toMatch(/signed-by-claude-sonnet.*server_tool_use/);
});

test("a model that prepareStep picks gets messages that fit it", async () => {
  const { api, run } = await start();
  const [gemini, claude] = [api.using("gemini").model, api.using("claude").model];
  api.replies.push({ think: "Hm.", calls: ["pay"] }, { think: "Hm.", calls: ["pay"] });
  const prepareStep = ({ stepNumber, messages }) => ({
    model: stepNumber ? claude : gemini,
    messages,
  });
  await run("Go", { model: api.using("gpt").model, tools, prepareStep });
  expect([api.taken.length, api.refused]).toEqual([3, []]);
  expect(api.lastRequest()).toMatch(/signed-by-claude/);
});

test("OpenAI is sent no reference into a stopped response or an earlier turn", async () => {
  const { api, ask, rpc, shows } = await start();
  await ask("gpt", "Hi", { think: "Hm.", calls: ["pay"] });
  await rpc("approval.respond", { choice: "once" });
  await ask("gpt", undefined, { think: "So.", text: "Paid." });
  expect(api.lastRequest()).toMatch(/item_reference/);
  const stopped = ask("gpt", "More", { think: "Hm.", text: "Half", calls: ["clock"], hang: true });
  await shows("Half");
  await rpc("session.interrupt");
  expect(await stopped).toBe("interrupted");
  api.items.clear();
  await ask("gpt", "Go on");
  expect(api.lastRequest()).toMatch(/Paid\..*Half/);
  expect(api.refused).toEqual([]);
});

test("an approval in programmatic tool calling keeps the server call and its container", async () => {
  const { api, ask, rpc, messages } = await start();
  expect(await ask("claude", "Pay", { code: true, calls: ["pay"] })).toBe("suspended");
  await rpc("approval.respond", { choice: "once" });
  expect(await ask("claude", undefined, { text: "Paid." })).toBe("succeeded");
  expect(api.taken[1].container).toBe([...api.containers][0]);
  const states = (await messages())[1].content.flatMap(({ name, state }) =>
    state ? `${name} ${state.status}` : [],
  );
  expect(states).toEqual(["code_execution completed", "pay completed"]);
  await ask("claude", "Thanks");
  expect(api.lastRequest()).toMatch(/server_tool_use.*code_execution_tool_result/);
  expect(api.refused).toEqual([]);
});

test.each([
  ["streamText", (options, given) => streamText({ ...options, ...given })],
  ["an agent", (options, given) => new ToolLoopAgent(options).stream(given)],
])("a call of your own with %s keeps the container across an approval", async (_, stream) => {
  const { api, rpc, session_id } = await start();
  const options = api.using("claude", { tools, toolApproval, onError() {} });
  const run = (prompt) =>
    runTurn(client, { session_id, prompt }, (turn) =>
      pipeToTurn(turn, (call, hooks) => stream(options, { ...call, ...hooks }), options),
    );
  api.replies.push({ code: true, calls: ["pay"] }, { text: "Paid." });
  await run({ text: "Pay" });
  await rpc("approval.respond", { choice: "once" });
  await run(undefined);
  expect([api.refused, api.taken[1].container]).toEqual([[], [...api.containers][0]]);
});

test("a steer waits while the provider's code waits for results", async () => {
  const { api, run, rpc } = await start();
  const clock = {
    inputSchema,
    execute: () => rpc("session.steer", { text: "Hurry" }).then(() => "noon"),
  };
  api.replies.push({ code: true, calls: ["clock"] }, { calls: ["pay"] });
  await run("Time?", api.using("claude", { tools: { ...tools, clock } }));
  expect(api.taken.map((it) => JSON.stringify(it).includes('"text":"Hurry"'))).toEqual([
    false,
    false,
    true,
  ]);
  expect(api.refused).toEqual([]);
});

test("a container that expired during an approval is refused once, and the turn goes on", async () => {
  const { api, ask, rpc } = await start();
  await ask("claude", "Pay", { code: true, calls: ["pay"] });
  api.containers.clear();
  await rpc("approval.respond", { choice: "once" });
  expect(await ask("claude", undefined, { calls: ["clock"] })).toBe("succeeded");
  expect(api.lastRequest()).toMatch(/paid/);
  await ask("claude", "Thanks");
  expect(api.refused).toEqual(["The container has expired"]);
});

test.each(["claude", "gpt", "gemini"])(
  "only the image that %s refuses is left out, once and for all",
  async (name) => {
    const { api, ask, messages } = await start();
    const [good, bad] = [
      inline("image/png", png(), "good.png"),
      inline("image/png", "broken", "bad.png"),
    ];
    expect(await ask(name, { text: "Look", files: [bad, good] })).toBe("succeeded");
    const refusals = api.refused.length;
    await ask(name, "And now?");
    expect(api.refused).toHaveLength(refusals);
    expect(api.lastRequest()).toContain(good.data);
    expect(api.lastRequest()).toMatch(/bad\.png.*you cannot read this file/);
    expect(api.lastRequest()).not.toMatch(/could not read/);
    const stored = await messages();
    expect(stored[0].files).toEqual([bad, good]);
    expect(stored.filter(({ error }) => error)).toEqual([]);
    const said = toUIMessages(stored).filter(({ role }) => role === "assistant");
    expect(said.map(({ parts }) => parts.flatMap(({ text }) => text || []))).toEqual([
      ["[The model could not read bad.png.]", "Fine."],
      ["Fine."],
    ]);
  },
);

test("audio is noted for Claude, and still sent to Gemini", async () => {
  const { api, ask } = await start();
  const [audio, image] = [
    inline("audio/wav", "RIFF sound", "a.wav"),
    inline("image/png", png(), "a.png"),
  ];
  expect(await ask("claude", { text: "Listen", files: [audio, image] })).toBe("succeeded");
  expect(api.lastRequest()).toContain(image.data);
  await ask("gemini", "You?");
  expect(api.lastRequest()).toContain(audio.data);
});

test("a call of your own goes on after a step of its own that is refused", async () => {
  const { api, session_id } = await start();
  const options = api.using("claude", { tools, stopWhen: () => false, onError() {} });
  api.replies.push({ think: "Hm.", text: " ", calls: ["pay"] });
  await runTurn(client, { session_id, prompt: { text: "Pay" } }, (turn) =>
    pipeToTurn(turn, (call, hooks) => streamText({ ...options, ...call, ...hooks }), options),
  );
  expect(api.lastRequest()).toMatch(/signed-by.*paid/);
  expect(api.refused).toHaveLength(1);
});

test("a call of your own is fitted to the model that it names", async () => {
  const { api, ask, session_id } = await start();
  await ask("gpt", "Hi", { think: "Hm.", search: "cats", text: "Cats." });
  const options = api.using("claude");
  await runTurn(client, { session_id, prompt: { text: "More" } }, (turn) =>
    pipeToTurn(turn, (call, hooks) => streamText({ ...options, ...call, ...hooks }), options),
  );
  expect([api.taken.length, api.refused]).toEqual([2, []]);
});
