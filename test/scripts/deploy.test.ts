import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { root, run, temporaryFolder } from "./sandbox.ts";

const DATABASE = { name: "turnlog", uuid: "11111111-1111-4111-8111-111111111111" };

/** Answers the real wrangler as an account would, and notes each change that it is asked for. */
async function account() {
  const state = { databases: [], secrets: undefined, outage: false, changes: [] };
  function answer(route, body) {
    if (route === "GET /d1/database") return state.databases;
    if (route === "POST /d1/database") {
      state.changes.push("create database");
      state.databases.push(DATABASE);
    }
    if (route.endsWith("/query")) {
      if (/INSERT INTO \W*d1_migrations/.test(body)) state.changes.push("migrate");
      return [{ results: [], success: true, meta: {} }];
    }
    if (route.includes("/d1/database")) return DATABASE;
    if (route.endsWith("/secrets")) return state.outage ? 10013 : (state.secrets ?? 10007);
    if (route.startsWith("GET /workers/services")) return 10090;
    if (route.endsWith("/deployments")) return { deployments: [] };
    if (route.endsWith("/settings")) return { bindings: [] };
    if (route.endsWith("/assets-upload-session")) return { jwt: "uploaded", buckets: [] };
    if (route === "PUT /workers/scripts/turnlog") {
      const key = body.match(/"name":"TURNLOG_ROOT_KEY","type":"secret_text","text":"(.*?)"/)?.[1];
      state.changes.push(key ? `upload with key ${key}` : "upload");
      state.secrets = [{ name: "TURNLOG_ROOT_KEY" }];
    }
    return { subdomain: "example", enabled: true };
  }
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://api").pathname.replace("/accounts/account", "");
    const result = answer(`${request.method} ${path}`, await text(request));
    const failed = typeof result === "number";
    response.writeHead(failed ? 400 : 200, { "content-type": "application/json" });
    const errors = failed ? [{ code: result, message: "refused" }] : [];
    response.end(JSON.stringify({ success: !failed, errors, messages: [], result }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());

  const env = {
    PATH: process.env.PATH,
    HOME: temporaryFolder(),
    CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${server.address().port}`,
    CLOUDFLARE_API_TOKEN: "token",
    CLOUDFLARE_ACCOUNT_ID: "account",
  };
  const args = ["scripts/launch.js", "node", "scripts/deploy.ts"];
  const deploy = (vars) => run(process.execPath, args, { cwd: root, env: { ...env, ...vars } });
  return { state, deploy };
}

test("only the first deployment makes a database and a root key", {
  timeout: 120_000,
}, async () => {
  const { state, deploy } = await account();
  const [key] = (await deploy()).stdout.match(/\b[0-9a-f]{64}\b/);
  expect([...new Set(state.changes.splice(0))]).toEqual([
    "create database",
    "migrate",
    `upload with key ${key}`,
  ]);

  await deploy({ TURNLOG_ROOT_KEY: "a-key-meant-for-local-use" });
  expect([...new Set(state.changes.splice(0))]).toEqual(["migrate", "upload"]);

  state.outage = true;
  await expect(deploy()).rejects.toThrow("`wrangler secret list --format=json` failed");
  expect([...new Set(state.changes)]).toEqual(["migrate"]);
});
