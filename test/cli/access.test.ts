import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../scripts/sandbox.ts";
import { startService } from "../service.ts";
import { json, seeded, turnlog } from "./command.ts";

/** A server that is not Turnlog. */
async function stranger(status = 502, body = "") {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.headers);
    response.writeHead(status).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { requests, url: `http://127.0.0.1:${server.address().port}` };
}

test("the local root key is found for the local service, and sent to no other address", async () => {
  const cwd = temporaryFolder();
  const local = await startService({ state: join(cwd, ".turnlog") });
  onTestFinished(local.stop);
  const ask = (TURNLOG_URL) =>
    turnlog(["call", "credential.get"], { cwd, env: { TURNLOG_URL, TURNLOG_KEY: "" } });
  for (const url of ["", local.url, local.url.replace("127.0.0.1", "localhost")]) {
    expect(JSON.parse((await ask(url)).stdout)).toMatchObject({ kind: "root" });
  }
  const other = await stranger();
  expect(await ask(other.url)).toMatchObject({
    code: 4,
    stderr: `error: no key for ${other.url}: set TURNLOG_KEY\n`,
  });
  expect(other.requests).toEqual([]);
});

test("keys are created, listed and revoked, and mint tokens", async () => {
  const tenant = crypto.randomUUID();
  const env = { TURNLOG_KEY: (await turnlog(["key", "create", "ci", "--tenant", tenant])).stdout };
  const { stdout: token } = await turnlog(
    ["token", "--scope", "chat", "--profile", "ada", "--ttl", "2h"],
    { env },
  );
  const granted = await json(["call", "credential.get"], { env: { TURNLOG_KEY: token } });
  expect(granted).toMatchObject({ kind: "token", tenant, scope: "chat", profile: "ada" });
  expect(Math.round((granted.expires_at - Date.now()) / 3_600_000)).toBe(2);
  const [id] = /key_\w+/.exec((await turnlog(["key", "list", "--tenant", tenant])).stdout);
  expect(await json(["key", "revoke", id])).toEqual({ revoked: true });
  expect((await turnlog(["list"], { env })).code).toBe(4);
});

test("a token carries its models, name and metadata, and may be for staff", async () => {
  const grants = ["--model", "a", "--model", "b", "--name", "desk", "--metadata", '{"plan":1}'];
  const { token } = await json(["token", "--scope", "staff", "--all-profiles", ...grants]);
  const env = { TURNLOG_KEY: token };
  expect(await json(["call", "credential.get"], { env })).toMatchObject({
    scope: "staff",
    models: ["a", "b"],
    name: "desk",
  });
  expect((await json(["call", "session.create"], { env })).session.metadata).toEqual({ plan: 1 });
});

test("send --create uses a session that someone else made, unless it has another agent", async () => {
  const agent = crypto.randomUUID();
  const id = await seeded([], { agent, profile: agent });
  const { token } = await json(["token", "--scope", "chat", "--profile", agent, "--agent", "*"]);
  const send = (session, ...more) =>
    turnlog(["send", session, "Hi", "--create", ...more], { env: { TURNLOG_KEY: token } });
  expect([(await send(id)).code, (await send(id, "--agent", agent)).code]).toEqual([0, 0]);
  expect(await send(id, "--agent", "other")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`with the agent "${agent}"`),
  });
  expect(await send(await seeded([]))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is taken"),
  });
});

test("a budget that is used up has an exit code of its own", async () => {
  const error = { kind: "overBudget", code: 4402, message: "no room" };
  const { url } = await stranger(402, JSON.stringify({ error }));
  expect(await turnlog(["list", "--url", url])).toMatchObject({
    code: 7,
    stderr: "error: no room\n",
  });
});

test("call takes params inline, from a file or from standard input, and lists the methods", async () => {
  const params = JSON.stringify({ session_id: await seeded(["a"]) });
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "p.json"), `\ufeff${params}\r\n`);
  for (const given of [params, "@p.json", "-"]) {
    expect(await json(["call", "message.list", given], { cwd, input: params })).toMatchObject({
      messages: [{ text: "a" }],
    });
  }
  expect((await turnlog(["call"])).stdout).toMatch(/^session\.create +Create a session/m);
});

test.each([
  [["--help"], 0, ""],
  [["lst"], 2, "Did you mean list?"],
  [["list", "-n", "x"], 2, "whole number"],
  [["list", "-n", "x", "--json"], 2, '{"error":{"kind":"badParams","code":-32602'],
  [["list", "--url", "example"], 2, "--url: expected an http"],
  [["send", "s"], 2, "expected some text"],
  [["call", "session.get", "{"], 2, "expected one JSON value"],
  [["call", "../health"], 3, "unknown method"],
  [["tail", "none", "--json"], 3, '{"error":{"kind":"unknownSession","code":4001'],
  [["token"], 2, "--profile, --session or --all-profiles"],
  [["token", "--all-profiles", "--session", "s"], 2, "--all-profiles takes no"],
  [["token", "--all-profiles", "--metadata", "[]"], 2, "Expected a JSON object"],
  [["key", "revoke", "none"], 3, "no key has this id"],
])("%j exits with %i", async (args, code, stderr) => {
  expect(await turnlog(args)).toMatchObject({ code, stderr: expect.stringContaining(stderr) });
});

test("an outage is reported, not waited out", async () => {
  expect(await turnlog(["list", "--url", (await stranger()).url])).toMatchObject({
    code: 5,
    stderr: expect.stringContaining("HTTP 502"),
  });
});

test("a command that calls the service loads neither the runtime nor the schemas", async () => {
  const { code, stderr } = await turnlog(["list", "-n", "1"], { env: { NODE_DEBUG: "esm" } });
  expect([code, /node_modules\/commander/.test(stderr)]).toEqual([0, true]);
  expect(/node_modules\/(miniflare|zod)/.exec(stderr)?.[0]).toBeUndefined();
});
