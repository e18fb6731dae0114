import { once } from "node:events";
import { agUiTurn } from "turnlog/ag-ui";
import { uploadFile } from "turnlog/client";
import { describe, test, vi } from "vitest";
import { backend, newThread, service, until } from "../../dialects/ag-ui/setting.ts";
import { cli, run } from "../../scripts/sandbox.ts";
import { startModel } from "../scenarios/model.ts";
import { startMastra } from "./mastra.ts";
import { startEndpoint } from "./server.ts";

const text = (messageId, delta, more = {}) => ({
  type: "TEXT_MESSAGE_CHUNK",
  messageId,
  delta,
  ...more,
});
const call = (toolCallId, toolCallName, parentMessageId?) => ({
  type: "TOOL_CALL_CHUNK",
  ...{ toolCallId, toolCallName, parentMessageId, delta: "{}" },
});
const result = (toolCallId, content) => ({
  type: "TOOL_CALL_RESULT",
  messageId: `r-${toolCallId}`,
  toolCallId,
  content,
});
const finished = (more) => ({ type: "RUN_FINISHED", ...more });
const asks = (...interrupts) => finished({ outcome: { type: "interrupt", interrupts } });

/** A thread behind the bridge. Each run is a list of events and promises, or a function of the response. */
async function bridged(context, runs, options = {}) {
  const inputs = [];
  const endpoint = await startEndpoint(async (input, send, { response }) => {
    const script = runs[Math.min(inputs.push(input), runs.length) - 1];
    if (typeof script === "function") return script(response, send);
    const ids = { threadId: input.threadId, runId: input.runId };
    send({ type: "RUN_STARTED", ...ids });
    for (const step of script) {
      const event = await step;
      if (event) send(event.type === "RUN_FINISHED" ? { ...ids, ...event } : event);
    }
    if (!/^RUN_/.test(script.at(-1)?.type)) send(finished(ids));
  });
  context.onTestFinished(endpoint.stop);
  const thread = await newThread(context, (turn) =>
    agUiTurn(turn, { url: endpoint.url, ...options }),
  );
  const outcome = async () => (await thread.call("session.get")).turn.last;
  return { ...thread, inputs, outcome };
}

describe.concurrent("the bridge", () => {
  test("counts a run that is stopped before its first output", async (context) => {
    const { call, create, inputs } = await bridged(context, [[new Promise(() => {})]]);
    await create();
    await call("prompt.submit", { text: "Think for a long time" });
    await vi.waitUntil(() => inputs.length > 0, { timeout: 25_000 });
    await call("session.interrupt");
    const usage = async () => (await call("session.get")).session.usage;
    await context.expect.poll(usage, { timeout: 25_000 }).toMatchObject({ calls: 1, output: 0 });
    context.expect((await usage()).input).toBeGreaterThan(0);
  });

  test("reads a stream whose lines end in CRLF", async (context) => {
    const ids = { threadId: "t", runId: "r" };
    const events = [{ type: "RUN_STARTED", ...ids }, text("m", "One\r\ntwo"), finished(ids)];
    const thread = await bridged(context, [
      (response) => {
        response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });
        response.write(": ping\r\n\r\n");
        for (const event of events) response.write(`data: ${JSON.stringify(event)}\r\n\r\n`);
      },
    ]);
    await thread.create();
    await thread.ownPage().say("Count");
    const { messages } = await thread.call("message.context");
    context.expect(messages[1]?.content).toMatchObject([{ text: "One\r\ntwo" }]);
    context.expect(await thread.outcome()).toMatchObject({ outcome: "succeeded" });
  });

  test("counts no call for a run that its endpoint turned away", async (context) => {
    // The body never ends, so the bridge makes no second try.
    const endpoint = await startEndpoint((_input, _send, { response }) => {
      response.writeHead(503).write("Busy");
      return once(response, "close");
    });
    context.onTestFinished(endpoint.stop);
    const taken = Promise.withResolvers();
    const { call, create } = await newThread(context, (turn) => {
      taken.resolve({ turn, emit: vi.spyOn(turn, "emit") });
      return agUiTurn(turn, { url: endpoint.url });
    });
    await create();
    await call("prompt.submit", { text: "Hello" });
    const { turn, emit } = await taken.promise;
    const notes = () => emit.mock.calls.filter(([{ type }]) => type === "session.step.awaited");
    await vi.waitUntil(() => notes().length === 2, { timeout: 25_000 });
    await turn.flush();
    await call("session.interrupt");
    context.expect((await call("session.get")).session.usage.calls).toBe(0);
  });

  test("gives an endpoint back its own messages, ids and signatures, on one thread until an undo", async (context) => {
    const signed = (subtype, entityId) => ({
      type: "REASONING_ENCRYPTED_VALUE",
      subtype,
      entityId,
      encryptedValue: `sig-${entityId}`,
    });
    const usage = [
      {
        model: "big",
        inputTokens: 100,
        cachedInputTokens: 30,
        outputTokens: 20,
        reasoningTokens: 5,
      },
    ];
    const thread = await bridged(context, [
      [
        { type: "REASONING_MESSAGE_CHUNK", messageId: "t", delta: "Hm." },
        signed("message", "t"),
        ...[
          text("m1", "Looking."),
          call("c", "clock", "m1"),
          signed("tool-call", "c"),
          result("c", "noon"),
        ],
        ...[
          text("m2", "Noon."),
          text("m3", "Anything else?"),
          text("s", "Secret", { role: "system" }),
        ],
        finished({ usage }),
      ],
      [text("m1", "Again.")],
    ]);
    await thread.create({ messages: [{ role: "system", text: "Be brief." }] });
    const page = thread.ownPage();
    await page.say("Time?");
    context
      .expect((await thread.call("session.get")).session.usage)
      .toMatchObject({ input: 70, cache_read: 30, output: 15, reasoning: 5 });
    await page.say("More");
    const id = context.expect.any(String);
    const clock = {
      id: "c",
      type: "function",
      function: { name: "clock", arguments: "{}" },
      encryptedValue: "sig-c",
    };
    context.expect(thread.inputs[1].messages).toEqual([
      { id, role: "system", content: "Be brief." },
      { id: page.messages[0].id, role: "user", content: "Time?" },
      { id: "t", role: "reasoning", content: "Hm.", encryptedValue: "sig-t" },
      { id: "m1", role: "assistant", content: "Looking.", toolCalls: [clock] },
      { id: "r-c", role: "tool", toolCallId: "c", content: "noon" },
      { id: "m2", role: "assistant", content: "Noon." },
      { id: "m3", role: "assistant", content: "Anything else?" },
      { id, role: "user", content: "More" },
    ]);
    page.setMessages(page.messages.slice(0, -1));
    await page.go();
    const [first, second, third] = thread.inputs.map(({ threadId }) => threadId);
    context.expect([second === first, third === first]).toEqual([true, false]);
  });

  test("stores an agent's state as it changes, keeps it through a summary, and takes none from a page", async (context) => {
    const gate = Promise.withResolvers<void>();
    const patch = (path, value) => ({
      type: "STATE_DELTA",
      delta: [{ op: "replace", path, value }],
    });
    const messages = [{ id: "u1", content: "Secret rules" }];
    const thread = await bridged(context, [
      [
        ...[
          text("m", "One "),
          { type: "STATE_SNAPSHOT", snapshot: { plan: "free", step: 1, messages } },
        ],
        ...[
          gate.promise,
          text("m", "two. ".repeat(5000)),
          patch("/absent/x", 0),
          patch("/step", 2),
        ],
      ],
      [text("n", "Fine.")],
    ]);
    await thread.create({ metadata: { tier: "basic" } });
    const page = thread.page();
    page.addMessage({ id: "u1", role: "user", content: "Go" });
    const running = page.go();
    await until(() => page.state.step === 1);
    gate.resolve();
    await running;
    context.expect(page.state).toEqual({ plan: "free", step: 2 });
    context
      .expect(page.messages.map(({ content }) => content.slice(0, 8)))
      .toEqual(["Go", "One two."]);
    await page.say("And?");
    await thread.call("session.compress", { summary: "It counted.", keep_turns: 1 });
    page.setState({ plan: "admin" });
    const claims = {
      context: [{ description: "plan", value: "admin" }],
      forwardedProps: { metadata: "admin" },
    };
    await page.say("Next", claims);
    const { state, context: given, forwardedProps, messages: sent } = thread.inputs.at(-1);
    context.expect(sent[0].content).toContain("It counted.");
    context
      .expect([state, given, Object.keys(forwardedProps)])
      .toEqual([{ plan: "free", step: 2 }, [], ["turnlog"]]);
    context.expect(forwardedProps.turnlog).toMatchObject({
      metadata: { tier: "basic" },
      untrusted: {
        state: { plan: "admin" },
        context: claims.context,
        props: claims.forwardedProps,
      },
    });
  });

  test("suspends on interrupts of any kind, and resumes their thread with each answer", async (context) => {
    const responseSchema = { type: "string" };
    const thread = await bridged(context, [
      [
        call("c", "pay"),
        asks(
          { id: "i1", reason: "tool_call", toolCallId: "c" },
          { id: "i2", reason: "acme:colour", message: "Which?", responseSchema },
          { id: "i3", reason: "input_required" },
        ),
      ],
      [call("c", "pay"), result("c", "Paid"), text("m", "Done.")],
    ]);
    const page = thread.page();
    const { interrupts } = (await page.say("Buy")).outcome;
    context
      .expect(interrupts)
      .toMatchObject([
        { reason: "tool_call", toolCallId: "c" },
        { reason: "acme:colour", message: "Which?", responseSchema },
        { reason: "input_required" },
      ]);
    context.expect((await thread.call("session.get")).turn.current.held).toBe(false);
    const answers = [
      { status: "resolved", payload: { approved: true } },
      { status: "resolved", payload: "red" },
      { status: "cancelled" },
    ];
    await page.go({ resume: answers.map((it, at) => ({ interruptId: interrupts[at].id, ...it })) });
    context.expect(thread.inputs[1]).toMatchObject({
      threadId: thread.inputs[0].threadId,
      resume: answers.map((it, at) => ({ interruptId: `i${at + 1}`, ...it })),
    });
    context
      .expect(page.lines())
      .toEqual(["user: Buy", "assistant: pay({})", "tool: Paid", "assistant: Done."]);
  });

  test("leaves a thread whose interrupt was never answered", async (context) => {
    const thread = await bridged(context, [
      [asks({ id: "i", reason: "confirmation" })],
      [text("m", "Fine.")],
    ]);
    await thread.page().say("Buy");
    await thread.page().say("No");
    const [first, second] = thread.inputs;
    context.expect([second.threadId === first.threadId, second.resume]).toEqual([false, undefined]);
  });

  test("stores a reply that comes only as a snapshot, and none twice", async (context) => {
    const toolCalls = [{ id: "c", type: "function", function: { name: "clock", arguments: "{}" } }];
    const messages = [
      { id: "u", role: "user", content: "Time?" },
      { id: "other", role: "assistant", content: "Looking.", toolCalls },
      { id: "r", role: "tool", toolCallId: "c", content: "", error: "Host db-7 is down" },
      { id: "a", role: "assistant", content: "No idea." },
    ];
    const snapshot = { type: "MESSAGES_SNAPSHOT", messages };
    const page = (await bridged(context, [[text("m", "Looking."), snapshot, snapshot]])).page();
    await page.say("Time?");
    context
      .expect(page.lines().slice(1))
      .toEqual([
        "assistant: Looking. clock({})",
        "tool: Something went wrong.",
        "assistant: No idea.",
      ]);
  });

  test.for([
    ['{"error":true,"message":"secret"}', false],
    ['{"isError":true,"content":"secret"}', false],
    ["Error: KeyError('secret')\n Please fix your mistakes.", false],
    ['{"error":null,"word":"secret"}', true],
    ["Error codes are no secret.", true],
  ])("shows a customer the result %j: %s", async ([content, isShown], context) => {
    const thread = await bridged(context, [
      [call("c", "look"), result("c", content), text("m", "So.")],
    ]);
    const page = thread.page();
    await page.say("Look");
    context.expect(JSON.stringify(page.events).includes("secret")).toBe(isShown);
    await page.say("Again");
    context.expect(thread.inputs[1].messages[2].content).toContain("secret");
  });

  test("counts each of a run's models, and no call twice", async (context) => {
    const usage = ["small", "large"].map((model) => ({ model, inputTokens: 50, outputTokens: 5 }));
    const steps = ["a", "b"].flatMap((id) => [call(id, "look"), result(id, "Seen.")]);
    const thread = await bridged(context, [[...steps, text("m", "So."), finished({ usage })]]);
    await thread.page().say("Look");
    const { rows } = await backend.call("usage.report", {
      group_by: "model",
      profile: thread.profile,
    });
    context
      .expect(rows)
      .toMatchObject([1, 2].map((calls) => ({ input: 50, calls, estimated_calls: 0 })));
  });

  test("sends uploaded files as their bytes, and text files as text", async (context) => {
    const thread = await bridged(context, [[text("m", "Seen.")]]);
    await thread.create();
    const files = await Promise.all(
      ["image/png", "text/plain"].map((mime) =>
        uploadFile(backend, thread.threadId, "bytes", { mime }),
      ),
    );
    await thread.call("prompt.submit", { text: "See", files });
    await until(thread.outcome);
    context.expect(thread.inputs[0].messages[0].content).toMatchObject([
      { type: "text", text: context.expect.stringMatching(/^See.*bytes/s) },
      { type: "image", source: { type: "data", value: btoa("bytes") } },
    ]);
  });

  test("goes on without a file that the endpoint's model refuses, in later turns too", async (context) => {
    const refusal = { type: "RUN_ERROR", message: "Could not process image" };
    const thread = await bridged(context, [[refusal], [text("m", "Fine.")]]);
    const page = thread.page();
    const source = { type: "data", value: btoa("broken"), mimeType: "image/png" };
    await page.say([{ type: "image", source }]);
    await page.say("Again");
    const hasImage = thread.inputs.map((input) => JSON.stringify(input).includes(source.value));
    context
      .expect([hasImage, page.lines().at(-1)])
      .toEqual([[true, false, false], "assistant: Fine."]);
  });

  test("waits out a busy endpoint, and follows a redirect within its origin", async (context) => {
    const thread = await bridged(context, [
      (response) => response.writeHead(503),
      (response) => response.writeHead(307, { location: "/run/" }),
      [text("m", "Here.")],
    ]);
    const page = thread.page();
    await page.say("Hello");
    context.expect(page.lines().at(-1)).toBe("assistant: Here.");
  });

  const started = { type: "RUN_STARTED", threadId: "t", runId: "r" };
  test.for([
    ["answered 401: No key", (response) => response.writeHead(401).write("No key")],
    ["answered 307", (response) => response.writeHead(307, { location: `${service.url}/health` })],
    ["without RUN_FINISHED", (response) => response.write("<html>")],
    ["No active text message", [{ type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: "x" }]],
    [
      "Out of credit (quota)",
      [text("m", "So"), { type: "RUN_ERROR", message: "Out of credit", code: "quota" }],
    ],
    ["emitInterruptOutcome", [{ type: "CUSTOM", name: "on_interrupt", value: "?" }]],
    [
      "stream failed",
      async (response, send) => {
        send(started);
        response.socket.end();
        await once(response, "close");
      },
    ],
  ])("fails the turn with '%s', and not the next", async ([cause, script], context) => {
    const thread = await bridged(context, [script, [text("n", "Fine.")]]);
    const page = thread.page();
    await page.say("Hello");
    context.expect((await thread.outcome()).error.message).toContain(cause);
    await page.say("Again");
    context.expect(page.lines().at(-1)).toBe("assistant: Fine.");
  });

  test("has Mastra call a page's tools, none of which takes the place of its own", {
    timeout: 60_000,
  }, async (context) => {
    const model = await startModel();
    const mastra = await startMastra(model.url);
    context.onTestFinished(() => void [mastra.stop(), model.stop()]);
    const { tag, requests } = model.script(
      { call: { name: "page_read", input: {} } },
      { call: { name: "colour", input: {} } },
      { call: { name: "read", input: { path: import.meta.filename } } },
      { call: { name: "read", input: { path: "/no/such/file" } } },
      { text: "Done." },
    );
    const thread = await newThread(context, (turn) =>
      agUiTurn(turn, { url: mastra.url, pageTools: ["colour"] }),
    );
    const page = thread.page();
    const tools = ["read", "colour"].map((name) => ({ name, description: name, parameters: {} }));
    let ended = await page.say(tag, { tools });
    for (const content of ["From the page", "teal"]) {
      const [toolCallId] = ended.outcome.pendingToolCallIds;
      page.addMessage({ id: content, role: "tool", toolCallId, content });
      ended = await page.go({ tools });
    }
    context
      .expect(page.lines().slice(1))
      .toEqual([
        ...["assistant: read({})", "tool: From the page", "assistant: colour({})", "tool: teal"],
        context.expect.stringMatching(/^assistant: read/),
        context.expect.stringMatching(/^tool: "?import/),
        context.expect.stringMatching(/^assistant: read/),
        context.expect.not.stringContaining("ENOENT"),
        "assistant: Done.",
      ]);
    context.expect(requests[4].text).toContain("ENOENT");
    context.expect(requests[2].text).toMatch(/page_read.*From the page.*teal/);
  });

  test.for([
    ["localhost:8000", "", "url: expected an http"],
    ["http://127.0.0.1:1", "sk-secret", "AG_UI_HEADERS: expected"],
  ])("refuses to start with %s and the headers '%s'", async ([url, headers, cause], { expect }) => {
    const env = {
      ...process.env,
      TURNLOG_URL: service.url,
      TURNLOG_KEY: service.key,
      AG_UI_HEADERS: headers,
    };
    const { code, stderr } = await run(process.execPath, [cli, "bridge", "ag-ui", url], {
      env,
    }).catch((error) => error);
    expect([code, stderr.includes(cause), stderr.includes("secret")]).toEqual([2, true, false]);
  });
});
