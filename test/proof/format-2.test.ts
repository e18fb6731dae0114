import { join } from "node:path";
import { afterAll, expect, it, vi } from "vitest";
import { fold } from "../../src/transcript/fold.ts";
import { IDLE_TURN } from "../../src/transcript/fold-turn.ts";
import { MemoryTranscript } from "../../src/transcript/transcript.ts";
import { queryRecord } from "./setting.ts";
import { openState } from "./stored-state.ts";

// A state that version 0.1.0 wrote, with its flags in messages' metadata: a hidden seed, a hidden
// prompt of 70 KB, a steer, a prompt whose metadata only claims to be one, a hidden prompt in the
// queue, and a branch and an export made before the last two.

const { client, root, expected, state, stop } = await openState(
  join(import.meta.dirname, "../fixtures/flags-0.1.0"),
);
afterAll(stop);

const session_id = "flags";
const FLAGS = ["hidden seed: hidden", "hidden prompt: hidden", "real steer: correction"];

async function flagged(id: string) {
  const { messages } = await client.call("message.list", { session_id: id });
  return messages.flatMap((message) =>
    ["hidden", "correction"]
      .filter((flag) => message[flag])
      .map((flag) => `${message.text.slice(0, 13).trim()}: ${flag}`),
  );
}

it("records the old turns, sizes and search terms with no call made", async () => {
  const rowsOf = (from: string) => queryRecord(state, `select 1 from ${from}`).length;
  await vi.waitFor(() => expect(rowsOf("unconverted_sessions")).toBe(0));
  expect(rowsOf("passages where words is null")).toBe(0);
  expect(rowsOf("sessions where bytes = 0")).toBe(0);
  const endings = rowsOf("events where type = 'turn.completed' and extra ->> 'managed'");
  expect([endings > 0, rowsOf("turns")]).toEqual([true, endings]);
});

it("gives steers and hidden prompts their flags, in a branch and an old export too", async () => {
  const imported = await client.call("session.import", expected.exported);
  for (const id of [session_id, expected.branch, imported.session_id]) {
    expect(await flagged(id)).toEqual(FLAGS);
  }
});

it("replays the old log to what a fresh read gives", async () => {
  const { session } = await client.call("session.get", { session_id });
  const { events } = await client.call("event.list", { session_id, limit: 1000 });
  const transcript = new MemoryTranscript();
  const { turn } = events.reduce((state, event) => fold(state, event, transcript), {
    session,
    turn: IDLE_TURN,
  });
  expect(transcript.messages).toEqual((await client.call("message.list", { session_id })).messages);
  expect(turn).toEqual((await client.call("session.get", { session_id })).turn);
});

it("counts the same messages in the record's migration and in the session's", async () => {
  const count = async () =>
    (await client.call("session.list", {})).sessions.find((row) => row.session_id === session_id)
      .message_count;
  expect(await count()).toBe(7);
  await client.call("session.update", { session_id, title: "Recorded again" });
  expect(await count()).toBe(7);
});

it("keeps a queued prompt hidden when its turn comes", async () => {
  const { lease } = await client.call("turn.start", { session_id });
  await client.call("turn.complete", { session_id, lease, outcome: "succeeded" });
  const { prompt } = await client.call("turn.start", { session_id });
  expect(prompt).toMatchObject({ id: "queued", hidden: true });
});

it("undoes a steered turn whole, and erases a spawn tree with its session", async () => {
  const branch = { session_id: expected.branch };
  await client.call("session.undo", branch);
  expect(await flagged(expected.branch)).toEqual(FLAGS.slice(0, 2));
  expect((await client.call("spawn_tree.list", branch)).entries).toHaveLength(1);
  await client.call("session.delete", branch);
  expect((await client.call("spawn_tree.list", branch)).entries).toEqual([]);
});

it("keeps the ledger of 0.1.0, and counts none of it again when a session is recorded anew", async () => {
  const report = () => client.call("usage.report", { group_by: "session" });
  expect(await report()).toMatchObject(expected.usage);
  await root.call("record.rebuild", { tenant: "acme" });
  await client.call("session.delete", { session_id: "imported" });
  expect(await report()).toMatchObject(expected.usage);
});
