import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { startAgent, Turnlog } from "../../src/client/index.ts";
import { forbidden } from "../../src/protocol/access.ts";
import { aborted, client, eventually, intercepted, newSession, service, work } from "./fixture.ts";

test.each([
  ["a 500", () => Response.json({ error: { code: -32603, message: "no" } }, { status: 500 })],
  ["heartbeats alone", () => new Response("   ")],
  ["half a turn", () => new Response(' {"session_id":')],
  ["a proxy's page", () => new Response("<html>", { status: 404 })],
])("a claim that is answered with %s does not end the loop", async (_, reply) => {
  const { agent, call, lines } = await newSession();
  const errors = [];
  let claims = 0;
  const via = intercepted((method, _params, send) =>
    method === "turn.claim" && claims++ === 0 ? reply() : send(),
  );
  work(agent, (turn) => turn.text("Hi"), { onError: (error) => errors.push(error) }, via);
  await call("prompt.submit", { text: "Go" });
  await eventually(async () => expect(await lines()).toEqual(["> Go", "Hi", "succeeded"]));
  expect(errors).toHaveLength(1);
});

test("a start that is forbidden for one session does not end the loop", async () => {
  const refused = await newSession();
  const other = await newSession(client, { agent: refused.agent });
  const error = forbidden("start this turn").toWire();
  const via = intercepted(
    (_method, { session_id }, send) =>
      session_id === refused.session_id ? Response.json({ error }, { status: 403 }) : send(),
    { sockets: true },
  );
  const reported = Promise.withResolvers();
  work(refused.agent, (turn) => turn.text("Hi"), { onError: reported.resolve }, via);
  await refused.call("prompt.submit", { text: "Go" });
  expect(await reported.promise).toMatchObject({ kind: "forbidden" });
  await other.call("prompt.submit", { text: "Go" });
  await eventually(async () => expect(await other.lines()).toEqual(["> Go", "Hi", "succeeded"]));
});

test("an agent that is stopped during an outage does not wait it out", async () => {
  const { agent, call } = await newSession();
  const failed = Promise.withResolvers();
  const down = intercepted(
    () => Promise.reject(failed.resolve() ?? new TypeError("fetch failed")),
    { sockets: true, retryMs: 3_600_000 },
  );
  const errors = [];
  const running = startAgent(down, () => {}, {
    agent,
    waitMs: 0,
    onError: (it) => errors.push(it),
  });
  await call("prompt.submit", { text: "Go" });
  await failed.promise;
  await running.stop();
  expect(errors.at(-1)).toMatchObject({ kind: "unavailable" });
});

test("bad options end the loop", async () => {
  const { done } = startAgent(client, () => {}, { leaseMs: 1 });
  await expect(done).rejects.toMatchObject({ kind: "badParams" });
});

/** Passes replies on at about 4 MB a second. */
const slow = new Turnlog({
  ...service,
  async fetch(url, init) {
    const response = await fetch(url, init);
    const delay = new TransformStream({
      async transform(chunk, next) {
        await setTimeout(chunk.length / 4000);
        next.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(delay), response);
  },
});

async function withImages(count) {
  const session = await newSession();
  const files = [{ data: "A".repeat(3e6), mime: "image/png", source: { type: "inline" } }];
  for (let n = 1; n < count; n++) {
    const message = { id: `m${n}`, type: "user", time: { created: 1 }, text: "", files };
    await session.call("message.append", { message });
  }
  await session.call("prompt.submit", { text: "Look", files });
  return session;
}

test("a context that takes longer to arrive than a lease lasts is answered at its first attempt", async () => {
  const { agent, call } = await withImages(5);
  const seen = [];
  const handler = ({ attempt, context, prompt }) =>
    seen.push([attempt, context.length, prompt.text, prompt.files[0].data.length]);
  work(agent, handler, { leaseMs: 3000 }, slow);
  await eventually(async () =>
    expect((await call("session.get")).turn.last?.outcome).toBe("succeeded"),
  );
  expect(seen).toEqual([[1, 5, "Look", 3e6]]);
});

test("a reply that keeps coming outlasts a call's timeout", async () => {
  const { session_id } = await withImages(4);
  const options = { timeoutMs: 2000, retryMs: 0 };
  expect((await slow.call("message.context", { session_id }, options)).messages).toHaveLength(4);
});

test("a turn whose context cannot be read fails alone", async () => {
  const bad = await withImages(1);
  const good = await newSession(client, { agent: bad.agent });
  await good.call("prompt.submit", { text: "Go" });
  const via = intercepted(
    (method, _params, send) =>
      method === "message.context"
        ? Promise.reject(new RangeError("Invalid string length"))
        : send(),
    { retryMs: 0 },
  );
  work(bad.agent, (turn) => turn.text("Hi"), { concurrency: 1, onError() {} }, via);
  await eventually(async () => expect(await good.lines()).toEqual(["> Go", "Hi", "succeeded"]));
  expect((await bad.call("session.get")).turn.last.error.message).toContain(
    "Invalid string length",
  );
});

test.each([
  ["starts a step", (turn) => turn.startStep()],
  ["writes after a step's end", (turn) => turn.text("never stored")],
])("a stopped agent hands its turn over when it %s, with no lease to wait out", async (_, next) => {
  const { agent, call, lines } = await newSession();
  const [inTool, mayEnd] = [Promise.withResolvers(), Promise.withResolvers()];
  const errors = [];
  const old = work(
    agent,
    async (turn) => {
      await turn.text("One");
      turn.endStep({ finish: "tool-calls" });
      await turn.runTool(
        { id: "c", name: "run", input: {} },
        () => inTool.resolve() ?? mayEnd.promise,
      );
      await next(turn);
      await aborted(turn.signal);
    },
    { leaseMs: 600_000, onError: (error) => errors.push(error) },
  );
  await call("prompt.submit", { text: "Go" });
  await inTool.promise;
  const stopped = old.stop({ handOver: true });
  mayEnd.resolve();
  await stopped;
  work(agent, (turn) => turn.text(`Two, ${turn.resumed} ${turn.attempt}`));
  await eventually(async () =>
    expect(await lines()).toEqual(["> Go", "One", "run: completed", "Two, true 1", "succeeded"]),
  );
  expect(errors).toEqual([]);
});

test("a turn in its last step is finished, not handed over", async () => {
  const { agent, call, lines } = await newSession();
  const running = work(agent, async (turn) => {
    await turn.text("All ");
    running.stop({ handOver: true });
    await turn.text("done");
    await turn.endStep({ finish: "stop" });
  });
  await call("prompt.submit", { text: "Go" });
  await running.done;
  expect(await lines()).toEqual(["> Go", "All done", "succeeded"]);
});
