import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { client } from "../../client/fixture.ts";
import { USAGE } from "./model.ts";

const never = new Promise(() => {});

function reading({ driver, newPath }) {
  const path = newPath();
  writeFileSync(path, "The code is 4711.");
  return driver.read(path);
}

/** A turn that waits for the approval of a call. */
async function asking(stage, options = undefined) {
  const path = stage.newPath();
  const it = await stage.begin([{ call: stage.driver.write(path) }, { text: "Done." }], options);
  return { ...it, path, asked: await it.request() };
}

const callsOf = async ({ messages }) =>
  (await messages()).flatMap(({ content = [] }) => content).filter(({ type }) => type === "tool");

/** By their columns in docs/adapters.md. */
export const SCENARIOS = {
  stream: {
    proves: "words are stored while the model is still speaking",
    async run({ begin }, expect) {
      const gate = Promise.withResolvers();
      const it = await begin([{ text: "Hello", until: gate.promise, rest: " world." }]);
      await it.says("Hello");
      gate.resolve();
      await it.ended();
      expect(await it.said()).toEqual(["Hello world.", "succeeded"]);
    },
  },

  tool: {
    proves: "a call and its result are stored, and the next turn knows of them",
    async run(stage, expect) {
      const it = await stage.begin([
        { text: "Looking.", call: reading(stage) },
        { text: "Found." },
      ]);
      await it.ended();
      expect(await it.said()).toEqual([
        "Looking.",
        expect.stringMatching(/: completed$/),
        "Found.",
        "succeeded",
      ]);
      expect(JSON.stringify((await callsOf(it))[0].state.content)).toContain("4711");
      await it.call("prompt.submit", { text: "Again" });
      expect((await it.ended(2)).outcome).toBe("succeeded");
      expect(it.requests.at(-1).text.match(/Looking\.|code is 4711|Found\.|Again/g)).toEqual([
        "Looking.",
        "code is 4711",
        "Found.",
        "Again",
      ]);
    },
  },

  approve: {
    proves: "a tool runs only once it is approved",
    async run(stage, expect) {
      const it = await asking(stage);
      expect(it.asked.method).toBe("approval");
      expect(existsSync(it.path)).toBe(false);
      await it.call("request.answer", { id: it.asked.id, result: { choice: "once" } });
      await it.ended();
      expect(readFileSync(it.path, "utf8").trim()).toBe("x");
      expect(await it.said()).toEqual([
        expect.stringMatching(/: completed$/),
        "Done.",
        "succeeded",
      ]);
    },
  },

  deny: {
    proves: "a denied tool does not run",
    async run(stage, expect) {
      const it = await asking(stage);
      await it.call("request.answer", { id: it.asked.id, result: { choice: "deny" } });
      expect((await it.ended()).outcome).toBe("succeeded");
      expect(existsSync(it.path)).toBe(false);
      expect(await callsOf(it)).toMatchObject([{ state: { error: { type: "denied" } } }]);
    },
  },

  staff: {
    proves: "an approval can be for staff alone",
    async run(stage, expect) {
      const worker = await stage.startWorker({ approver: "staff" });
      const it = await asking(stage, worker);
      expect(it.asked.approver).toBe("staff");
      await it.call("request.answer", { id: it.asked.id, result: { choice: "once" } });
      await it.ended();
      expect(existsSync(it.path)).toBe(true);
      await worker.kill();
    },
  },

  steer: {
    proves: "a steer reaches the model within the turn",
    async run(stage, expect) {
      const gate = Promise.withResolvers();
      const it = await stage.begin([
        { text: "Looking.", until: gate.promise, call: reading(stage) },
        { text: "Fine." },
      ]);
      await it.says("Looking.");
      await it.call("session.steer", { text: "In French" });
      gate.resolve();
      await it.ended();
      expect((await it.said()).slice(-3)).toEqual(["> In French", "Fine.", "succeeded"]);
      expect(it.requests.at(-1).text.match(/In French/g)).toHaveLength(1);
    },
  },

  redirect: {
    proves: "a redirect cuts the model call short",
    async run({ begin }, expect) {
      const it = await begin([{ text: "Once upon", until: never }, { text: "Fine." }]);
      await it.says("Once upon");
      await it.call("session.redirect", { text: "A poem" });
      await it.ended();
      expect(await it.said()).toEqual(["Once upon", "> A poem", "Fine.", "succeeded"]);
      expect(it.requests.at(-1).text).toContain("A poem");
    },
  },

  stop: {
    proves: "Stop ends the model call, and the session goes on",
    async run(stage, expect) {
      const it = await stage.begin([
        { call: reading(stage) },
        { text: "Once upon", until: never },
        { text: "Fine." },
      ]);
      await it.says("Once upon");
      await it.call("session.interrupt");
      expect((await it.usage()).calls).toBe(2);
      await stage.until(() => it.requests[1].isClosed);
      await it.call("prompt.submit", { text: "Again" });
      await it.ended(2);
      expect((await it.usage()).calls).toBe(3);
      expect((await it.said()).slice(1)).toEqual([
        "Once upon",
        "interrupted",
        "> Again",
        "Fine.",
        "succeeded",
      ]);
      expect(it.requests.at(-1).text).toContain("Once upon");
    },
  },

  kill: {
    proves: "after SIGKILL another worker continues the partial reply",
    async run(stage, expect) {
      const first = await stage.startWorker({ leaseMs: 2000 });
      const it = await stage.begin(
        [{ call: reading(stage) }, { text: "Once upon", until: never }, { text: " a time." }],
        first,
      );
      await it.says("Once upon");
      await first.kill();
      const second = await stage.startWorker({ agent: first.agent });
      await it.ended();
      expect((await it.said()).slice(1)).toEqual(["Once upon", " a time.", "succeeded"]);
      for (const known of ["4711", "Once upon"]) expect(it.requests.at(-1).text).toContain(known);
      expect((await it.usage()).calls).toBe(3);
      await second.kill();
    },
  },

  failure: {
    proves: "a failing model fails the turn with its reason, and not the next",
    async run({ begin }, expect) {
      const reply = { refuse: "The model is retired.", text: "Fine." };
      const it = await begin([reply]);
      expect(await it.ended()).toMatchObject({
        outcome: "failed",
        error: { message: expect.stringContaining("retired") },
      });
      reply.refuse = undefined;
      await it.call("prompt.submit", { text: "Again" });
      await it.ended(2);
      expect(await it.said()).toEqual(["failed", "> Again", "Fine.", "succeeded"]);
    },
  },

  usage: {
    proves: "each model call is counted once",
    async run(stage, expect) {
      const it = await stage.begin([{ call: reading(stage) }, { text: "Found." }]);
      await it.ended();
      await it.call("prompt.submit", { text: "Again" });
      await it.ended(2);
      const tokens = { input: 3 * USAGE.input, output: 3 * USAGE.output };
      expect(await it.usage()).toMatchObject({ ...tokens, calls: 3 });
    },
  },

  undo: {
    proves: "the agent forgets what a rewind removed, and what a branch left behind",
    async run({ begin, until }, expect) {
      const it = await begin([
        { text: "First." },
        { text: "Regretted." },
        { text: "Third." },
        { text: "Branched." },
      ]);
      await it.ended();
      const { message_id } = await it.call("prompt.submit", { text: "Regret" });
      await it.ended(2);
      await it.call("session.rewind", { message_id });
      const { session_id } = await it.call("session.branch");
      await it.call("prompt.submit", { text: "Again" });
      await it.ended(2);
      await client.call("prompt.submit", { session_id, text: "Elsewhere" });
      await until(() => it.requests[3]);
      const known = it.requests.slice(2).map(({ text }) => text.match(/First\.|Regret|Third\./g));
      expect(known).toEqual([["First."], ["First."]]);
    },
  },
};

/** A redirect cuts a run's first call short, and Stop the one that follows a tool. */
export async function cutShortInSilence(stage, expect) {
  const silent = { after: never };
  const it = await stage.begin([silent, { call: reading(stage) }, silent, { text: "Fine." }]);
  await stage.until(() => it.requests[0]);
  await it.call("session.redirect", { text: "Read it" });
  await stage.until(
    async () => it.requests[2] && (await callsOf(it))[0]?.state.status === "completed",
  );
  await it.call("session.interrupt");
  // The note of the third call may be on its way, and then the worker counts it.
  await stage.until(async () => it.requests[2].isClosed && (await it.usage()).calls === 3);
  await it.call("prompt.submit", { text: "Again" });
  await it.ended(2);
  expect((await it.usage()).calls).toBe(4);
  expect((await it.messages()).filter(({ type }) => type === "assistant")).toHaveLength(2);
}
