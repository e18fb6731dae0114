import { env } from "cloudflare:workers";
import QuickLRU from "quick-lru";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { CLOSE } from "../../src/protocol/subscription.ts";
import { recordOf } from "../../src/record/index.ts";
import { Keys } from "../../src/record/keys.ts";
import { SessionWriter } from "../../src/record/session-writer.ts";
import { SessionObject } from "../../src/session/session-object.ts";
import {
  delta,
  gist,
  newTenant,
  recordRows,
  request,
  root,
  toolCall,
  toolResult,
  until,
  userMessage,
} from "../worker.ts";

let api;
let id: string;
beforeEach(async () => {
  api = await newTenant();
  id = await api.session();
});
afterEach(() => {
  vi.restoreAllMocks();
});

const TABLES = ["sessions", "event_rows", "message_rows", "passages", "usage", "requests"];
const listed = async () => (await api.call("session.list")).sessions.map((row) => row.id);
const texts = async () =>
  (await recordRows("select text from messages where session_id = ? order by seq", id))
    .map(({ text }) => text)
    .filter(Boolean);

/** Makes D1 refuse the inserts into `events` that match a condition, until the test lifts it. */
async function refuseInserts(message: string, condition = "true") {
  await recordRows(
    `create trigger refuse before insert on event_rows when ${condition} begin select raise(abort, '${message}'); end`,
  );
  return () => recordRows("drop trigger refuse");
}

/** Holds every query of the service until the test lets go. */
function stallRecord() {
  let isStalled = true;
  const statement = Object.getPrototypeOf(env.DB.prepare("select 1"));
  const database = Object.getPrototypeOf(env.DB);
  const spies = [
    [database, "batch"],
    ...["run", "all", "raw"].map((name) => [statement, name]),
  ].map(([target, name]) => {
    const original = target[name];
    return vi.spyOn(target, name).mockImplementation(async function (...args) {
      while (isStalled) await scheduler.wait(10);
      return original.apply(this, args);
    });
  });
  return () => {
    isStalled = false;
    return spies.some((spy) => spy.mock.calls.length > 0);
  };
}

it("answers writes while D1 hangs, and catches up afterwards", async () => {
  await listed();
  const release = stallRecord();
  await api.exchange(id, "during", "the stall");
  expect(gist(await api.messages(id))).toEqual(["during", "the stall", "idle"]);
  expect(release()).toBe(true);
  await until(async () => expect(await texts()).toEqual(["during", "the stall"]));
});

it("answers a claim, tokens and tools without D1, and a list calls no session that is at work", async () => {
  await api.call("prompt.submit", { session_id: id, text: "go" });
  await listed();
  const marks = vi.spyOn(SessionWriter.prototype, "mark");
  const release = stallRecord();
  const { lease } = await api.call("turn.claim");
  for (const event of [delta("a"), toolCall("1"), toolResult("1", "done")])
    await api.call("turn.append", { session_id: id, lease, events: [event] });
  release();
  const calls = vi.spyOn(SessionObject.prototype, "perform");
  await listed();
  expect(calls).not.toHaveBeenCalled();
  expect(marks).not.toHaveBeenCalled();
  await until(async () =>
    expect((await api.call("session.list")).sessions).toMatchObject([{ status: "working" }]),
  );
  await api.call("turn.complete", { session_id: id, lease, outcome: "succeeded" });
  expect((await api.call("session.list")).sessions).toMatchObject([{ status: "idle" }]);
});

/** Gives the function that puts the clock so far ahead. */
function movableClock() {
  const now = Date.now;
  const clock = vi.spyOn(Date, "now");
  return (ms: number) => clock.mockImplementation(() => now() + ms);
}

const down = () => Promise.reject(new Error("Network connection lost"));
const appendAsRoot = (held) =>
  root.post("turn.append", { ...held, events: [delta("b")] }, { "turnlog-tenant": api.tenant });

it("checks the key of sockets in use once for all, and holds up no frame for it", async () => {
  const watchers = [await api.watch(id), await api.watch(id), await api.watch(id)];
  const { held } = await api.turn(id, "go", { lease_ms: 900_000 });
  await listed();
  const [key] = (await root.call("key.list", { tenant: api.tenant })).keys;
  movableClock()(16_000);
  const stalled = Promise.withResolvers();
  const checks = vi.spyOn(Keys.prototype, "read").mockImplementation(() => stalled.promise);
  const { result } = await watchers[0].call("turn.append", { ...held, events: [delta("a")] });
  await Promise.all(watchers.map((watcher) => watcher.reach(result.seq)));
  expect(checks).toHaveBeenCalledOnce();
  stalled.resolve({ id: key.id, revokedAt: 1 });
  await until(async () => {
    await appendAsRoot(held);
    expect(watchers.map(({ closed }) => closed?.code)).toEqual([4401, 4401, 4401]);
  });
});

it("lets R2 vouch for a key while D1 is down, and trusts it for under a minute without either", async () => {
  const customer = await api.token({ scope: "chat", session_id: id });
  const watcher = await customer.watch(id);
  const headers = { authorization: `Bearer ${api.credential}` };
  const stream = (await request(`/sessions/${id}/events`, { headers })).text().catch(() => "");
  const { held } = await api.turn(id, "go", { lease_ms: 900_000 });
  const moveClock = movableClock();
  const record = vi.spyOn(Keys.prototype, "read").mockImplementation(down);

  moveClock(60_000);
  await watcher.reach((await api.call("turn.append", { ...held, events: [delta("a")] })).seq);
  const { cursor } = watcher;

  vi.spyOn(Object.getPrototypeOf(env.FILES), "head").mockImplementation(down);
  moveClock(120_000);
  for (const caller of [api, customer])
    expect(await caller.refusal("session.get", { session_id: id })).toMatchObject({ status: 503 });
  expect((await appendAsRoot(held)).status).toBe(200);
  await until(() => expect(watcher.closed).toEqual({ code: CLOSE.resume }));
  expect(watcher.cursor).toBe(cursor);
  expect(await stream).not.toContain('"delta":"b"');

  record.mockRestore();
  await customer.call("session.get", { session_id: id });
});

it("gives no turn to a claim whose key was revoked while it waited", async () => {
  const claim = await api.post("turn.claim", { wait_ms: 30_000 });
  const [key] = (await root.call("key.list", { tenant: api.tenant })).keys;
  await root.call("key.revoke", { id: key.id });
  await root.post(
    "prompt.submit",
    { session_id: id, text: "go" },
    { "turnlog-tenant": api.tenant },
  );
  expect(await claim.json()).toEqual({ turn_id: null });
});

it("learns of a revocation from a D1 that is slower than a request waits", async () => {
  const [key] = (await root.call("key.list", { tenant: api.tenant })).keys;
  await recordRows("update api_keys set revoked_at = 1 where id = ?", key.id);
  const now = Date.now;
  vi.spyOn(Date, "now").mockImplementation(() => now() + 26_000);
  const release = stallRecord();
  await api.call("credential.get");
  expect(release()).toBe(true);
  await until(async () => expect(await recordOf(env).keys.active(key.id)).toBeUndefined());
  expect((await api.refusal("credential.get")).status).toBe(401);
});

it("refuses a key that another isolate revoked, though D1 hangs", async () => {
  const [key] = (await root.call("key.list", { tenant: api.tenant })).keys;
  const elsewhere = vi.spyOn(QuickLRU.prototype, "set").mockReturnThis();
  await recordOf(env).keys.revoke(key.id);
  elsewhere.mockRestore();
  await api.call("credential.get");
  const now = Date.now;
  vi.spyOn(Date, "now").mockImplementation(() => now() + 26_000);
  const release = stallRecord();
  const refusal = await api.refusal("credential.get").finally(release);
  expect(refusal.status).toBe(401);
});

it("revokes again, in a rebuild, the keys that a restored D1 has brought back", async () => {
  const { tenant } = api;
  const leaked = await root.call("key.create", { tenant, name: "leaked" });
  await root.call("key.revoke", { id: leaked.id });
  await recordRows("update api_keys set revoked_at = null where id = ?", leaked.id);
  await root.call("record.rebuild", { tenant });
  const { keys } = await root.call("key.list", { tenant });
  expect(keys.filter((key) => key.revoked_at !== null).map((key) => key.id)).toEqual([leaked.id]);
});

it("takes writes, lists and deletes while D1 is full, and catches up once there is room", async () => {
  const old = await api.session();
  await listed();
  const lift = await refuseInserts("Exceeded maximum DB size");
  try {
    await api.exchange(id, "no", "room");
    expect(await listed()).toHaveLength(2);
    await api.call("session.delete", { session_id: old });
    expect(await listed()).toEqual([id]);
    expect(await texts()).toEqual([]);
  } finally {
    await lift();
  }
  await until(async () => expect(await texts()).toEqual(["no", "room"]));
});

it("lists a tenant's sessions though one of them cannot be recorded", async () => {
  const stuck = await api.session();
  const lift = await refuseInserts("never", `new.session_id = '${stuck}'`);
  try {
    await api.exchange(stuck, "poison", "pill");
    await api.exchange(id, "needle", "found");
    expect((await api.call("session.search", { query: "needle" })).hits).toHaveLength(1);
  } finally {
    await lift();
  }
});

it("records an unknown message whatever it holds, and refuses a figure that no sum could hold", async () => {
  const odd = { id: "odd", type: "x-odd", time: { created: { toString: 1, valueOf: 1 } } };
  await api.call("message.append", { session_id: id, message: odd });
  await api.call("message.append", { session_id: id, message: userMessage("after") });
  const tokens = { input: 1e308, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };
  const spent = { type: "session.usage.recorded", payload: { cost: 1e308, tokens } };
  const { held } = await api.turn(id, "go");
  expect((await api.refusal("turn.append", { ...held, events: [spent] })).status).toBe(400);
  await listed();
  expect(await texts()).toEqual(["after", "go"]);
});

describe("record.rebuild", () => {
  async function record() {
    await listed();
    const rows = (table) => recordRows(`select * from ${table} where tenant = ?`, api.tenant);
    const tables = await Promise.all(TABLES.map((table) => rows(table.replace("_rows", "s"))));
    // A passage's id is its place in the index.
    return tables.map((table) =>
      table.map((row) => JSON.stringify(row.message_id ? { ...row, id: 0 } : row)).sort(),
    );
  }
  const lose = (tables) =>
    Promise.all(
      tables.map((table) => recordRows(`delete from ${table} where tenant = ?`, api.tenant)),
    );

  it("restores a session that D1 has lost, and one whose row says too much", async () => {
    await api.exchange(id, "one", "1");
    await api.exchange(id, "two", "2");
    await api.call("session.undo", { session_id: id });
    const before = await record();
    const rebuild = () => root.call("record.rebuild", { tenant: api.tenant, session_id: id });
    await lose(TABLES);
    expect(await rebuild()).toMatchObject({ rebuilt: 1 });
    expect(await record()).toEqual(before);
    await recordRows("update sessions set announced = 999, profile = 'other' where id = ?", id);
    await rebuild();
    expect(await record()).toEqual(before);
    expect((await api.call("session.search", { query: "one" })).hits).toHaveLength(1);
  });

  it("pages through every row, and removes those of sessions that are gone", async () => {
    for (let n = 0; n < 24; n++) await api.session({ messages: [{ role: "user", text: `${n}` }] });
    const before = await record();
    await lose(TABLES.slice(1));
    await recordRows(
      "insert into sessions (tenant, id, profile, announced, created_at) values (?, 'gone', 'default', 0, 1)",
      api.tenant,
    );
    const first = await root.call("record.rebuild", { tenant: api.tenant });
    const last = await root.call("record.rebuild", {
      tenant: api.tenant,
      cursor: first.next_cursor,
    });
    expect([first, last]).toMatchObject([
      { rebuilt: 19, absent: 1 },
      { rebuilt: 6, next_cursor: null },
    ]);
    expect(await record()).toEqual(before);
  });

  it("keeps an unfinished import where a purge finds it", async () => {
    await api.call("session.import", {
      info: {},
      messages: [userMessage("a")],
      more: true,
      profile: "leaving",
    });
    await root.call("record.rebuild", { tenant: api.tenant });
    expect(await api.call("session.purge", { profile: "leaving" })).toMatchObject({ deleted: 1 });
  });

  it("finishes by itself what D1 refused at first", async () => {
    await api.exchange(id, "one", "1");
    const lift = await refuseInserts("never");
    const outcome = await root.call("record.rebuild", { tenant: api.tenant }).finally(lift);
    expect(outcome).toMatchObject({ pending: 1 });
    await until(async () => expect(await texts()).toEqual(["one", "1"]));
  });
});

it("reads many sessions and many large events with a few queries and subrequests", async () => {
  const payload = { text: "x".repeat(100_000) };
  const events = Array.from({ length: 60 }, (_, n) => ({
    sessionId: id,
    eventId: `${n}`,
    timestamp: 1,
    type: "note",
    payload: n % 5 ? payload : {},
  }));
  await api.call("storage:sessionEvent.appendMany", { events });
  await listed();
  const queries = vi.spyOn(Object.getPrototypeOf(env.DB), "prepare");
  const subrequests = vi.spyOn(SessionObject.prototype, "perform");
  const sessionIds = [...Array.from({ length: 999 }, (_, n) => `${n}`), id];
  const { eventsBySession } = await api.call("storage:sessionEvent.getEventsBySessions", {
    sessionIds,
    types: ["note"],
    limitPerSession: 5000,
  });
  expect(eventsBySession[id]).toMatchObject(events.toReversed());
  expect(queries.mock.calls.length).toBeLessThan(10);
  expect(subrequests).toHaveBeenCalledTimes(2);
});
