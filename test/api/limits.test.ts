import { env } from "cloudflare:workers";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { delta, newTenant, request, toolCall } from "../worker.ts";

let api;
let session_id: string;
beforeEach(async () => {
  api = await newTenant();
  session_id = await api.session();
});
afterEach(() => {
  vi.restoreAllMocks();
  delete env.TURNLOG_RATE_LIMIT;
});

const named = (limit: string) => ({ status: 413, data: { limit, max: LIMITS[limit] } });
const times = (count: number, make) => Array.from({ length: count }, (_, n) => make(n));

async function send(body) {
  const headers = { authorization: `Bearer ${api.credential}` };
  const response = await request("/rpc/session.create", { method: "POST", headers, body });
  return { status: response.status, ...(await response.json()).error };
}

it("refuses an endless body after reading little more than the limit", async () => {
  let sent = 0;
  const body = new ReadableStream({
    pull(stream) {
      sent += 2 ** 20;
      stream.enqueue(new Uint8Array(2 ** 20).fill(32));
    },
  });
  expect(await send(body)).toMatchObject(named("requestBytes"));
  expect(sent).toBeLessThan(2 * LIMITS.requestBytes);
});

it("refuses millions of tiny values without parsing them, and counts none inside text", async () => {
  const parse = vi.spyOn(JSON, "parse");
  for (const body of [`[${"{},".repeat(5_000_000)}{}]`, "[".repeat(16_000_000)])
    expect(await send(body)).toMatchObject(named("jsonValues"));
  expect(parse.mock.calls.filter(([text]) => text.length > 1_000_000)).toHaveLength(0);
  expect(await send("[".repeat(200) + "]".repeat(200))).toMatchObject(named("nesting"));
  const messages = ["\\", `"${",".repeat(1_100_000)}`].map((text) => ({ role: "user", text }));
  expect(await api.call("session.create", { messages })).toMatchObject({ message_count: 2 });
});

it("refuses an object that poses as text with a length", async () => {
  const posing = { length: { toString: 1, valueOf: 1 } };
  expect((await api.refusal("session.get", { session_id: posing })).status).toBe(400);
});

it("bounds what waits in a turn", async () => {
  const turn = await api.turn(session_id, "go");
  const { request_id: id } = await turn.ask({ method: "secret" });
  const result = { value: "x".repeat(LIMITS.waitingLength) };
  expect(await api.refusal("request.answer", { session_id, id, result })).toMatchObject(
    named("waitingLength"),
  );

  const prompt = { session_id, text: "next" };
  await Promise.all(times(LIMITS.queuedPrompts, () => api.call("prompt.submit", prompt)));
  expect(await api.refusal("prompt.submit", prompt)).toMatchObject(named("queuedPrompts"));

  await Promise.all(times(LIMITS.openRequests - 1, () => turn.ask()));
  expect(await api.refusal("turn.ask", { ...turn.held, method: "clarify" })).toMatchObject(
    named("openRequests"),
  );
});

it("bounds open tool calls, however they are opened", async () => {
  const turn = await api.turn(session_id, "go");
  const events = times(LIMITS.openToolCalls + 1, (n) => toolCall(`${n}`));
  expect(await api.refusal("turn.append", { ...turn.held, events })).toMatchObject(
    named("openToolCalls"),
  );
  await turn.append([delta("hi")]);
  const content = times(LIMITS.openToolCalls + 1, (n) => ({
    type: "tool",
    id: `${n}`,
    name: "run",
    time: { created: 1 },
    state: { status: "streaming", input: "" },
  }));
  const update = { ...turn.held, content, message_id: (await api.messages(session_id))[1].id };
  expect(await api.refusal("message.update_content", update)).toMatchObject(named("openToolCalls"));
});

it("measures a step in bytes, as a socket frame is", async () => {
  const turn = await api.turn(session_id, "go");
  const events = [delta("中".repeat(LIMITS.stepLength / 5))];
  await turn.append(events);
  expect(await api.refusal("turn.append", { ...turn.held, events })).toMatchObject(
    named("stepLength"),
  );
});

it("refuses a message of Unicode that no isolate could read back, however it is built up", async () => {
  const text = `’${"x".repeat(LIMITS.unicodeLength / 2 + 300_000)}`;
  const turn = await api.turn(session_id, "go");
  const events = [delta(text)];
  await turn.append(events);
  const refusals = [await api.refusal("turn.append", { ...turn.held, events })];
  await turn.complete();

  const { id } = (await api.call("message.list", { session_id, type: "assistant" })).messages[0];
  const changes = [{ op: "extend", message_id: id, parts: [{ type: "text", text }] }];
  refusals.push(await api.refusal("message.batch", { session_id, changes }));

  const info = { id: "sliced" };
  const imported = await api.call("session.import", { info, messages: [], more: true });
  const slice = (at) => ({
    session_id: imported.session_id,
    offset: 0,
    messages: [],
    more: true,
    slice: { at, text },
  });
  await api.call("session.import", slice(0));
  refusals.push(await api.refusal("session.import", slice(text.length)));
  expect(refusals).toMatchObject(Array(3).fill(named("unicodeLength")));
});

it("reads and branches a message that is too large for one call between objects", async () => {
  const turn = await api.turn(session_id, "go");
  const half = `中${"x".repeat(8_500_000)}`;
  const result = (id) => ({
    type: "session.tool.success",
    payload: { id, content: [{ type: "text", text: half }] },
  });
  await turn.append([toolCall("1"), toolCall("2"), result("1")]);
  await turn.append([result("2")]);
  const { step } = (await api.call("session.get", { session_id })).turn.current;
  await turn.complete();
  const branch = await api.call("session.branch_whole", { session_id });
  const { message } = await api.call("message.get", {
    session_id: branch.session_id,
    message_id: step.message_id,
  });
  expect(message.content.map(({ state }) => state.content[0].text === half)).toEqual([true, true]);
});

it("refuses a socket past a session's share", async () => {
  vi.spyOn(LIMITS, "socketsPerSession", "get").mockReturnValue(2);
  await api.watch(session_id);
  await api.watch(session_id);
  const headers = { upgrade: "websocket", authorization: `Bearer ${api.credential}` };
  const response = await request(`/sessions/${session_id}/ws`, { headers });
  expect({ status: response.status, ...(await response.json()).error }).toMatchObject(
    named("socketsPerSession"),
  );
});

it("slows one credential, on every transport, and no other", async () => {
  const [hasty, calm] = await Promise.all(
    times(2, () => api.token({ scope: "read", profile: "default" })),
  );
  const viewer = await hasty.watch(session_id);
  // A token's tenth of this is one call in 100 seconds.
  env.TURNLOG_RATE_LIMIT = "0.1";
  await hasty.call("credential.get");
  const response = await hasty.post("credential.get");
  expect(response.status).toBe(429);
  expect(Number(response.headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await response.json()).error.data).toMatchObject({ limit: "callsPerSecond" });
  expect((await viewer.call("session.get")).error.code).toBe(4290);
  expect((await request(`/sessions/${session_id}/events?token=${hasty.credential}`)).status).toBe(
    429,
  );
  await calm.call("credential.get");
  env.TURNLOG_RATE_LIMIT = "0";
  await hasty.call("credential.get");
});

it("gives messages and an export that can be imported, though their sums pass the largest figure", async () => {
  const tokens = { input: LIMITS.figure, output: 1, reasoning: 0, cache: { read: 0, write: 0 } };
  const turn = await api.turn(session_id, "go");
  const ended = { type: "session.step.ended", payload: { cost: LIMITS.figure, tokens } };
  await turn.append([delta("a"), ended, delta("b"), ended]);
  await turn.complete();
  const message_id = (await api.messages(session_id))[1].id;
  const changes = [{ op: "extend", message_id, parts: [], tokens }];
  await api.call("message.batch", { session_id, changes });
  const { info, messages, session } = await api.call("session.export", { session_id });
  expect(session.usage).toMatchObject({ cost: 2 * LIMITS.figure, input: 3 * LIMITS.figure });
  const copy = await api.call("session.import", { info, messages });
  expect(copy.session.usage).toMatchObject({
    cost: LIMITS.figure,
    input: LIMITS.figure,
    output: 3,
  });
});
