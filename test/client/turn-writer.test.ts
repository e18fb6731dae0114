import { expect, test } from "vitest";
import { runTurn } from "../../src/client/index.ts";
import { client, intercepted, newSession } from "./fixture.ts";

async function run(handler, via = client) {
  const session = await newSession();
  const params = { session_id: session.session_id, prompt: { text: "Go" } };
  const result = await runTurn(via, params, handler).catch((error) => ({ error }));
  return { ...session, ...result };
}

/** A client that records the batches it sends, and holds each until `gate` resolves. */
function recording(gate = undefined) {
  const batches = [];
  const via = intercepted(async (_method, { events }, send) => {
    if (events) batches.push(events);
    if (events) await gate;
    return send();
  });
  return { batches, via };
}

test("the first delta goes at once, and those written meanwhile go next, joined", async () => {
  const gate = Promise.withResolvers();
  const { batches, via } = recording(gate.promise);
  await run(async (turn) => {
    turn.text("a");
    await new Promise(setImmediate);
    expect(batches).toHaveLength(1);
    for (const delta of ["b", "c"]) await turn.text(delta);
    for (const delta of ["d", "e"]) await turn.reasoning(delta);
    for (const id of ["1", "1", "2"]) {
      turn.emit({ type: "session.tool.input.delta", payload: { id, name: "t", delta: id } });
    }
    gate.resolve();
  }, via);
  const deltas = batches.map((events) => events.map(({ payload }) => payload.delta));
  expect(deltas).toEqual([["a"], ["bc", "de", "11", "2"]]);
});

test("deltas wait for the batching window, and other events and the ending do not", async () => {
  const { batches, via } = recording();
  Object.assign(via, { batchMs: 20_000 });
  await run(async (turn) => {
    turn.text("a");
    await turn.flush();
    for (const delta of ["b", "c"]) {
      turn.text(delta);
      await via.call("ping", {});
    }
    turn.todos([]);
    await expect.poll(() => batches.length).toBe(2);
    turn.text("d");
  }, via);
  const sent = batches.map((events) => events.map(({ type, payload }) => payload.delta ?? type));
  expect(sent).toEqual([["a"], ["bc", "session.todo.updated"], ["d"]]);
});

test("a turn whose every other reply is lost stores each event once", async () => {
  let calls = 0;
  const lossy = intercepted(async (_method, { wait_ms }, send) => {
    const response = await send();
    if (!wait_ms && calls++ % 2 === 0) throw new TypeError("fetch failed");
    return response;
  });
  const { outcome, lines } = await run(async (turn) => {
    turn.text('a "quoted" \u0000 \ud83d');
    await turn.flush();
    turn.text("\ude00");
    await turn.runTool({ id: "1", name: "look", input: {} }, () => ({ found: true }));
    turn.text("b");
  }, lossy);
  expect(outcome).toBe("succeeded");
  expect(await lines()).toEqual([
    "> Go",
    'a "quoted" \u0000 😀',
    "look: completed",
    "b",
    "succeeded",
  ]);
});

test("more events and more bytes than a request takes are split over several", async () => {
  const chunk = "語".repeat(1000);
  const { outcome, lines, call } = await run((turn) => {
    for (let n = 0; n < 10_050; n++) turn.emit({ type: "tick", payload: { n } });
    for (let n = 0; n < 5800; n++) turn.text(chunk);
  });
  expect(outcome).toBe("succeeded");
  expect((await lines())[1] === chunk.repeat(5800)).toBe(true);
  expect((await call("session.get")).seq).toBeGreaterThan(10_050);
});

test("a writer that awaits is held back while the service is slow", async () => {
  const gate = Promise.withResolvers();
  const { via } = recording(gate.promise);
  let written = 0;
  const running = run(async (turn) => {
    setImmediate(() => gate.resolve(written));
    for (; written < 40; written++) await turn.text("x".repeat(100_000));
  }, via);
  expect(await gate.promise).toBeLessThan(25);
  expect((await running).outcome).toBe("succeeded");
});

test("a refused event fails the turn by name, and all before it is kept", async () => {
  const { error, lines } = await run((turn) => {
    turn.reasoning("Hm");
    turn.text("Kept");
    turn.emit({ type: "session.tool.called", payload: { id: "1", input: "not an object" } });
    turn.text("Dropped");
  });
  expect(error.message).toMatch(/payload\.input/);
  expect(await lines()).toEqual(["> Go", "Hm", "Kept", "failed"]);
});

test("a tool result that no request can hold becomes the call's error", async () => {
  const { lines } = await run(async (turn) => {
    const dump = turn.runTool({ id: "1", name: "dump", input: {} }, () => "x".repeat(17 << 20));
    await expect(dump).rejects.toMatchObject({ kind: "tooLarge" });
    turn.text("Too big");
  });
  expect(await lines()).toEqual(["> Go", "dump: error", "Too big", "succeeded"]);
});

test("an event is stored as it was when written", async () => {
  const { call } = await run((turn) => {
    const todos = [{ content: "first" }];
    turn.todos(todos);
    todos[0].content = "changed";
  });
  expect((await call("session.get")).turn.todos).toEqual([{ content: "first" }]);
});
