import { readFileSync } from "node:fs";
import { join } from "node:path";
import { spokenText, Turnlog, Viewer } from "turnlog/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startService } from "../service.ts";

let demo;
let client;

beforeAll(async () => {
  demo = await startService({
    command: [process.execPath, "--conditions=turnlog-source", "scripts/demo.ts"],
    vars: { MODEL_URL: "" },
  });
  client = new Turnlog(demo);
});
afterAll(() => demo?.stop());

async function ask(text) {
  const { session_id } = await client.call("session.create", {});
  await client.call("prompt.submit", { session_id, text });
  const viewer = new Viewer(client, session_id);
  onTestFinished(() => viewer.close());
  const ended = async () => {
    const state = await viewer.until(({ turn }) => turn.last);
    const reply = state.messages.slice(1).map(spokenText).join("\n");
    return { ...state, reply, outcome: state.turn.last.outcome };
  };
  return { session_id, viewer, ended };
}

test("the demo's model says that it is scripted, and reports its usage", async () => {
  const { reply, session, outcome } = await (await ask("Hello")).ended();
  expect(outcome).toBe("succeeded");
  expect(reply).toContain("**scripted model**");
  expect(reply).toContain("```ts");
  expect(session.usage).toMatchObject({ calls: 1 });
  expect(session.usage.reasoning).toBeGreaterThan(0);
});

test("it answers from its tools' real results", async () => {
  const { reply } = await (await ask("What time is it?")).ended();
  expect(reply).toMatch(/\*\*Asia\/Tokyo\*\*: \w+day,? \d\d:\d\d/);
});

test("it works through a todo list", async () => {
  const { turn } = await (await ask("Plan a release")).ended();
  expect(turn.todos.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
});

test("it writes a note only when that is approved", async () => {
  for (const [choice, said] of [
    ["deny", "not saved"],
    ["once", "Saved to"],
  ]) {
    const { session_id, viewer, ended } = await ask(`Save a note: ${choice}`);
    await viewer.until(({ turn }) => turn.status === "waiting" && !turn.current.held);
    await client.call("approval.respond", { session_id, choice });
    expect((await ended()).reply).toContain(said);
  }
  expect(readFileSync(join(demo.state, "notes/notes.md"), "utf8")).toBe("- once\n");
});

test("its long story can be redirected", async () => {
  const { session_id, viewer, ended } = await ask("Tell me a long story");
  await viewer.until(({ messages }) => spokenText(messages.at(-1)).includes("scripted story"));
  await client.call("session.redirect", { session_id, text: "The time, please" });
  const { reply, outcome } = await ended();
  expect(outcome).toBe("succeeded");
  expect(reply).toMatch(/scripted story.*The time, please.*Asia\/Tokyo/s);
  expect(reply).not.toContain("The end.");
});
