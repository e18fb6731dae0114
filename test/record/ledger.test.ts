import { beforeEach, expect, it } from "vitest";
import { delta, newTenant, recordRows, root, toolCall, toolResult } from "../worker.ts";

// Spend is counted once, and never forgotten.

let api;
let ann;
let session_id: string;
beforeEach(async () => {
  api = await newTenant();
  ann = await api.token({ scope: "chat", profile: "ann" });
  session_id = await ann.session();
});

const model = { id: "large", providerID: "acme" };
const ended = {
  type: "session.step.ended",
  payload: { cost: 15, tokens: { input: 900, output: 100 }, model },
};

async function spend(id: string) {
  const turn = await api.turn(id, "question");
  await turn.append([delta("answer"), ended]);
  await turn.complete();
}

const report = async (group_by = "profile", caller = api) =>
  (await caller.call("usage.report", { group_by })).rows;

it("keeps what was spent through a branch, an undo, an erasure, a deletion and a rebuild", async () => {
  const total = [{ key: "ann", cost: 45, calls: 3, estimated_calls: 0 }];
  await spend(session_id);
  const { session: branch } = await ann.call("session.branch", { session_id });
  await ann.call("session.undo", { session_id });
  // Each follows its turn at once, so the record has yet to hear of that.
  await spend(session_id);
  await ann.call("storage:sessionEvent.deleteBySession", { sessionId: session_id });
  await spend(session_id);
  expect((await api.call("session.get", { session_id })).session.usage.cost).toBe(45);
  await ann.call("session.delete", { session_id });
  expect(await report()).toMatchObject(total);
  expect(await report("profile", ann)).toMatchObject(total);
  await root.call("record.rebuild", { tenant: api.tenant, session_id });
  await root.call("record.rebuild", { tenant: api.tenant, session_id: branch.session_id });
  expect(await report()).toMatchObject(total);
});

it("counts a later session under the same id beside the first, and a rebuilt one once", async () => {
  await spend(session_id);
  await api.call("session.delete", { session_id });
  await api.session({ session_id, profile: "bob" });
  await spend(session_id);
  await report();
  await root.call("record.rebuild", { tenant: api.tenant, session_id });
  expect(await report()).toMatchObject([
    { key: "ann", cost: 15 },
    { key: "bob", cost: 15 },
  ]);
  const link = await api.token({ scope: "read", session_id });
  expect(await report("profile", link)).toMatchObject([{ key: "bob" }]);
});

it("keeps a purged profile's sums, without its name or its sessions' ids", async () => {
  await spend(session_id);
  const deleted = await ann.session();
  await spend(deleted);
  await ann.call("session.delete", { session_id: deleted });
  expect(await api.call("session.purge", { profile: "ann" })).toEqual({ deleted: 1, done: true });
  expect(await report("model")).toMatchObject([{ key: "large", cost: 30, input: 1800, calls: 2 }]);
  const rows = JSON.stringify(await recordRows("select * from usage where tenant = ?", api.tenant));
  for (const trace of ['"ann"', session_id, deleted]) expect(rows).not.toContain(trace);
  expect(await report("profile", ann)).toEqual([]);
});

it("estimates a reply that was stopped, at the session's own rate, and marks it so", async () => {
  await spend(session_id);
  const turn = await api.turn(session_id, "word ".repeat(400));
  await turn.append([delta("word ".repeat(800))]);
  await ann.call("session.interrupt", { session_id });
  const [row] = await report();
  expect(row).toMatchObject({ calls: 2, estimated_calls: 1 });
  const [input, output] = [row.input - 900, row.output - 100];
  expect(input / 500).toBeCloseTo(1, 0.5);
  expect(output / 1000).toBeCloseTo(1, 1);
  expect(row.cost).toBeCloseTo(15 + ((input + output) * 15) / 1000);
  expect(row).toMatchObject((await api.call("session.get", { session_id })).session.usage);
});

it("estimates no call that gave its count, in its ending or beside it, and none that was refused", async () => {
  const stopped = await api.turn(session_id, "question");
  await stopped.append([toolCall("slow"), ended]);
  await ann.call("session.interrupt", { session_id });
  const beside = await api.turn(session_id, "question");
  await beside.append([delta("answer"), { ...ended, type: "session.usage.recorded" }]);
  await beside.complete();
  const refused = await api.turn(session_id, "question");
  await refused.append([{ type: "session.step.started", payload: {} }]);
  await refused.complete({ outcome: "failed", error: { type: "provider.quota", message: "no" } });
  expect(await report()).toMatchObject([{ cost: 30, input: 1800, output: 200 }]);
});

it("charges nothing for tool calls that are recorded after their model call was counted", async () => {
  const tools = ["a", "b"].flatMap((id) => [toolCall(id), toolResult(id)]);
  const turn = await api.turn(session_id, "question");
  await turn.append([delta("looking"), ended, ...tools, delta("answer"), ended]);
  await turn.complete();
  expect(await report()).toMatchObject([{ cost: 30, input: 1800, estimated_calls: 0 }]);
  // Text is always a model's, and so is a call that follows the results of a step's own calls.
  const uncounted = await api.turn(session_id, "question");
  await uncounted.append([delta("looking"), ended, ...tools, delta("answer")]);
  await uncounted.append([{ type: "session.step.started", payload: {} }, toolCall("c"), ended]);
  await uncounted.append([toolResult("c"), toolCall("d")]);
  await ann.call("session.interrupt", { session_id });
  expect(await report()).toMatchObject([{ estimated_calls: 2 }]);
});

const events = {
  text: [delta("words")],
  start: [{ type: "session.step.started", payload: {} }],
  await: [{ type: "session.step.awaited", payload: { assistantMessageID: "msg_awaited" } }],
  end: [ended],
  uncounted: [{ type: "session.step.ended", payload: {} }],
  free: [{ type: "session.step.streamed", payload: { cost: 0 } }],
  file: [
    { type: "session.text.started", payload: { native: { file: { uri: "https://a.example/a" } } } },
    { type: "session.text.ended", payload: { text: "" } },
  ],
};

it.each([
  ["text end file file", 0],
  ["call end result file stop", 0],
  ["text end file call result file call result", 0],
  ["end call result end call result end call result text end", 0],
  ["text uncounted call result text uncounted", 2],
  ["text end file text", 1],
  ["text end start file", 1],
  ["call end result file call result", 1],
  ["text end call result uncounted", 1],
  ["text end call end result call result", 1],
  ["text end await call result", 1],
  ["text end release call result", 1],
  ["text end call stop", 1],
  ["text end call release text end", 0],
  ["free call result call result", 1],
])("estimates only the model calls without a count in: %s", async (script, estimated_calls) => {
  let turn = await api.turn(session_id, "question");
  let calls = 0;
  for (const word of script.split(" ")) {
    if (word === "call") await turn.append([toolCall(`c${++calls}`)]);
    else if (word === "result") await turn.append([toolResult(`c${calls}`)]);
    else if (word === "stop") await ann.call("session.interrupt", { session_id });
    else if (word === "release") {
      await api.call("turn.release", { session_id, lease: turn.lease });
      turn = await api.turn(session_id);
    } else await turn.append(events[word]);
  }
  if (!script.endsWith("stop")) await turn.complete();
  expect(await report()).toMatchObject([{ estimated_calls }]);
});

it("shows an imported copy's usage on the copy, and adds none of it", async () => {
  await spend(session_id);
  const exported = await api.call("session.export", { session_id });
  expect(exported.messages[1]).toMatchObject({ type: "assistant", model });
  const { usage } = exported.session;
  for (const file of [exported, { info: {}, messages: exported.messages }]) {
    expect((await api.call("session.import", file)).session.usage).toEqual(usage);
  }
  expect(await report()).toMatchObject([{ key: "ann", cost: 15, calls: 1 }]);
});
