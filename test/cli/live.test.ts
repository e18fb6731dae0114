import { expect, test, vi } from "vitest";
import { client, json, seeded, start, turnlog } from "./command.ts";

async function takeTurn(session_id) {
  const turn = await vi.waitUntil(async () => {
    const offered = await client.call("turn.start", { session_id });
    return offered.lease && offered;
  }, 15_000);
  const params = { session_id, lease: turn.lease };
  return {
    params,
    say: (delta) =>
      client.call("turn.append", {
        ...params,
        events: [{ type: "session.text.delta", payload: { delta } }],
      }),
    end: (more) => client.call("turn.complete", { ...params, outcome: "succeeded", ...more }),
  };
}

test("tail shows recent messages, then each token once, until the session is deleted", async () => {
  const session_id = await seeded(["old", "recent"]);
  const tail = start(["tail", session_id, "-n", "1"]);
  await tail.printed("recent");
  expect(await json(["send", session_id], { input: "\ufeffGo on\r\n" })).toMatchObject({
    status: "streaming",
  });
  const turn = await takeTurn(session_id);
  await turn.say("Hel\x1b");
  await tail.printed("Hel");
  await turn.say("[2Jlo");
  await turn.end();
  await client.call("session.undo", { session_id });
  await tail.printed("taken back");
  await client.call("session.delete", { session_id });
  expect(await tail.ended).toEqual({
    code: 3,
    stdout:
      "Assistant:\nrecent\n\nUser:\nGo on\n\nAssistant:\nHel\\u001b[2Jlo\n\nEarlier messages were taken back.\n",
    stderr: "error: the session was deleted\n",
  });
});

test("tail --json replays from a cursor, one event a line", async () => {
  const session_id = await seeded(["first", "second"]);
  const tail = start(["tail", session_id, "--json", "--after", "1"]);
  await tail.printed("\n");
  expect(JSON.parse(tail.output.stdout)).toMatchObject({
    seq: 2,
    type: "session.message.appended",
  });
});

test("send --wait streams the reply, and exits by how the turn ended", async () => {
  const id = await seeded([]);
  const first = start(["send", id, "Say", "hi", "--wait"]);
  const turn = await takeTurn(id);
  await turn.say("Hi");
  await first.printed("Hi");
  await turn.end();
  expect(await first.ended).toMatchObject({ code: 0, stdout: "User:\nSay hi\n\nAssistant:\nHi\n" });

  const second = start(["send", id, "Again", "--wait", "--json"]);
  await (await takeTurn(id)).end({
    outcome: "failed",
    error: { type: "x", message: "Out of credit" },
  });
  const { code, stdout } = await second.ended;
  expect(code).toBe(6);
  expect(JSON.parse(stdout)).toMatchObject({
    outcome: "error",
    messages: [{ text: "Again" }, { type: "idle" }],
  });
});

test("send --steer --wait lasts until the corrected turn ends", async () => {
  const id = crypto.randomUUID();
  expect((await turnlog(["send", id, "Start"])).code).toBe(3);
  expect((await turnlog(["send", id, "Start", "--create"])).stdout).toMatch(/^sent msg_/);
  const turn = await takeTurn(id);
  const steer = start(["send", id, "Shorter", "--steer", "--wait"]);
  const { signals } = await client.call("turn.append", {
    ...turn.params,
    events: [],
    wait_ms: 15_000,
  });
  await client.call("turn.append", { ...turn.params, events: [], ack: [signals[0].id] });
  await steer.printed("Shorter");
  await turn.say("Short.");
  await turn.end();
  expect(await steer.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("Short.") });
});

test("send --wait says when no agent takes its prompt, and goes on waiting", async () => {
  const session_id = await seeded([], { agent: "absent" });
  const send = start(["send", session_id, "Anyone?", "--wait"]);
  await vi.waitUntil(() => send.output.stderr, 15_000);
  await (await takeTurn(session_id)).end();
  expect(await send.ended).toMatchObject({
    code: 0,
    stderr: 'Waiting for an agent named "absent" to connect...\n',
  });
});
