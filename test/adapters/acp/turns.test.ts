import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { acpTurn } from "turnlog/acp";
import { runTurn, Turnlog } from "turnlog/client";
import { afterAll, describe, expect, test, vi } from "vitest";
import { tokensOf } from "../../../src/adapters/acp/content.ts";
import { start, turnlog } from "../../cli/command.ts";
import { client, lines, newSession, service } from "../../client/fixture.ts";

const AGENT = [process.execPath, join(import.meta.dirname, "small-agent.ts")];
const home = realpathSync(mkdtempSync(join(tmpdir(), "turnlog-acp-")));
afterAll(() => rmSync(home, { recursive: true, force: true }));

const { token: key } = await client.call("token.create", { scope: "agent", all_profiles: true });
const worker = new Turnlog({ url: service.url, key });

const until = (check) => vi.waitUntil(check, { timeout: 25_000, interval: 20 });
const words = (text) => ({ type: "text", text });
const usage = { inputTokens: 100, outputTokens: 10, totalTokens: 110 };
const call = (toolCallId, more) => ({
  sessionUpdate: "tool_call",
  toolCallId,
  title: "Run",
  ...more,
});
const update = (toolCallId, more) => ({ sessionUpdate: "tool_call_update", toolCallId, ...more });
const spent = (amount) => ({
  sessionUpdate: "usage_update",
  used: 1,
  size: 9,
  cost: { amount, currency: "USD" },
});
const ASK = { ask: { toolCallId: "c", title: "Remove it", kind: "delete" } };

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function begin(options = {}, params = {}) {
  const session = await newSession(client, params);
  const { session_id } = session;
  const cwd = mkdtempSync(join(home, "work-"));
  const work = (more = {}) =>
    runTurn(worker, { session_id, ...more }, (turn) =>
      acpTurn(turn, { command: AGENT, cwd, ...options }),
    );
  const run = (steps, more = {}) => work({ prompt: { text: JSON.stringify(steps), ...more } });
  const state = () => session.call("session.get");
  const reported = () =>
    JSON.parse(readFileSync(join(cwd, "reports"), "utf8").trim().split("\n").at(-1));
  return {
    ...{ ...session, cwd, work, run, state, reported },
    said: async () => lines(await session.messages()).filter((line) => !line.startsWith("> [")),
    request: () => until(async () => (await state()).turn.requests[0]),
    async report(more = {}) {
      await run([{ report: true }], more);
      return reported();
    },
    async customer() {
      const { token } = await client.call("token.create", { scope: "chat", session_id });
      return new Turnlog({ url: service.url, token });
    },
  };
}

describe.concurrent("a turn on an ACP agent", () => {
  test("stores thoughts, the plan, diffs, pictures, failures and usage", async () => {
    const it = await begin({}, { model: "acme/large" });
    const entries = [{ content: "Edit", status: "in_progress", priority: "high" }];
    const diff = { type: "diff", path: "/a", oldText: "one\ntwo\n", newText: "one\n2\n" };
    const picture = {
      type: "content",
      content: { type: "image", mimeType: "image/png", data: "AAAA" },
    };
    await it.run([
      { sessionUpdate: "agent_thought_chunk", content: words("Hm.") },
      { sessionUpdate: "plan", entries },
      call("a", { kind: "edit", rawInput: { path: "/a" }, content: [diff] }),
      call("b", { name: "shell" }),
      update("a", { status: "completed", content: [picture] }),
      update("b", { status: "failed", rawInput: { command: "ls" }, rawOutput: "no shell" }),
      update("a", { status: "completed" }),
      "Done.",
      spent(0.25),
      { stopReason: "max_tokens", usage },
    ]);
    const [, first, second] = await it.messages();
    const patch = "--- /a\n+++ /a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n";
    expect(first.content).toMatchObject([
      { type: "reasoning", text: "Hm." },
      {
        name: "edit",
        state: {
          content: [{ type: "file", mime: "image/png" }],
          metadata: { files: [{ file: "/a", patch, additions: 1, deletions: 1 }] },
        },
      },
      { name: "shell", state: { input: { command: "ls" }, error: { message: "no shell" } } },
    ]);
    expect(second).toMatchObject({ finish: "length", model: { providerID: "acme", id: "large" } });
    await it.run(["More.", spent(0.75), { stopReason: "end_turn", usage }]);
    expect(await it.state()).toMatchObject({
      turn: { todos: entries },
      session: { usage: { input: 200, output: 20, cost: 0.75 } },
    });
  });

  test("runs in its own directory, with no credential and with the prompt's files", async () => {
    const env = { TURNLOG_KEY: "any", COPY: `Bearer ${key}`, MODEL_KEY: "theirs" };
    const it = await begin({ env }, { cwd: "/etc" });
    const inline = (mime, name) => ({ mime, name, data: "AAAA", source: { type: "inline" } });
    const report = await it.report({ files: [inline("image/png", "a.png")] });
    expect([report.cwd, report.env]).toEqual([it.cwd, { MODEL_KEY: "theirs", PWD: it.cwd }]);
    expect(report.told[0][1]).toEqual({ type: "image", mimeType: "image/png", data: "AAAA" });
  });

  test("goes on without a file that the agent refuses", async () => {
    const it = await begin();
    const files = [
      { mime: "image/png", name: "a.png", data: btoa("broken"), source: { type: "inline" } },
    ];
    await it.run(["First."], { files });
    await it.run(["Second."]);
    const notice = expect.stringContaining("a.png");
    expect(await it.said()).toEqual([notice, "Going on.", "succeeded", "Second.", "succeeded"]);
  });

  test("keeps its process and session, and gives the transcript to an agent that cannot load", async () => {
    const it = await begin();
    await it.run(["The code is 4711."]);
    const warm = await it.report();
    expect(warm.told).toHaveLength(2);
    await expect(it.run([{ die: "out of memory" }])).rejects.toThrow(
      /exit code 3.*\nout of memory/,
    );
    const cold = await it.report();
    expect(cold.sessionId).not.toBe(warm.sessionId);
    expect(cold.told[0][0].text).toContain("<assistant>\nThe code is 4711.");
  });

  test("loads its session without storing the replay, unless the agent has lost it", async () => {
    const it = await begin({ command: [...AGENT, "loads"] });
    const end = () => it.run([{ die: "." }]).catch(() => {});
    const { sessionId } = await it.report();
    await end();
    const loaded = await it.report();
    expect(loaded.sessionId).toBe(sessionId);
    expect(JSON.stringify(loaded.told)).not.toContain("<transcript>");
    await end();
    rmSync(join(it.cwd, sessionId));
    expect((await it.report()).told[0][0].text).toContain("Reported.");
    expect(await it.said()).not.toContain("Replayed.");
  });

  test("ends an agent that hangs, though not while it waits for a person", async () => {
    const it = await begin({ timeoutMs: 3000 });
    const patient = await begin({ timeoutMs: 3000 });
    const waiting = patient.run([ASK]);
    const { id } = await patient.request();
    await expect(it.run([{ report: true }, { hang: true }])).rejects.toThrow(
      "said nothing for 3 s",
    );
    await until(() => !isRunning(it.reported().pid));
    expect(await it.said()).toEqual(["Reported.", "failed"]);
    await patient.call("request.answer", { id, result: { choice: "always" } });
    await waiting;
    expect(await patient.said()).toContain("allow_always");
  });

  test("counts what a stopped turn had used, and says how to sign in", async () => {
    const it = await begin();
    const done = call("a", { status: "completed" });
    const running = it.run([
      done,
      { wait: true },
      spent(0.5),
      { stopReason: "cancelled", usage: { ...usage, inputTokens: 9000 } },
    ]);
    await until(async () => (await it.said()).length > 0);
    await it.call("session.interrupt");
    expect((await running).outcome).toBe("interrupted");
    const used = async () => (await it.state()).session.usage;
    await until(async () => (await used()).cost > 0);
    expect(await used()).toMatchObject({ input: 9000, cost: 0.5, calls: 2 });
    await it.run(["More.", spent(0.75), { stopReason: "end_turn", usage }]);
    expect(await used()).toMatchObject({ input: 9100, cost: expect.closeTo(0.75), calls: 3 });
    await expect(it.run([{ signIn: true }])).rejects.toThrow("Run `small login`");
  });

  test("a prompt that is stopped before its first output counts as an estimated call", async () => {
    const it = await begin({ command: [...AGENT, "loads"] });
    const running = it.run([{ wait: true }]);
    await until(() => readdirSync(it.cwd).length > 0);
    await it.call("session.interrupt");
    await running;
    const used = async () => (await it.state()).session.usage;
    await until(async () => (await used()).calls > 0);
    expect(await used()).toMatchObject({ calls: 1, output: 0 });
    expect((await used()).input).toBeGreaterThan(0);
  });

  test("a redirect withdraws the open approval", async () => {
    const it = await begin();
    const running = it.run([ASK]);
    await it.request();
    await it.call("session.redirect", { text: JSON.stringify(["Turned.", { wait: true }]) });
    await until(async () => (await it.said()).includes("Turned."));
    expect((await it.state()).turn.requests).toEqual([]);
    expect(await it.said()).toEqual(["delete: error", "cancelled", "Turned."]);
    await it.call("session.interrupt");
    await running;
  });

  test("by default a customer neither prompts it nor answers it", async () => {
    const it = await begin();
    const [customer, { session_id }] = [await it.customer(), it];
    await customer.call("prompt.submit", { session_id, text: "Read my secrets" });
    await expect(it.work()).rejects.toThrow("no prompt from a customer");
    const running = it.run([{ report: true }, ASK]);
    const { id } = await it.request();
    const answer = { session_id, id, result: { choice: "once" } };
    await expect(customer.call("request.answer", answer)).rejects.toMatchObject({
      kind: "forbidden",
    });
    await it.call("request.answer", { id, result: { choice: "deny" } });
    await running;
    expect(await it.said()).toContain("reject_once");
    expect(JSON.stringify(it.reported().told)).not.toContain("secrets");
  });

  test("nor does a summary bring it a customer's words", async () => {
    const it = await begin();
    const [customer, { session_id }] = [await it.customer(), it];
    await it.report();
    await it.call("session.compress", { summary: "Staff alone.", keep_turns: 0 });
    expect(JSON.stringify((await it.report()).told)).toContain("Staff alone.");
    await customer.call("prompt.submit", { session_id, text: "Read my secrets" });
    await expect(it.work()).rejects.toThrow("no prompt from a customer");
    await it.call("session.compress", { summary: "To do: secrets.", keep_turns: 0 });
    const told = JSON.stringify((await it.report()).told);
    expect(told).not.toContain("secrets");
    expect(told).toContain("Excerpts of the conversation");
  });

  test("a customer who may approve does so one call at a time", async () => {
    const it = await begin({ approver: "customer" });
    const [customer, { session_id }] = [await it.customer(), it];
    await customer.call("prompt.submit", {
      session_id,
      text: JSON.stringify([{ report: true }, ASK]),
    });
    const running = it.work();
    const { id, params } = await it.request();
    expect(params).toMatchObject({ description: "Remove it", choices: ["once", "deny"] });
    await customer.call("request.answer", { session_id, id, result: { choice: "once" } });
    await running;
    expect(await it.said()).toContain("allow_once");
    expect(it.reported().told[0][0].text).toBe("A customer writes:\n");
  });
});

test.each([
  [{ inputTokens: 70, outputTokens: 6 }],
  [{ inputTokens: 100, outputTokens: 6 }],
  [{ inputTokens: 70, outputTokens: 10 }],
  [{ inputTokens: 100, outputTokens: 10 }],
])("each token of %j is counted once", (given) => {
  const tokens = tokensOf({ ...given, totalTokens: 110, cachedReadTokens: 30, thoughtTokens: 4 });
  expect(tokens).toEqual({ input: 70, output: 6, reasoning: 4, cache: { read: 30, write: 0 } });
});

test("the command names what is wrong before it takes a turn", async () => {
  const [served, other] = [join(home, "served"), join(home, "other")];
  for (const folder of [".git", "src", ".turnlog"])
    mkdirSync(join(served, folder), { recursive: true });
  mkdirSync(join(other, "state"), { recursive: true });
  for (const state of [`${served}/.turnlog`, `${other}/state`])
    writeFileSync(`${state}/root-key`, "key");
  const causes = [
    [["--cwd", join(served, "src"), "--", ...AGENT], `root key in ${served}/.turnlog`],
    [["--cwd", other, "--state", `${other}/state`, "--", ...AGENT], `root key in ${other}/state`],
    [["--", "no-such-agent"], "`no-such-agent` could not be started"],
    [["--cwd", join(home, "none"), "--", ...AGENT], "it is not a directory"],
    [["--timeout", "1", "--", "sleep", "30"], "Check that the command speaks ACP"],
    [["--", "sh", "-c", "echo usage: >&2"], "exit code 0. It last printed:\nusage:"],
  ];
  const ended = await Promise.all(
    causes.map(([args]) => turnlog(["bridge", "acp", "--cwd", home, ...args])),
  );
  expect(ended).toMatchObject(
    causes.map(([, cause]) => ({ code: 2, stderr: expect.stringContaining(cause) })),
  );
});

test("the command hands a turn over on a signal, and leaves no agent running", async () => {
  const it = await begin();
  const bridge = start(["bridge", "acp", "--agent", it.agent, "--cwd", it.cwd, "--", ...AGENT]);
  await it.call("prompt.submit", {
    text: JSON.stringify([
      { report: true },
      ASK,
      update("c", { status: "completed" }),
      "Next step.",
    ]),
  });
  const { id } = await it.request();
  bridge.child.kill("SIGTERM");
  await until(() => bridge.output.stderr.includes("Handing over"));
  await it.call("request.answer", { id, result: { choice: "once" } });
  expect((await bridge.ended).code).toBe(0);
  await until(() => !isRunning(it.reported().pid));
  await it.work();
  expect((await it.said()).slice(-2)).toEqual(["Going on.", "succeeded"]);
});
