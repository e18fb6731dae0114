import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { Turnlog } from "../../src/client/index.ts";
import { startService } from "../service.ts";
import { cli, inTerminal, run, temporaryFolder } from "./sandbox.ts";

async function started(options) {
  const service = await startService(options);
  onTestFinished(service.stop);
  return service;
}

/** What `turnlog serve` greets with, when `launch` gives the command line that runs it. */
async function greeting(launch) {
  const state = join(temporaryFolder(), "it's here");
  const [program, args] = launch(process.execPath, [cli, "serve", "--port", "0", "--state", state]);
  const child = spawn(program, args, { env: { ...process.env, TURNLOG_ROOT_KEY: "" } });
  onTestFinished(async () => {
    child.kill();
    await once(child, "close");
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  await vi.waitFor(() => expect(output).toMatch(/\/console.*\r?\n/), { timeout: 25_000 });
  const file = join(state, "root-key");
  return { output, file, key: readFileSync(file, "utf8").trim() };
}

test("a log gets no credential, but the key's file and a command that reads it", async () => {
  const { output, file, key } = await greeting((program, args) => [program, args]);
  expect(output).not.toContain(key);
  expect(output).not.toContain("token=");
  expect(output).toContain(`root key is in ${file}`);
  const { stdout } = await run("sh", ["-c", output.match(/curl .*/)[0]]);
  expect(JSON.parse(stdout)).toHaveProperty("session_id");
});

test("a terminal gets the root key, and a console link whose token works", async () => {
  const { output, key } = await greeting(inTerminal);
  expect(output).toContain(`Bearer ${key}`);
  const [, url, token] = output.match(/(http\S+)\/console#token=(\S+)/);
  expect(await new Turnlog({ url, token }).call("session.list", {})).toMatchObject({
    sessions: [],
  });
});

test("a killed service comes back on its port with its root key", async () => {
  const service = await started();
  await service.kill();
  await expect(fetch(`${service.url}/health`)).rejects.toThrow();
  await service.restart();
  expect((await fetch(`${service.url}/health`)).status).toBe(200);
  expect(service.logs().split(service.key)).toHaveLength(3);
  expect(statSync(join(service.state, "root-key")).mode & 0o777).toBe(0o600);
});

test("a taken port is refused by number", async () => {
  const { port } = new URL(inject("service").url);
  await expect(startService({ port })).rejects.toThrow(`port ${port} is in use`);
});

test("a state folder in use is refused, and its service carries on", async () => {
  const { state, url } = await started();
  await expect(startService({ state })).rejects.toThrow(`${state} is in use by another Turnlog`);
  expect((await fetch(`${url}/health`)).status).toBe(200);
});

test("a file is refused as a state folder", async () => {
  const state = import.meta.filename;
  await expect(startService({ state })).rejects.toThrow(`cannot use ${state} as the state folder`);
});

test.each(["http", "-1", "65536", "80.5", ""])("--port %j is refused", async (port) => {
  await expect(startService({ port })).rejects.toThrow("Expected a number from 0 to 65535");
});

test("on every address it has a deployment's rules, and on another loopback address a local one's", async () => {
  const on = (host) => started({ command: [process.execPath, cli, "serve", "--host", host] });
  const [open, local] = await Promise.all([on("0.0.0.0"), on("127.0.0.2")]);
  const health = ({ url }, host) => fetch(`http://${host}:${new URL(url).port}/health`);
  expect((await health(open, "127.0.0.2")).status).toBe(200);
  expect(local.url).toMatch(/^http:\/\/127.0.0.2:/);
  await expect(health(local, "127.0.0.3")).rejects.toThrow();

  const params = { url: `${local.url}/never-called` };
  for (const method of ["feed.subscribe", "webhook.set"]) {
    await expect(new Turnlog(open).call(method, params)).rejects.toThrow("expected an https URL");
  }
  expect(await new Turnlog(local).call("webhook.set", params)).toHaveProperty("secret");
});

test("behind a proxy, a link has the scheme and the host that the proxy was called at", async () => {
  const service = inject("service");
  const { session_id } = await new Turnlog(service).call("session.create", {});
  async function originWith(headers) {
    const response = await fetch(`${service.url}/rpc/session.save`, {
      method: "POST",
      headers: { ...headers, authorization: `Bearer ${service.key}` },
      body: JSON.stringify({ session_id }),
    });
    return new URL((await response.json()).file).origin;
  }
  const secure = service.url.replace("http:", "https:");
  for (const [headers, origin] of [
    [{}, service.url],
    [{ "x-forwarded-proto": "https" }, secure],
    [
      { "x-forwarded-proto": "HTTPS, http", "x-forwarded-host": "a.test, b.test" },
      "https://a.test",
    ],
    [{ forwarded: 'for=x;proto=https;host="a.test:8443", proto=http' }, "https://a.test:8443"],
    [{ "x-forwarded-proto": "javascript", "x-forwarded-host": "[" }, service.url],
  ]) {
    expect(await originWith(headers)).toBe(origin);
  }
});
