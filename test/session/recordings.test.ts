import { SessionMessage } from "@opencode/schema/session-message";
import { Schema } from "effect";
import { describe, expect, it } from "vitest";
import { newTenant } from "../worker.ts";

const files = import.meta.glob("../fixtures/opencode/*.json*", {
  query: "?raw",
  import: "default",
  eager: true,
});
const read = (name: string) => files[`../fixtures/opencode/${name}`];
const decode = Schema.decodeUnknownSync(SessionMessage.Info);
const withoutTimes = (value) =>
  JSON.parse(JSON.stringify(value, (key, entry) => (key === "time" ? undefined : entry)));
const withoutIds = (messages) => withoutTimes(messages).map(({ id: _id, ...rest }) => rest);

/** Plays a recording as the agent that made it would have: its executions are turns. */
async function play(api, session_id: string, recording: string) {
  const inbox = new Map();
  let early = [];
  let turn;
  for (const line of recording.trim().split("\n")) {
    const { type, data, metadata } = JSON.parse(line);
    const item = inbox.get(data.inboxID);
    if (type === "session.inbox.enqueued") {
      inbox.set(data.inboxID, data.item);
    } else if (type === "session.inbox.delivered") {
      const prompt = { text: "(no prompt)", ...(item.type === "user" && item.payload) };
      turn ??= await api.turn(session_id, undefined, { prompt });
      await turn.append(early);
      early = [];
    } else if (type.startsWith("session.execution.") && turn) {
      if (type.endsWith("interrupted")) await api.call("session.interrupt", { session_id });
      else await turn.complete({ outcome: data.error ? "failed" : "succeeded", error: data.error });
      turn = undefined;
    } else if (turn) {
      await turn.append([{ type, payload: data, metadata }]);
    } else {
      early.push({ type, payload: data, metadata });
    }
  }
}

describe.each(["tools", "abort", "compact", "switch", "retry"])("the %s recording", (name) => {
  const exported = JSON.parse(read(`${name}.export.json`));

  it("gives the messages of its export when sent through the turn calls", async () => {
    const api = await newTenant();
    const id = await api.session();
    await play(api, id, read(`${name}.events.jsonl`));
    const messages = await api.messages(id);
    const both = (...types: string[]) =>
      [messages, exported.messages].map((all) => all.filter((m) => types.includes(m.type)));

    const [steps, expectedSteps] = both("assistant", "compaction");
    expect(withoutTimes(steps)).toEqual(withoutTimes(expectedSteps));
    const [marks, expectedMarks] = both("idle", "agent-switched", "model-switched");
    expect(withoutIds(marks)).toEqual(withoutIds(expectedMarks));
    for (const message of messages) decode(message);
  });

  it("comes back equal through message.append", async () => {
    const api = await newTenant();
    const session_id = await api.session();
    for (const message of exported.messages) {
      expect((await api.call("message.append", { session_id, message })).message).toEqual(message);
    }
    const messages = await api.messages(session_id);
    expect(messages).toEqual(exported.messages);
    for (const message of messages) decode(message);
  });

  it("imports and exports equal", async () => {
    const api = await newTenant();
    const { session_id } = await api.call("session.import", exported);
    expect(await api.call("session.export", { session_id })).toEqual(exported);
  });
});
