import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { runTurn, Turnlog } from "../../src/client/index.ts";
import { startService } from "../service.ts";
import { client, eventually, lines, newSession, spawnAgent, watch } from "./fixture.ts";

const ended = ({ turn }) => turn.status === "idle" && turn.last;

test("a second process continues the turn of one killed in a tool call", async () => {
  const { agent, session_id, call } = await newSession();
  const first = spawnAgent("stuckInTool", { agent, leaseMs: 1000 });
  await call("prompt.submit", { text: "Ship it" });
  const lease = await first.report("lease");
  first.child.kill("SIGKILL");

  const taken = await spawnAgent("continues", { agent }).report("taken");
  expect(taken.attempt).toBe(2);
  expect(lines(taken.context)).toEqual(["> Ship it", "Deploying now", "deploy: error"]);

  const events = [{ type: "session.text.delta", payload: { delta: "late" } }];
  await expect(call("turn.append", { lease, events })).rejects.toMatchObject({
    code: 4090,
    data: { reason: "expired" },
  });
  const { messages } = await watch(session_id).until(ended);
  expect(lines(messages).slice(1)).toEqual([
    "Deploying now",
    "deploy: error",
    "Carried on",
    "succeeded",
  ]);
});

test("a process that was frozen past its lease learns why it lost the turn", async () => {
  const { agent, session_id, call } = await newSession();
  const frozen = spawnAgent("stuckInTool", { agent, leaseMs: 1000, concurrency: 1 });
  await call("prompt.submit", { text: "Ship it" });
  await frozen.report("lease");
  frozen.child.kill("SIGSTOP");
  await watch(session_id).until(({ turn }) => turn.status === "resuming");
  await runTurn(client, { session_id }, (turn) => turn.text("Carried on"));
  frozen.child.kill("SIGCONT");
  expect(await frozen.report("lost")).toBe("expired");
});

test("eight workers answer each prompt of 200 sessions once, in order", async () => {
  const agent = crypto.randomUUID();
  const workers = Array.from({ length: 8 }, () => spawnAgent("echoes", { agent, concurrency: 2 }));
  await Promise.all(workers.map(({ report }) => report("started")));
  const prompts = ["one", "two", "three"];
  const sessions = [];
  await Promise.all(
    Array.from({ length: 10 }, async () => {
      for (let i = 0; i < 20; i++) {
        const session = await newSession(client, { agent });
        sessions.push(session);
        for (const text of prompts) await session.call("prompt.submit", { text });
      }
    }),
  );
  const expected = prompts.flatMap((text) => [`> ${text}`, `re: ${text}`, "succeeded"]);
  for (const session of sessions) {
    await eventually(async () => expect(await session.lines()).toEqual(expected));
  }
  const runs = () =>
    workers.map(({ reports }) => reports.flatMap(({ answered }) => answered ?? []));
  const all = sessions.flatMap(({ session_id }) => prompts.map((text) => `${session_id} ${text}`));
  await eventually(() => expect(runs().flat().sort()).toEqual(all.sort()));
  expect(runs().every(({ length }) => length > 0)).toBe(true);
}, 120_000);

test("a tool call five times as long as the lease runs once", async () => {
  const { agent, session_id, call } = await newSession();
  const workers = [0, 1].map(() => spawnAgent("slowTool", { agent, leaseMs: 1000 }));
  await call("prompt.submit", { text: "Ship it" });
  const { messages } = await watch(session_id).until(ended);
  expect(lines(messages).slice(1)).toEqual(["deploy: completed", "Done on attempt 1", "succeeded"]);
  expect(workers.flatMap(({ reports }) => reports).filter(({ ran }) => ran)).toHaveLength(1);
});

test("an interrupt ends the turn of a hung agent, which then takes the next", async () => {
  const { agent, call, lines } = await newSession();
  const hung = spawnAgent("stuckInTool", { agent, concurrency: 1 });
  await call("prompt.submit", { text: "Ship it" });
  await hung.report("lease");
  hung.child.kill("SIGSTOP");
  expect(await call("session.interrupt")).toMatchObject({ interrupted: true });
  expect(await lines()).toEqual(["> Ship it", "Deploying now", "deploy: error", "interrupted"]);

  hung.child.kill("SIGCONT");
  expect(await hung.report("lost")).toBe("interrupted");
  await call("prompt.submit", { text: "Again" });
  await eventually(async () => expect((await lines()).at(-1)).toBe("deploy: running"));
});

test("closing every viewer ends nothing", async () => {
  const { agent, session_id, call } = await newSession();
  const { child } = spawnAgent("waitsForTest", { agent });
  const viewers = [watch(session_id), watch(session_id)];
  await call("prompt.submit", { text: "Talk" });
  for (const viewer of viewers) {
    await viewer.until(({ messages }) => lines(messages).includes("Before"));
    viewer.close();
  }
  expect((await call("session.get")).turn.status).toBe("working");
  child.send("go");
  const { messages } = await watch(session_id).until(ended);
  expect(lines(messages)).toEqual(["> Talk", "Before and after", "succeeded"]);
});

test("an approval outlives its agent and the service, and one of two answers wins", async () => {
  const own = await startService();
  onTestFinished(own.stop);
  const admin = new Turnlog(own);
  const { agent, session_id, call } = await newSession(admin);
  const token = async () => (await call("token.create", { scope: "chat" })).token;
  const viewers = [0, 1].map(() => watch(session_id, new Turnlog({ url: own.url, token })));
  const asker = spawnAgent("needsApproval", { agent }, own);
  await call("prompt.submit", { text: "Ship it" });
  expect(await asker.exited).toEqual([0, null]);

  await own.kill();
  await Promise.all(viewers.map((v) => v.until((state) => state.connection === "reconnecting")));
  await own.restart();
  const states = await Promise.all(viewers.map((v) => v.until((s) => s.connection === "live")));
  const choices = ["once", "deny"];
  const replies = await Promise.all(
    viewers.map(({ client }, i) => {
      const { id } = states[i].turn.requests[0];
      return client.call("request.answer", { session_id, id, result: { choice: choices[i] } });
    }),
  );
  expect(replies.map(({ status }) => status).sort()).toEqual(["expired", "ok"]);

  const choice = choices[replies.findIndex(({ status }) => status === "ok")];
  expect(await spawnAgent("needsApproval", { agent }, own).report("answer")).toEqual({ choice });
  for (const viewer of viewers) {
    expect(lines((await viewer.until(ended)).messages).slice(1)).toEqual([
      choice === "once" ? "deploy: completed" : "deploy: error",
      "Went on at attempt 1",
      "succeeded",
    ]);
  }
});

test("an agent and a viewer ride out a killed service in the middle of a reply", async () => {
  const own = await startService();
  onTestFinished(own.stop);
  const via = new Turnlog(own);
  const session = await newSession(via);
  const viewer = watch(session.session_id, via);
  let text = "";
  const params = { session_id: session.session_id, prompt: { text: "Count" } };
  const result = await runTurn(via, params, async (turn) => {
    let restarted = false;
    viewer
      .until(({ messages }) => lines(messages)[1]?.includes("20 "))
      .then(own.restart)
      .then(() => {
        restarted = true;
      });
    for (let n = 0; !restarted; n++) {
      text += `${n} `;
      turn.text(`${n} `);
      await setTimeout(2);
    }
  });
  expect(result.outcome).toBe("succeeded");
  const { messages } = await viewer.until(ended);
  expect(lines(messages)).toEqual(["> Count", text, "succeeded"]);
  expect(messages).toEqual(await session.messages());
});

test("a steer that races with completion is delivered or queued, never lost or doubled", async () => {
  const seen = new Set();
  for (let round = 0; round < 40; round++) {
    const session = await newSession();
    const { session_id, call } = session;
    const heard = [];
    let steering: Promise<{ status: string }>;
    await runTurn(client, { session_id, prompt: { text: "Go" } }, async (turn) => {
      steering = setTimeout(round % 5).then(() => call("session.steer", { text: "Left" }));
      // The earliest rounds settle the race each way; the rest leave it to chance.
      if (round < 2) await steering;
      for (let i = round < 2 ? 1 - round : round % 4; i > 0; i--) {
        turn.text(".");
        await turn.flush();
      }
      if (round !== 1) heard.push(...turn.takeCorrections().map(() => "delivered"));
    });
    if ((await steering).status === "rejected") heard.push("rejected");
    await runTurn(client, { session_id }, (turn) => heard.push(`prompt: ${turn.prompt.text}`));
    expect(heard).toHaveLength(1);
    const stored = (await session.lines()).filter((line) => line === "> Left");
    expect(stored).toHaveLength(heard[0] === "rejected" ? 0 : 1);
    seen.add(heard[0]);
  }
  expect([...seen]).toEqual(expect.arrayContaining(["delivered", "prompt: Left"]));
});
