import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { inject, onTestFinished } from "vitest";
import { startProxy } from "../cli/proxy.ts";
import { temporaryFolder } from "./sandbox.ts";

/**
 * Stands for the deployed Worker: the shared service, under the root key that was uploaded. As a new
 * one does, it takes a moment to answer, and another to know its key.
 */
async function deployedWorker(state) {
  const service = inject("service");
  const delays = { "/health": 404, "/rpc/credential.get": 401 };
  const url = await startProxy(service.url, {
    before({ url, headers }, response) {
      const status = delays[url];
      delete delays[url];
      const error = { kind: "unauthenticated", code: 4401, message: "not yet" };
      if (status) return response.writeHead(status).end(JSON.stringify({ error }));
      if (headers.authorization === `Bearer ${state.rootKey}`)
        headers.authorization = `Bearer ${service.key}`;
      return !response && state.dropsSockets;
    },
  });
  return {
    MOCK_WORKER_HOST: new URL(url).host,
    NODE_OPTIONS: `--import=${new URL("workers-dev.js", import.meta.url)}`,
  };
}

/** Answers the real wrangler as an account would, and notes each change that it is asked for. */
export async function account() {
  const state = { databases: [], buckets: [], workers: {}, assets: [], outage: false, changes: [] };

  function d1(method, [id, action], body) {
    if (!id && method === "GET") return state.databases;
    if (!id) {
      const { name } = JSON.parse(body);
      state.changes.push(`create database ${name}`);
      state.databases.push({ name, uuid: randomUUID(), applied: [] });
      return state.databases.at(-1);
    }
    const database = state.databases.find(({ name, uuid }) => id === name || id === uuid);
    if (!database || action !== "query") return database ?? 7404;
    const migration = body.match(/INSERT INTO \W*d1_migrations.*?'(.*?)'/)?.[1];
    if (migration) {
      state.changes.push(`migrate ${database.name}`);
      database.applied.push({ name: migration });
    }
    return [{ results: /SELECT \*/.test(body) ? database.applied : [], success: true, meta: {} }];
  }

  function r2(method, [name], body) {
    if (state.lacksR2) return 10042;
    if (method === "GET" && !name) return { buckets: state.buckets };
    if (method === "GET") return state.buckets.find((bucket) => bucket.name === name) ?? 10006;
    state.buckets.push(JSON.parse(body));
    state.changes.push(`create bucket ${state.buckets.at(-1).name}`);
    return {};
  }

  async function upload(name, body, headers) {
    const { metadata, ...modules } = Object.fromEntries(
      await new Response(body, { headers }).formData(),
    );
    const worker = { ...JSON.parse(metadata), modules };
    const key = worker.bindings.find(({ name }) => name === "TURNLOG_ROOT_KEY")?.text;
    state.changes.push(key ? `upload ${name} with key ${key}` : `upload ${name}`);
    state.workers[name] = worker;
    state.rootKey = key ?? state.rootKey;
  }

  async function answer({ method, url, headers }, body) {
    const path = new URL(url, "http://api").pathname.replace("/accounts/account/", "");
    const [product, kind, ...rest] = path.split("/");
    if (product === "d1") return d1(method, rest, body);
    if (product === "r2") return r2(method, rest, body);
    if (kind === "services") return 10090;
    const [name, action] = rest;
    if (action === "secrets") {
      if (state.outage) return 10013;
      return state.workers[name] ? [{ name: "TURNLOG_ROOT_KEY" }] : 10007;
    }
    if (action === "deployments") return { deployments: [] };
    if (action === "settings") return { bindings: [] };
    if (action === "assets-upload-session") {
      state.assets = Object.keys(JSON.parse(body).manifest);
      return { jwt: "uploaded", buckets: [] };
    }
    if (method === "PUT" && !action) await upload(name, body, headers);
    return { subdomain: "example", enabled: true };
  }

  const server = createServer(async (request, response) => {
    const result = await answer(request, await text(request));
    const failed = typeof result === "number";
    response.writeHead(failed ? 400 : 200, { "content-type": "application/json" });
    const errors = failed ? [{ code: result, message: "refused" }] : [];
    response.end(JSON.stringify({ success: !failed, errors, messages: [], result }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());

  const env = {
    ...(await deployedWorker(state)),
    PATH: process.env.PATH,
    NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
    HOME: temporaryFolder(),
    // These would go to Cloudflare itself.
    WRANGLER_SEND_METRICS: "false",
    CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${server.address().port}`,
    CLOUDFLARE_API_TOKEN: "token",
    CLOUDFLARE_ACCOUNT_ID: "account",
  };
  /** The changes since the last call; several migrations of one database count as one. */
  const changes = () => [...new Set(state.changes.splice(0))];
  return { state, env, changes };
}
