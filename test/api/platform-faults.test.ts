import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Turnlog } from "../../src/client/turnlog.ts";
import { toTurnlogError } from "../../src/protocol/failure.ts";
import { moverStub } from "../../src/record/placement/mover-stub.ts";
import { tenantStub } from "../../src/tenant/stub.ts";
import { gist, newTenant, recordRows, request, until } from "../worker.ts";

const NO_WRITES = "Exceeded allowed rows written in Durable Objects free tier.";

beforeEach(() => {
  vi.spyOn(console, "error").mockImplementation(() => undefined);
});
afterEach(() => {
  vi.restoreAllMocks();
});

const refuse = (target, method: string, message: string) =>
  vi.spyOn(target, method).mockImplementation(() => {
    throw new Error(message);
  });

it.for([
  [NO_WRITES, "quota"],
  ["Exceeded allowed volume of requests in Durable Objects free tier.", "quota"],
  ["Exceeded allowed duration in Durable Objects free tier.", "quota"],
  ["D1_ERROR: Your account has exceeded D1's free tier daily row read limit.", "quota"],
  ["D1_ERROR: Exceeded maximum DB size", "full"],
  ["database or disk is full: SQLITE_FULL", "full"],
  ["D1_ERROR: D1 DB is overloaded. Too many requests queued.", "overloaded"],
  ["Durable Object is overloaded. Requests queued for too long.", "overloaded"],
  ["Durable Object's isolate exceeded its memory limit and was reset.", "overloaded"],
  [
    "Your account is doing too many concurrent storage operations. Please back off and try again later.",
    "overloaded",
  ],
  ["Too many subrequests by single Worker invocation.", "invocation_limit"],
  [
    "Subrequest depth limit exceeded. This request recursed through Workers too many times.",
    "invocation_limit",
  ],
  ["delete: Reduce your concurrent request rate for the same object. (10058)", "files"],
  ["get: We encountered an internal error. Please try again. (10001)", "files"],
])("has a caller repeat after `%s`, for the reason %s", ([message, reason]) => {
  const error = new Error("Failed query", { cause: new Error(message) });
  expect(toTurnlogError(error, {})).toMatchObject({ kind: "unavailable", data: { reason } });
});

it("names a used-up quota over HTTP and on a socket, and the library's call goes through once it lifts", async () => {
  const api = await newTenant();
  const session_id = await api.session();
  const watcher = await api.watch(session_id);
  const writes = await runInDurableObject(api.stub(session_id), (_, { storage }) =>
    refuse(storage, "transactionSync", NO_WRITES),
  );
  const named = {
    kind: "unavailable",
    message: expect.stringContaining("quota for Durable Objects"),
    data: { reason: "quota" },
  };
  const response = await api.post("prompt.submit", { session_id, text: "lost" });
  expect([response.status, response.headers.get("retry-after")]).toEqual([503, "5"]);
  expect(await response.json()).toMatchObject({ error: named });
  expect(await watcher.call("prompt.submit", { text: "lost" })).toMatchObject({ error: named });

  const client = new Turnlog({
    url: "https://turnlog.test",
    key: api.credential,
    retryMs: 50,
    fetch: (url, init) => request(new URL(url).pathname, init).finally(() => writes.mockRestore()),
  });
  await client.call("prompt.submit", { session_id, text: "kept" });
  expect(gist(await api.messages(session_id))).toEqual(["kept"]);
});

it("takes a write whose alarm cannot be set, and does its background work once one can", async () => {
  const api = await newTenant();
  const session_id = await api.session();
  await api.call("session.list");
  const stub = api.stub(session_id);
  await evictDurableObject(stub);
  const alarms = await runInDurableObject(stub, async (_, { storage }) => {
    await storage.deleteAlarm();
    return refuse(storage, "setAlarm", NO_WRITES);
  });
  await api.call("prompt.submit", { session_id, text: "one" });
  expect(alarms).toHaveBeenCalled();
  alarms.mockRestore();
  await api.call("prompt.submit", { session_id, text: "two" });
  await until(async () =>
    expect(await recordRows("select text from messages where session_id = ?", session_id)).toEqual([
      { text: "one" },
    ]),
  );
});

it("sets an alarm that the platform gave up on when its object next wakes", async () => {
  const api = await newTenant();
  await api.call("retention.set", { days: 30 });
  const stub = tenantStub(env, api.tenant);
  const alarm = () => runInDurableObject(stub, (_, { storage }) => storage.getAlarm());
  await until(async () => expect(await alarm()).toBeGreaterThan(Date.now() + 60_000));
  await runInDurableObject(stub, (_, { storage }) => storage.deleteAlarm());
  await evictDurableObject(stub);
  await api.call("retention.get");
  await until(async () => expect(await alarm()).not.toBeNull());
});

it("fires a schedule whose alarm the platform gave up on, after midnight and with no call", async () => {
  const api = await newTenant();
  const session_id = await api.session();
  const at = Date.now() + 700;
  await api.call("schedule.create", { session_id, text: "late", at });
  await api.call("session.list");
  await runInDurableObject(api.stub(session_id), (_, { storage }) => storage.deleteAlarm());
  await evictDurableObject(api.stub(session_id));
  await until(async () => expect(Date.now()).toBeGreaterThan(at));

  const mover = moverStub(env);
  const alarm = () => runInDurableObject(mover, (_, { storage }) => storage.getAlarm());
  const isSetForTheNight = async () =>
    expect(new Date(await alarm()).toISOString()).toContain("T00:05:00");
  await until(isSetForTheNight);
  await runInDurableObject(mover, (_, { storage }) => storage.kv.put("sweep", { at: 0 }));
  await runDurableObjectAlarm(mover);
  await until(async () =>
    expect(await recordRows("select text from messages where session_id = ?", session_id)).toEqual([
      { text: "late" },
    ]),
  );
  await until(isSetForTheNight);
});
