import { expect, test } from "vitest";
import {
  ContextWindow,
  driveTurn,
  runTurn,
  TurnRecorder,
  withoutCredentials,
} from "../../../src/client/index.ts";
import {
  aborted,
  client,
  eventually,
  intercepted,
  lines,
  newSession,
  service,
} from "../fixture.ts";

async function recorded(write, options = {}, given = undefined) {
  const session = given ?? (await newSession());
  await runTurn(client, { session_id: session.session_id, prompt: { text: "Go" } }, (turn) =>
    write(new TurnRecorder(turn, options), turn, session),
  );
  const steps = (await session.messages()).filter(({ type }) => type === "assistant");
  const { usage } = (await session.call("session.get")).session;
  return { session, steps, usage, said: steps.map((step) => lines([step])) };
}

test("parts with ids stay apart, and a step ends when the model speaks after its results", async () => {
  const { said, steps } = await recorded(async (recorder) => {
    recorder.text("a", "1");
    recorder.reasoning("hm");
    recorder.text("b", "2");
    recorder.text("a", "1");
    recorder.startCall("c", "look");
    recorder.appendInput("c", '{"at":');
    recorder.appendInput("c", "1}");
    await recorder.result("c", "seen");
    await recorder.result("c", "twice");
    recorder.fail("never-called", "no");
    recorder.text("done", "1");
  });
  expect(said).toEqual([["aa", "hm", "b", "look: completed"], ["done"]]);
  expect(steps[0].content[3].state).toMatchObject({
    input: { at: 1 },
    content: [{ text: "seen" }],
  });
});

test("a call's id may be repeated or very long", async () => {
  const { said } = await recorded(async (recorder) => {
    recorder.call({ id: "slow", name: "wait", input: {} });
    for (const id of ["c", "c", "x".repeat(999)]) {
      recorder.call({ id, name: "look", input: "not JSON" });
      await recorder.result(id, "seen");
    }
    await recorder.result("slow", "at last");
  });
  expect(said.flat()).toEqual(["wait: completed", ...Array(3).fill("look: completed")]);
});

test("a run's usage counts once, and is estimated if the agent gives none", async () => {
  const run = (spend) =>
    recorded(async (recorder) => {
      recorder.call({ id: "c", name: "look", input: {} });
      await recorder.result("c", "seen");
      recorder.text("It is done, and all is well.");
      await recorder.countTotal(recorder.endRun(), spend);
    });
  const given = await run({ tokens: { input: 700, output: 30 }, cost: 2 });
  expect(given.usage).toMatchObject({ input: 700, output: 30, cost: 2, calls: 2 });
  expect((await run({})).usage.output).toBeGreaterThan(0);
});

test("a run whose worker dies before its first output counts as one estimated call", async () => {
  const { session_id, call, messages } = await newSession();
  const stored = Promise.withResolvers();
  let isDead = false;
  const dying = intercepted((_method, _params, send) =>
    isDead ? stored.promise.then(send) : send(),
  );
  const running = runTurn(
    dying,
    { session_id, prompt: { text: "Go" }, lease_ms: 2000 },
    async (turn) => {
      new TurnRecorder(turn).beginRun();
      await turn.flush();
      isDead = true;
      await aborted(turn.signal);
    },
  );
  await eventually(async () => expect((await call("session.get")).turn.current?.attempt).toBe(2));
  stored.resolve();
  await running;
  await call("session.interrupt");
  expect((await messages()).map(({ type }) => type)).toEqual(["user", "idle"]);
  const { events } = await call("event.list", { types: ["session.usage.recorded"] });
  expect(events).toMatchObject([
    { payload: { correction: { estimatedCalls: 1, totals: { calls: 1 } } } },
  ]);
  expect((await call("session.get")).session.usage.input).toBeGreaterThan(0);
});

test.for([
  ["has ended", (recorder) => recorder.endRun(), 0],
  ["waits for a tool", (recorder) => recorder.call({ id: "c", name: "look", input: {} }), 1],
])("Stop counts no further call for a run that %s", async ([, write, calls]) => {
  const { usage } = await recorded(async (recorder, turn, { call }) => {
    recorder.beginRun();
    write(recorder);
    await turn.flush();
    await call("session.interrupt");
    await aborted(turn.signal);
    recorder.fail("c", "stopped");
    await recorder.countTotal(recorder.endRun(), {});
  });
  expect(usage.calls).toBe(calls);
});

test("a large file in a result is uploaded", async () => {
  const uri = `data:image/png;base64,${"A".repeat(8000)}`;
  const { steps } = await recorded(async (recorder) => {
    recorder.call({ id: "c", name: "look", input: {} });
    await recorder.result("c", [{ type: "file", uri, mime: "image/png" }]);
  });
  expect(steps[0].content[0].state.content[0]).toMatchObject({ size: 6000 });
});

test("a redirect abandons the run, and the next one has the correction", async () => {
  const { session } = await recorded((recorder, turn, { call }) =>
    driveTurn(turn, { recorder }, async (context) => {
      if (context.length > 1) return recorder.text(`Now: ${lines(context).at(-1)}`);
      recorder.text("First");
      recorder.startCall("c", "look");
      await call("session.redirect", { text: "Other" });
      await aborted(turn.stepSignal);
      turn.stepSignal.throwIfAborted();
    }),
  );
  expect(await session.lines()).toEqual([
    "> Go",
    "First",
    "look: error",
    "> Other",
    "Now: > Other",
    "succeeded",
  ]);
});

test("a run that overflows is made again on a compacted context", async () => {
  const session = await newSession();
  for (let i = 0; i < 8; i++) await recorded((it) => it.text("word ".repeat(2000)), {}, session);
  const { said } = await recorded(
    (recorder, turn) => {
      const window = new ContextWindow(turn, { summarise: async () => "Many words." });
      return driveTurn(turn, { recorder, window }, async () => {
        const context = await window.fit();
        if (JSON.stringify(context).length > 50_000) throw new Error("prompt is too long");
        return recorder.text(context[0].summary);
      });
    },
    {},
    session,
  );
  expect(said.at(-1)).toEqual(["Many words."]);
});

test("an agent's process gets no credential, under any name", async () => {
  const env = { PATH: "/bin", TURNLOG_ROOT_KEY: "x", AUTH: `Bearer ${service.key}` };
  expect(await withoutCredentials(env, client)).toEqual({ PATH: "/bin" });
});
