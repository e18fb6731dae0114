import { APICallError, isStepCount, streamText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { pipeToTurn } from "turnlog/ai-sdk";
import { isOverflow, runTurn, uploadFile } from "turnlog/client";
import { expect, test } from "vitest";
import { call, client, inputSchema, newSession, say } from "./script.ts";

const WINDOW = 8000;
const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
const RULE = "Never give refunds.";

const refusal = (message, statusCode = 400) =>
  new APICallError({ message, statusCode, url: "", requestBodyValues: {}, isRetryable: false });

/** Counts more tokens than the library's estimate does, as real tokenizers often do. */
function tokensIn(prompt) {
  let images = 0;
  const json = JSON.stringify(prompt, (_key, value) => {
    if (value?.mediaType !== "image/png") return value;
    images++;
  });
  return Math.ceil(json.length / 3.3) + 1600 * images;
}

/** A model with a window of 8,000 tokens. `reply` gives the parts of a step. */
function smallModel(
  reply,
  {
    words = (tokens) => `prompt is too long: ${tokens} tokens > ${WINDOW} maximum`,
    summary = () => "They talked. ".repeat(40),
  } = {},
) {
  const seen = { overflows: 0, summaries: 0, steps: [] };
  function usageOf(prompt) {
    const total = tokensIn(prompt);
    if (total <= WINDOW)
      return { inputTokens: { total, noCache: total }, outputTokens: { total: 9, text: 9 } };
    seen.overflows++;
    throw refusal(words(total));
  }
  const model = new MockLanguageModelV4({
    async doGenerate({ prompt }) {
      const usage = usageOf(prompt);
      seen.summaries++;
      return {
        content: [{ type: "text", text: summary() }],
        finishReason: { unified: "stop" },
        usage,
        warnings: [],
      };
    },
    async doStream({ prompt }) {
      const usage = usageOf(prompt);
      seen.steps.push(JSON.stringify(prompt));
      const parts = reply(prompt, seen.steps.length);
      const unified = parts[0].type === "tool-call" ? "tool-calls" : "stop";
      return {
        stream: ReadableStream.from([
          ...parts,
          { type: "finish", finishReason: { unified }, usage },
        ]),
      };
    },
  });
  return { model, seen };
}

const withRule = () => newSession({ messages: [{ role: "system", content: RULE }] });
const reads = (text) => ({ read: tool({ inputSchema, execute: () => text }) });
const screenshot = tool({
  inputSchema,
  execute: () => PNG.toString("base64"),
  toModelOutput: ({ output }) => ({
    type: "content",
    value: [{ type: "file", mediaType: "image/png", data: { type: "data", data: output } }],
  }),
});

test("300 turns with screenshots never fail on a model of 8,000 tokens whose window is not known", async () => {
  const session = await withRule();
  const { model, seen } = smallModel((prompt, n) =>
    prompt.at(-1).role === "user" && JSON.stringify(prompt.at(-1)).includes("Shoot")
      ? [call(`c${n}`, "screenshot")]
      : say("word".repeat(100)),
  );
  const file = await uploadFile(client, session.session_id, PNG, { mime: "image/png" });
  for (let n = 0; n < 300; n++) {
    const prompt = {
      text: `${n % 5 ? "Question" : "Shoot"} ${n}`,
      ...(n % 7 === 0 && { files: [file] }),
    };
    const { outcome } = await session.run("", { model, tools: { screenshot } }, { prompt });
    expect([outcome, seen.steps.at(-1).includes(RULE)]).toEqual(["succeeded", true]);
    expect(seen.steps.slice(-2).join()).toContain(prompt.text);
  }
  expect(seen.summaries).toBeGreaterThan(10);
  expect(seen.overflows).toBeLessThan(100);
}, 240_000);

test("with a known window no call overflows, also in one long turn, and summaries are in the ledger", async () => {
  const session = await withRule();
  const { model, seen } = smallModel((_prompt, n) =>
    n % 15 ? [call(`c${n}`, "read")] : say("Done"),
  );
  const options = { model, tools: reads("text ".repeat(700)), contextWindow: WINDOW };
  for (const text of ["One", "Two"]) {
    const { result } = await session.run(text, options);
    expect(await result.steps).toHaveLength(15);
  }
  expect([seen.overflows, seen.steps.every((sent) => sent.includes(RULE))]).toEqual([0, true]);
  expect(seen.summaries).toBeGreaterThan(2);
  expect((await session.rpc("session.get")).session.usage.calls).toBe(30 + seen.summaries);
});

test.each([
  ["a known window and its model", (model) => ({ model, contextWindow: WINDOW })],
  ["no options", () => ({})],
])("pipeToTurn compacts a full context, given %s", async (_, optionsFor) => {
  const { session_id } = await withRule();
  const { model, seen } = smallModel((prompt, n) =>
    prompt.at(-1).role === "user" ? [call(`c${n}`, "read")] : say("Done"),
  );
  const own = { model, tools: reads("text ".repeat(2000)), stopWhen: isStepCount(3), onError() {} };
  for (let n = 0; n < 5; n++) {
    const { outcome } = await runTurn(client, { session_id, prompt: { text: `Go ${n}` } }, (turn) =>
      pipeToTurn(
        turn,
        (sent, hooks) => streamText({ ...own, ...sent, ...hooks }),
        optionsFor(model),
      ),
    );
    expect([outcome, seen.steps.at(-1).includes(RULE)]).toEqual(["succeeded", true]);
  }
  const { messages } = await client.call("message.context", { session_id });
  expect(messages.map(({ type }) => type)).toContain("compaction");
});

test("compacting does not lift the limit on steps", async () => {
  const session = await newSession();
  const { model, seen } = smallModel((_prompt, n) => [call(`c${n}`, "read")]);
  const tools = reads("text ".repeat(1500));
  await session.run("Go", { model, tools, contextWindow: WINDOW, stopWhen: isStepCount(9) });
  expect(seen.steps).toHaveLength(9);
});

test.each([
  ["a known window", { contextWindow: WINDOW }, undefined],
  ["an error that names the window", {}, undefined],
  ["an error that names none", {}, () => "Your input exceeds the context window of this model."],
])(
  "a result that alone is too large is shortened for the model and stored whole, given %s",
  async (_, more, words) => {
    const session = await newSession();
    const { model, seen } = smallModel(
      (_prompt, n) => (n === 1 ? [call("c", "read")] : say("Done")),
      { words },
    );
    const huge = `START ${"x".repeat(1_000_000)} END`;
    for (const text of ["Read it", "And now?"]) {
      expect((await session.run(text, { model, tools: reads(huge), ...more })).outcome).toBe(
        "succeeded",
      );
    }
    expect(seen.steps[1]).toMatch(/START x.*characters left out.*x END/);
    expect(JSON.stringify(await session.rpc("message.list"))).toContain(huge);
  },
);

test.each([
  ["prompt", { prompt: { text: "中".repeat(50_000) } }],
  [
    "text file",
    {
      prompt: {
        text: "See",
        files: [
          { data: btoa("a".repeat(200_000)), mime: "text/plain", source: { type: "inline" } },
        ],
      },
    },
  ],
  [
    "set of images",
    {
      prompt: {
        text: "See",
        files: Array(9).fill({
          data: PNG.toString("base64"),
          mime: "image/png",
          source: { type: "inline" },
        }),
      },
    },
  ],
])("a %s that alone is too large gets a reply", async (_, start) => {
  const { model } = smallModel(() => say("Fine"));
  expect((await (await newSession()).run("", { model }, start)).outcome).toBe("succeeded");
});

test("a model that will not summarise gets excerpts, and one that is down fails only that turn", async () => {
  const messages = Array.from({ length: 40 }, (_, n) => ({
    role: n % 2 ? "assistant" : "user",
    content: `<${n}> ${"word ".repeat(300)}`,
  }));
  const session = await newSession({ messages });
  let failure = refusal("Overloaded", 529);
  const { model, seen } = smallModel(() => say("Fine"), {
    summary() {
      throw failure;
    },
  });
  await expect(session.run("One", { model })).rejects.toThrow("Overloaded");
  failure = refusal("This breaks our policy");
  expect((await session.run("Two", { model })).outcome).toBe("succeeded");
  expect(seen.steps.at(-1)).toContain("Excerpts of the conversation");
});

test("instructions that can never fit fail the turn with the provider's words, after few calls", async () => {
  const { model, seen } = smallModel(() => say("Fine"));
  const options = { model, instructions: "rule ".repeat(9000) };
  await expect((await newSession()).run("Go", options)).rejects.toThrow("prompt is too long");
  expect(seen.overflows).toBeLessThan(8);
});

test("turn.compact keeps system messages and the prompt, and refreshes the context", async () => {
  const messages = Array.from({ length: 9 }, (_, n) => ({
    role: n === 0 || n === 3 ? "system" : n % 2 ? "user" : "assistant",
    content: `<${n}> ${"word ".repeat(n === 0 || n === 3 ? 1 : 2000)}`,
  }));
  const { session_id } = await newSession({ messages });
  await runTurn(client, { session_id, prompt: { text: "Now" } }, async (turn) => {
    const gist = () => turn.context.map(({ text, summary }) => (text ?? summary).slice(0, 3));
    const asked = [];
    const summarise = async ({ prompt }) => asked.push(prompt) && "Sum";
    expect(await turn.compact({ summarise, window: 100_000 })).toBe(false);
    expect(await turn.compact({ summarise, window: 8000 })).toBe(true);
    expect(gist()).toEqual(["<0>", "<3>", "Sum", "Now"]);
    expect(asked.join()).not.toMatch(/<0>|<3>/);
    await turn.text("word ".repeat(9000));
    await turn.endStep();
    await turn.emit({ type: "session.synthetic", payload: { text: "Note" } });
    expect(await turn.compact()).toBe(true);
    expect(gist()).toEqual(["<0>", "<3>", "Exc", "Not"]);
  });
});

test.each([
  [
    true,
    400,
    "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000",
  ],
  [true, 400, "prompt is too long: 201000 tokens > 200000 maximum"],
  [true, 400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"],
  [
    true,
    400,
    "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
  ],
  [true, 400, "the request exceeds the available context size"],
  [true, 400, "Your request exceeded model token limit: 8192"],
  [true, 400, "Input is too long for requested model."],
  [true, 413, "Request exceeds the maximum allowed number of bytes."],
  [false, 429, "Request too large for gpt on tokens per min (TPM): Limit 30000"],
  [false, 400, "Could not process image"],
])("isOverflow is %s for %i %s", (expected, status, message) => {
  expect(isOverflow(refusal(message, status))).toBe(expected);
});
