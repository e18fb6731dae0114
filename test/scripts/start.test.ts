import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { IS_LONG } from "../proof/setting.ts";
import { isListening } from "../service.ts";
import { root, run, temporaryFolder } from "./sandbox.ts";

const patience = { timeout: 60_000 };

/** Runs an npm script as a person would, and reads what it prints. */
async function npmRun(script, state, vars = {}) {
  const env = { ...process.env, TURNLOG_ROOT_KEY: "", ...vars };
  const args = ["run", script, "--", "--port", "0", "--state", state];
  const npm = spawn("npm", args, { cwd: root, env, detached: true });
  let output = "";
  let closed = false;
  for (const stream of [npm.stdout, npm.stderr]) stream.on("data", (text) => (output += text));
  // Only once every process that shares its output has ended.
  npm.on("close", () => (closed = true));
  onTestFinished(() => void (closed || process.kill(-npm.pid, "SIGKILL")));

  await vi.waitFor(() => expect(output).toMatch(/\/console.*\n/), patience);
  const link = new URL(output.match(/http\S+\/console\S*/)[0]);
  return {
    output,
    link,
    curl: async () =>
      JSON.parse((await run("sh", ["-c", output.match(/curl .*/)[0]], { env })).stdout),
    /** A terminal signals the whole group; a process manager signals npm alone. */
    async end(signal) {
      process.kill(signal === "SIGINT" ? -npm.pid : npm.pid, signal);
      await vi.waitFor(async () => {
        expect([closed, await isListening(Number(link.port))]).toEqual([true, false]);
      }, patience);
    },
  };
}

async function checkConsole(link) {
  const page = await (await fetch(link)).text();
  const script = await fetch(new URL(page.match(/src="(.*?)"/)[1], link));
  expect(script.headers.get("content-type")).toContain("javascript");
}

async function readStatus(link, key, session_id) {
  const response = await fetch(new URL("/rpc/message.list", link), {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify({ session_id }),
  });
  return response.status;
}

test("start, serve and wrangler share a state folder", { timeout: 120_000 }, async () => {
  const state = temporaryFolder();
  const start = await npmRun("start", state);
  const { session_id } = await start.curl();
  const key = readFileSync(join(state, "root-key"), "utf8").trim();
  expect(await readStatus(start.link, key, session_id)).toBe(200);
  await checkConsole(start.link);
  await start.end("SIGTERM");

  const serve = await npmRun("serve", state);
  expect(await readStatus(serve.link, key, session_id)).toBe(200);
  await checkConsole(serve.link);
  const local = ["turnlog", "--local", "--persist-to", state];
  const wrangler = async (...args) => (await run("wrangler", args, { cwd: root })).stdout;
  await vi.waitFor(async () => {
    const rows = await wrangler("d1", "execute", ...local, "--command", "SELECT * FROM sessions");
    expect(rows).toContain(session_id);
  }, patience);
  await serve.end("SIGTERM");
  expect(await wrangler("d1", "migrations", "list", ...local)).toContain("No migrations to apply");
});

// The two scripts share the code that takes a key and a signal. `start` has wrangler between, too.
test.for(IS_LONG ? ["start", "serve"] : ["start"])(
  "%s takes a root key from the environment, never prints it, and ends on Ctrl-C",
  { timeout: 120_000 },
  async (script) => {
    const TURNLOG_ROOT_KEY = "k$HOME#'\\n-0123456789abcdef0123456789";
    const service = await npmRun(script, temporaryFolder(), { TURNLOG_ROOT_KEY });
    expect(await service.curl()).toHaveProperty("session_id");
    expect(service.output).not.toContain(TURNLOG_ROOT_KEY);
    expect(service.output).toContain("root key is in the variable TURNLOG_ROOT_KEY");
    await service.end("SIGINT");
  },
);
