import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import { localObjectIds } from "../../src/cli/rebuild/object-ids.ts";
import { Turnlog } from "../../src/client/index.ts";
import { queryRecord, startEndpoint } from "../proof/setting.ts";
import { startService } from "../service.ts";
import { cli, run } from "./sandbox.ts";

const SESSIONS = 22;
let service;
let client: Turnlog;
let listed;

beforeAll(async () => {
  service = await startService();
  client = new Turnlog(service);
  for (let n = 0; n < SESSIONS; n++)
    await client.call("session.create", {
      title: "Plan",
      messages: [{ role: "user", text: `needle ${n}` }],
    });
  listed = await client.call("session.list", {});
});
afterAll(() => service.stop());

beforeEach(async () => {
  for (const table of ["sessions", "event_rows", "message_rows", "passages"])
    queryRecord(service.state, `delete from ${table}`);
  expect((await client.call("session.list", {})).sessions).toEqual([]);
});

async function rebuild(args: string[], more = {}) {
  const env = {
    PATH: process.env.PATH,
    NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
    TURNLOG_URL: service.url,
    TURNLOG_KEY: service.key,
    ...more,
  };
  return (await run(process.execPath, [cli, "rebuild", ...args], { env })).stdout;
}

it("fills an empty record from a state folder's objects", async () => {
  expect(await rebuild(["--state", service.state])).toContain(`Rebuilt ${SESSIONS} sessions`);
  expect(await client.call("session.list", {})).toEqual(listed);
  expect((await client.call("session.search", { query: "needle", limit: 100 })).hits).toHaveLength(
    SESSIONS,
  );
});

it("needs no options in the folder of a local service", async () => {
  const cwd = mkdtempSync(join(tmpdir(), "turnlog-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  symlinkSync(service.state, join(cwd, ".turnlog"));
  const { stdout } = await run(process.execPath, [cli, "rebuild", "--json"], { cwd, env: {} });
  expect(JSON.parse(stdout)).toEqual({ rebuilt: SESSIONS, pending: 0 });
});

it("resumes through the objects that a mock of Cloudflare's API lists in pages", async () => {
  const ids = localObjectIds(service.state).sort();
  const api = await startEndpoint(({ url }, response) => {
    const { pathname, searchParams } = new URL(url, "http://mock");
    const from = Number(searchParams.get("cursor"));
    const result = pathname.endsWith("/sessions/objects")
      ? ids.slice(from, from + 10).map((id) => ({ id, hasStoredData: true }))
      : [{ id: "sessions", script: "chats", class: "Session" }];
    response.end(JSON.stringify({ result, result_info: { cursors: { after: `${from + 10}` } } }));
  });
  const account = {
    CLOUDFLARE_API_BASE_URL: api.url,
    CLOUDFLARE_ACCOUNT_ID: "a",
    CLOUDFLARE_API_TOKEN: "t",
  };
  await rebuild(["--name", "chats", "--after", ids[1]], account).finally(api.stop);
  expect((await client.call("session.list", {})).sessions).toHaveLength(SESSIONS - 2);
});
