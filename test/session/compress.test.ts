import { describe, expect, it } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { delta, newTenant, toolCall, toolResult } from "../worker.ts";

const long = (word: string) => `${word} ${"filler ".repeat(100)}`;

async function conversation(turns = 5) {
  const api = await newTenant();
  const session_id = await api.session();
  for (let n = 1; n <= turns; n++) await api.exchange(session_id, `q${n}`, long(`a${n}`));
  return {
    api,
    session_id,
    compress: (params = {}) => api.call("session.compress", { session_id, ...params }),
    refusal: (params = {}) => api.refusal("session.compress", { session_id, ...params }),
    seq: async () => (await api.call("session.get", { session_id })).seq,
    context: async () => firstWords((await api.call("message.context", { session_id })).messages),
  };
}

const firstWords = (messages) =>
  messages
    .filter(({ type }) => type !== "idle")
    .map((m) => (m.summary ?? m.text ?? m.content[0].text ?? m.content[0].id).split(" ")[0]);

describe("session.compress with the caller's summary", () => {
  it("keeps two turns in the context, and every original in the transcript", async () => {
    const { api, session_id, compress, context } = await conversation();
    const originals = await api.messages(session_id);
    const result = await compress({ summary: "S" });
    expect(result).toMatchObject({ status: "compressed", compressed: true, removed: 5 });
    expect([result.before_messages, result.after_messages]).toEqual([10, 5]);
    expect(result.after_tokens).toBeLessThan(result.before_tokens / 2);
    expect(result.messages).toHaveLength(10);
    expect(await context()).toEqual(["S", "q4", "a4", "q5", "a5"]);
    expect((await api.messages(session_id)).slice(0, -1)).toEqual(originals);
    const [squash] = await api.events(session_id, { types: ["squash"] });
    expect(squash.payload.tokensAfter).toBe(result.after_tokens);
  });

  it("keeps the tail that the caller chooses", async () => {
    const { api, session_id, compress, context, refusal } = await conversation();
    const { id } = (await api.messages(session_id)).find(({ text }) => text === "q2");
    await compress({ summary: "S1", keep_from_message_id: id });
    expect((await context()).slice(0, 2)).toEqual(["S1", "q2"]);
    await compress({ summary: "S2", keep_turns: 1 });
    expect(await context()).toEqual(["S2", "q5", "a5"]);
    await compress({ summary: "S3", keep_turns: 0 });
    expect(await context()).toEqual(["S3"]);
    expect(await refusal({ keep_from_message_id: id })).toMatchObject({ code: 4004 });
    expect(await refusal({ keep_turns: 1, keep_from_message_id: id })).toMatchObject({
      code: -32602,
    });
  });

  it("lists what it would replace, and keeps what was appended after that", async () => {
    const { api, session_id, compress, context, seq } = await conversation(3);
    await compress({ summary: "S1" });
    const before = await seq();
    const { plan, to_summarise, status } = await compress({ dry_run: true, keep_turns: 0 });
    expect([status, await seq()]).toEqual(["planned", before]);
    expect(firstWords(to_summarise)).toEqual(["S1", "q2", "a2", "q3", "a3"]);
    await api.exchange(session_id, "q4", "a4");
    await compress({ plan, summary: "S2" });
    expect(await context()).toEqual(["S2", "q4", "a4"]);
  });

  it.each([
    ["an edit", "message.update_content", (read) => ({ message_id: read[1].id, content: [] })],
    ["a rewind", "session.rewind", (read) => ({ message_id: read[3].id })],
    ["another compaction", "session.compress", () => ({ summary: "other", keep_turns: 4 })],
  ])("discards a summary after %s of what it read", async (_, method, params) => {
    const { api, session_id, compress, seq } = await conversation();
    const { plan, to_summarise } = await compress({ dry_run: true });
    await api.call(method, { session_id, ...params(to_summarise) });
    const before = await seq();
    expect(await compress({ plan, summary: "S" })).toMatchObject({
      status: "aborted",
      message: expect.stringContaining("have changed"),
    });
    expect(await seq()).toBe(before);
  });

  it("goes with a rewind into what it covers, and comes along in a branch", async () => {
    const { api, session_id, compress, context } = await conversation(3);
    await compress({ summary: "S" });
    const branch = await api.call("session.branch_whole", { session_id });
    const copied = await api.call("message.context", { session_id: branch.session_id });
    expect(firstWords(copied.messages)).toEqual(await context());
    await api.call("session.undo", { session_id });
    expect(await context()).toEqual(["S", "q2", "a2"]);
    for (const _turn of [2, 1]) await api.call("session.undo", { session_id });
    expect(await context()).toEqual([]);
  });

  it("refuses to grow, and leaves a short conversation alone", async () => {
    const { compress, seq } = await conversation(3);
    const before = await seq();
    expect(await compress({ summary: long("S").repeat(3) })).toMatchObject({
      status: "aborted",
      summary: { refused_would_grow: true },
    });
    expect(await seq()).toBe(before);
    expect(await (await conversation(1)).compress({ summary: "S" })).toMatchObject({
      status: "compressed",
      removed: 0,
      summary: { noop: true },
    });
  });

  it("compacts once for each key, and counts the summary's usage once", async () => {
    const { api, compress, seq } = await conversation();
    const tokens = { input: 70, output: 7, reasoning: 0, cache: { read: 0, write: 0 } };
    const model = { id: "small", providerID: "own" };
    const params = { summary: "S", idempotency_key: "k", model, tokens, cost: 0.5 };
    const [first, second] = await Promise.all([compress(params), compress(params)]);
    const before = await seq();
    expect([second, await compress(params)]).toEqual([first, first]);
    expect(await seq()).toBe(before);
    const { rows } = await api.call("usage.report", { group_by: "model" });
    expect(rows.find(({ key }) => key === "small")).toMatchObject({ input: 70, cost: 0.5 });
  });

  it("compacts within a turn under its lease, and keeps an open tool call", async () => {
    const { api, session_id, compress, context, refusal } = await conversation(0);
    const turn = await api.turn(session_id, "task");
    for (const id of ["t1", "t2"]) {
      await turn.append([delta(long(id)), toolCall(id), toolResult(id)]);
    }
    await turn.append([delta("t3"), toolCall("t3"), { type: "session.step.ended", payload: {} }]);
    expect(await refusal({ summary: "S" })).toMatchObject({ code: 4009 });
    expect(await refusal({ summary: "S", lease: "stale" })).toMatchObject({ code: 4090 });
    await compress({ summary: "S", lease: turn.lease, keep_turns: 0 });
    await turn.append([toolResult("t3"), delta("end")]);
    await turn.complete();
    expect(await context()).toEqual(["S", "t3", "end"]);
    const { messages } = await api.call("message.context", { session_id });
    expect(messages[1].content[1].state.status).toBe("completed");
  });

  it("keeps a prompt that waits for its answer", async () => {
    const { api, session_id, compress, context } = await conversation(2);
    await api.call("prompt.submit", { session_id, text: "waiting" });
    await compress({ summary: "S", keep_turns: 0 });
    expect(await context()).toEqual(["S", "waiting"]);
  });

  it("cuts inside a last turn that is too large to keep whole", async () => {
    const { api, session_id, compress, context } = await conversation(0);
    const turn = await api.turn(session_id, "task");
    for (const id of ["t1", "t2", "t3"]) {
      await turn.append([delta(id), toolCall(id), toolResult(id, "word ".repeat(10_000))]);
    }
    await turn.complete();
    await compress({ summary: "S" });
    expect(await context()).toEqual(["S", "t3"]);
  });

  it("stands back while the agent streams a compaction", async () => {
    const { api, session_id, compress } = await conversation(3);
    const turn = await api.turn(session_id, "q");
    await turn.append([{ type: "session.compaction.started", payload: {} }]);
    expect(await compress()).toMatchObject({ compressed: false, lock_held: true });
  });
});

describe("without a model", () => {
  it("compress aborts and says how to set one, unless excerpts will do", async () => {
    const { api, session_id, compress, seq } = await conversation();
    const before = await seq();
    expect(await compress()).toMatchObject({
      status: "aborted",
      message: expect.stringContaining("TURNLOG_MODEL_URL"),
    });
    expect(await seq()).toBe(before);
    expect((await compress({ fallback: true })).summary.fallback_used).toBe(true);
    expect((await api.messages(session_id)).at(-1).summary).toContain("User: q1\nAssistant: a1");
  });

  it("compress says when there is more text than a model is sent, and excerpts still do", async () => {
    const { api, session_id, compress } = await conversation();
    await api.exchange(session_id, "x".repeat(LIMITS.summarisedLength), "read");
    const message = expect.stringContaining("over 8388608 characters");
    expect(await compress({ keep_turns: 0 })).toMatchObject({ reason: "no_summary", message });
    expect(await compress({ keep_turns: 0, fallback: true })).toMatchObject({ compressed: true });
  });

  it("a customer makes the service's model neither summarise nor answer", async () => {
    const { api, session_id } = await conversation();
    const [chat, read] = [await api.token({ scope: "chat", session_id }), await newTenant("read")];
    const refusals = [
      await chat.refusal("session.compress", { session_id }),
      await chat.refusal("llm.oneshot", { input: "hi" }),
      await read.refusal("session.compress", { session_id }),
      await read.refusal("llm.oneshot", { input: "hi" }),
    ];
    expect(refusals.map(({ code }) => code)).toEqual([4403, 4403, 4403, 4403]);
    const staff = await api.token({ scope: "staff", session_id });
    const { compressed } = await staff.call("session.compress", { session_id, fallback: true });
    expect(compressed).toBe(true);
  });

  it.each([
    [{ input: "hi" }, 5030, "TURNLOG_MODEL_URL"],
    [{ input: " ", instructions: "" }, 4030, "`input`"],
    [{ template: "haiku" }, 4031, "commit_message"],
    [{ template: "commit_message" }, 4032, "variables.diff"],
    [{ template: "commit_message", variables: { diff: "+", avoid: 1 } }, 4032, "variables.avoid"],
  ])("llm.oneshot refuses %j", async (params, code, words) => {
    const refusal = await (await newTenant()).refusal("llm.oneshot", params);
    expect(refusal).toMatchObject({ code, message: expect.stringContaining(words) });
  });
});
