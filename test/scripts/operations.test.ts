import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";

import { runTurn, Turnlog } from "../../src/client/index.ts";
import { post } from "../proof/setting.ts";
import { startService } from "../service.ts";
import { run } from "./sandbox.ts";

// Follows docs/operations.md.

const manual = readFileSync("docs/operations.md", "utf8");
const folder = mkdtempSync(join(tmpdir(), "turnlog-"));
const state = join(folder, "state");
const session_id = "demo";
let credentials: Record<string, string>;

beforeAll(async () => {
  const service = await startService({ state });
  try {
    const client = new Turnlog(service);
    await client.call("session.create", { session_id });
    await runTurn(client, { session_id, prompt: { text: "Hello" } }, (turn) => turn.text("Hi"));
    await client.call("session.list", {});
    const { key } = await client.call("key.create", { tenant: "default", name: "backend" });
    const { token } = await client.call("token.create", { scope: "read", all_profiles: true });
    credentials = { root: service.key, key, token };
  } finally {
    await service.stop();
  }
});
afterAll(() => rmSync(folder, { recursive: true }));

it("restores a copied state folder, where a new root key ends tokens and keeps API keys", async () => {
  const copy = join(folder, "copy");
  cpSync(state, copy, { recursive: true });
  rmSync(join(copy, "root-key"));
  const { url, stop } = await startService({ state: copy });
  onTestFinished(stop);
  const read = (name: string) => post(url, credentials[name], "message.list", { session_id });
  expect((await read("key")).body.messages[0].text).toBe("Hello");
  expect([(await read("root")).status, (await read("token")).status]).toEqual([401, 401]);
});

it("shows a session, its messages, its events and its usage to the manual's SQL", async () => {
  const [, sql] = /```sql\n(.*?)```/s.exec(manual);
  const [, config] = /echo '(.*)' > d1\.toml/.exec(manual);
  writeFileSync(join(folder, "d1.toml"), config);
  const [, command] = /npx wrangler (.* --persist-to) /.exec(manual);
  const args = [...command.split(" "), state, "--json", "--command", sql];
  const { stdout } = await run("wrangler", args, { cwd: folder });
  expect(JSON.parse(stdout).map(({ results }) => results)).toMatchObject([
    [{ id: session_id, title: "Hello" }],
    [{ text: "Hello" }, { text: "Hi" }, { type: "idle" }],
    expect.arrayContaining([{ type: "turn.completed", events: 1 }]),
    [{ cost: 0 }],
  ]);
});

it("lists every setting", () => {
  const names = readFileSync("src/platform/env.ts", "utf8").match(/TURNLOG_(?!LOCAL)\w+/g);
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
