import { readFileSync } from "node:fs";
import { join } from "node:path";
import { spokenText, Turnlog } from "turnlog/client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startService } from "../service.ts";
import { ask, node } from "./example.ts";

let demo;
let client;

beforeAll(async () => {
  demo = await startService({
    command: node("scripts/demo.ts"),
    vars: { MODEL_URL: "" },
  });
  client = new Turnlog(demo);
});
afterAll(() => demo?.stop());

test("the demo's model says that it is scripted, and reports its usage", async () => {
  const { reply, session, outcome } = await (await ask(client, "Hello")).ended();
  expect(outcome).toBe("succeeded");
  expect(reply).toContain("**scripted model**");
  expect(reply).toContain("```ts");
  expect(session.usage).toMatchObject({ calls: 1 });
  expect(session.usage.reasoning).toBeGreaterThan(0);
});

test("it answers from its tools' real results", async () => {
  const { reply } = await (await ask(client, "What time is it?")).ended();
  expect(reply).toMatch(/\*\*Asia\/Tokyo\*\*: \w+day,? \d\d:\d\d/);
});

test("it works through a todo list", async () => {
  const { turn } = await (await ask(client, "Plan a release")).ended();
  expect(turn.todos.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
});

test("it writes a note only when that is approved", async () => {
  for (const [choice, said] of [
    ["deny", "not saved"],
    ["once", "Saved to"],
  ]) {
    const { respond, ended } = await ask(client, `Save a note: ${choice}`);
    await respond(choice);
    expect((await ended()).reply).toContain(said);
  }
  expect(readFileSync(join(demo.state, "notes/notes.md"), "utf8")).toBe("- once\n");
});

test("its long story can be redirected", async () => {
  const { session_id, viewer, ended } = await ask(client, "Tell me a long story");
  await viewer.until(({ messages }) => spokenText(messages.at(-1)).includes("scripted story"));
  await client.call("session.redirect", { session_id, text: "The time, please" });
  const { reply, outcome } = await ended();
  expect(outcome).toBe("succeeded");
  expect(reply).toMatch(/scripted story.*The time, please.*Asia\/Tokyo/s);
  expect(reply).not.toContain("The end.");
});
