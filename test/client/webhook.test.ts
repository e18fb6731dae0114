import { join } from "node:path";
import { build } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test, vi } from "vitest";
import { webhookHandler } from "../../src/client/index.ts";
import { client, eventually, newSession, service } from "./fixture.ts";

const secret = `whsec_${btoa("a secret that only this test has")}`;

function signed({ session_id, agent }, key = secret) {
  const data = { session_id, agent, turn_id: "turn_1", profile: "default" };
  const now = new Date();
  const body = JSON.stringify({ type: "turn.waiting", timestamp: now.toISOString(), data });
  const headers = {
    "webhook-id": "msg_1",
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(key).sign("msg_1", now, body),
  };
  return new Request(service.url, { method: "POST", headers, body });
}

test("a webhook that arrives three times runs the turn once", async () => {
  const session = await newSession();
  await session.call("prompt.submit", { text: "Go" });
  const handler = vi.fn((turn) => turn.text("Woken"));
  const serve = webhookHandler(client, handler, { secret });
  const replies = await Promise.all([serve(signed(session)), serve(signed(session))]);
  replies.push(await serve(signed(session)));
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect(handler).toHaveBeenCalledOnce();
  expect(await session.lines()).toEqual(["> Go", "Woken", "succeeded"]);
});

test("a request with a wrong signature, or none, takes no turn", async () => {
  const session = await newSession();
  await session.call("prompt.submit", { text: "Go" });
  const serve = webhookHandler(client, () => {}, { secret });
  expect((await serve(signed(session, `whsec_${btoa("another")}`))).status).toBe(401);
  expect((await serve(new Request(service.url))).status).toBe(401);
  expect((await session.call("session.get")).turn.status).toBe("starting");
});

test("the service wakes an agent in a Worker, which replies under waitUntil", async () => {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, "agent-worker.ts")],
    bundle: true,
    format: "esm",
    write: false,
  });
  const { agent, call, lines } = await newSession();
  const worker = new Miniflare(
    convertV4MiniflareOptions({
      modules: true,
      script: outputFiles[0].text,
      compatibilityDate: "2026-12-01",
      cf: false,
      host: "127.0.0.1",
      telemetry: { enabled: false },
    }),
  );
  onTestFinished(() => worker.dispose());
  const url = (await worker.ready).href;
  const { secret } = await client.call("webhook.set", { agent, url });
  await fetch(url, { method: "PUT", body: JSON.stringify({ ...service, secret }) });
  for (const text of ["One", "Two"]) await call("prompt.submit", { text });
  await eventually(async () =>
    expect(await lines()).toEqual(["> One", "Saw 1", "succeeded", "> Two", "Saw 4", "succeeded"]),
  );
});
