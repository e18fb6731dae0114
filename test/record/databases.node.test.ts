import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { runTurn, Turnlog } from "../../src/client/index.ts";
import { queryDatabases, queryRecord } from "../proof/setting.ts";
import { openState, readAll, STATES } from "../proof/stored-state.ts";
import { cli, run } from "../scripts/sandbox.ts";
import { startService } from "../service.ts";

const patience = { timeout: 50_000, interval: 100 };
const tokens = { input: 10, output: 2, reasoning: 0, cache: { read: 0, write: 0 } };

const converse = (client, session_id, text, reply = `needle ${text} ${"and so on ".repeat(100)}`) =>
  runTurn(client, { session_id, prompt: { text } }, async (turn) => {
    turn.text(reply);
    turn.emit({ type: "session.usage.recorded", payload: { cost: 1, tokens } });
  });

/** Every page of a list, two rows at a time. */
async function paged(client, method, field, params = {}) {
  const rows = [];
  for (let cursor: string | null; cursor !== null; ) {
    const page = await client.call(method, { ...params, limit: 2, cursor });
    rows.push(...page[field]);
    cursor = page.next_cursor;
  }
  return rows;
}

describe.concurrent("a record in three databases", { timeout: 60_000 }, () => {
  let service;
  let root;
  beforeAll(async () => {
    service = await startService({ shards: 3 });
    root = new Turnlog(service);
  });
  afterAll(async () => {
    await service.stop();
    expect(service.logs()).not.toContain('"level":"error"');
  });

  async function tenantOf(tenant) {
    const { key } = await root.call("key.create", { tenant, name: "test" });
    return new Turnlog({ url: service.url, key });
  }
  const move = (tenant, profile, to) => root.call("record.move", { tenant, profile, to });
  const moved = (tenant, profile, to) =>
    vi.waitFor(
      async () => expect(await move(tenant, profile, to)).toEqual({ done: true }),
      patience,
    );
  /** Starts a move to a database that the profile is not in. */
  async function moveAway(tenant, profile) {
    for (const to of ["DB", "DB_1"]) if (!(await move(tenant, profile, to)).done) return to;
  }
  const holders = (table, tenant) =>
    queryDatabases(service.state, `select 1 from ${table} where tenant = ?`, tenant).filter(
      (rows) => rows.length > 0,
    ).length;

  it("answers across a tenant as one database does, page by page, also while profiles move", async () => {
    const client = await tenantOf("wide");
    // The last two are in one order by code point, and in the other by UTF-16 unit.
    const profiles = ["ann", "bob", "cy", "dee", "\uff21", "😀"];
    for (const profile of profiles) {
      await client.call("session.create", { session_id: profile, profile, title: "Same" });
      await converse(client, profile, `from ${profile}`);
      await client.call("schedule.create", { session_id: profile, text: "later", at: 4e12 });
      await client.call("spawn_tree.save", { session_id: profile, subagents: [{ profile }] });
    }
    await Promise.all(
      profiles.map((profile, n) => moved("wide", profile, ["DB", "DB_1", "DB_2"][n % 3])),
    );
    expect(holders("sessions", "wide")).toBe(3);

    const read = async () => {
      const events = (limitPerSession) =>
        client.call("storage:sessionEvent.getEventsBySessions", {
          sessionIds: profiles,
          types: ["turn.completed"],
          limitPerSession,
        });
      const { eventsBySession } = await events(50);
      // With a high limit, it first finds where each session is.
      expect(await events(100_000)).toEqual({ eventsBySession });
      const ids = (rows) => rows.map(({ session_id }) => session_id);
      const everyone = await root.call("usage.report", { group_by: "tenant", all_tenants: true });
      return {
        sessions: ids(await paged(client, "session.list", "sessions")),
        turns: ids(await paged(client, "turn.list", "turns")),
        schedules: ids(await paged(client, "schedule.list", "schedules")),
        backup: ids(await paged(client, "backup.list", "sessions")),
        trees: ids((await client.call("spawn_tree.list", { cross_session: true })).entries),
        events: Object.entries(eventsBySession).map(([id, events]) => [id, events.length]),
        hits: ids((await client.call("session.search", { query: "needle" })).hits).sort(),
        own: ids((await client.call("session.list", { profile: "bob" })).sessions),
        spend: (await client.call("usage.report", { group_by: "profile" })).rows.map(
          ({ key, cost }) => [key, cost],
        ),
        all: everyone.rows.find(({ key }) => key === "wide").cost,
        counted: (await client.call("turn.report", { group_by: "day" })).rows.reduce(
          (sum, { turns }) => sum + turns,
          0,
        ),
      };
    };
    const newestFirst = profiles.toReversed();
    const expected = {
      ...{ sessions: newestFirst, turns: newestFirst, trees: newestFirst },
      ...{ schedules: profiles, backup: profiles, hits: profiles.toSorted(), own: ["bob"] },
      events: profiles.map((id) => [id, 1]),
      spend: profiles.map((id) => [id, 1]),
      all: 6,
      counted: 6,
    };
    const hits = await paged(client, "session.search", "hits", { query: "needle" });
    expect(hits.map(({ session_id }) => session_id).sort()).toEqual(expected.hits);
    expect(hits.map(({ created_at }) => created_at).slice(0, 2)).toSatisfy(([a, b]) => a >= b);

    const begun = [];
    for (const profile of [undefined, profiles[0], profiles[2]]) {
      const params = { query: "from", profile, limit: 1 };
      const { next_cursor } = await client.call("session.search", params);
      begun.push({ ...params, cursor: next_cursor });
    }

    for (const profile of profiles) await move("wide", profile, "DB_2");
    do expect(await read()).toEqual(expected);
    while ((await root.call("record.status", {})).moves.some(({ tenant }) => tenant === "wide"));
    expect(await read()).toEqual(expected);
    // A search that was being paged cannot go on once its passages have moved, and says so.
    const goneOn = begun.map((params) =>
      client.call("session.search", params).then(
        () => "hits",
        ({ kind }) => kind,
      ),
    );
    expect(await Promise.all(goneOn)).toEqual(["conflict", "conflict", "hits"]);
    for (const table of [
      "sessions",
      "events",
      "texts",
      "passages",
      "usage",
      "items",
      "spawn_trees",
    ])
      expect(holders(table, "wide"), table).toBe(1);
  });

  it("finds the newest first after a move, across sessions and among other profiles", async () => {
    const client = await tenantOf("order");
    for (const session_id of ["a1", "a2", "b1"])
      await client.call("session.create", { session_id, profile: session_id[0] });
    await Promise.all([moved("order", "a", "DB_1"), moved("order", "b", "DB_2")]);
    const turns = ["a1", "a2", "b1", "a1", "a2", "a1", "b1"];
    for (const session_id of turns) {
      await converse(client, session_id, "go");
      await client.call("session.list", {});
    }
    const found = () => paged(client, "session.search", "hits", { query: "needle" });
    const before = await found();
    expect(before.map(({ session_id }) => session_id)).toEqual(turns.toReversed());
    await moved("order", "a", "DB_2");
    expect(await found()).toEqual(before);
  });

  it("keeps every write, undo, title and cent of a profile that is in use while it moves", async () => {
    const client = await tenantOf("busy");
    const long = "long words ".repeat(120_000);
    await client.call("session.create", { session_id: "a", profile: "p", title: "Plan" });
    await converse(client, "a", "first", `${long}haystack`);
    const to = await moveAway("busy", "p");
    let turns = 1;
    for (; !(await move("busy", "p", to)).done; turns++) {
      await converse(client, "a", `turn ${turns}`);
      if (turns % 3 === 0) await client.call("session.undo", { session_id: "a" });
      const { rows } = await client.call("usage.report", { group_by: "tenant" });
      expect(rows).toMatchObject([{ cost: turns + 1 }]);
    }
    const { messages } = await client.call("message.list", { session_id: "a", limit: 1000 });
    const recorded = queryRecord(
      service.state,
      "select id from messages where tenant = 'busy' order by seq",
    );
    expect(recorded.map(({ id }) => id).sort()).toEqual(messages.map(({ id }) => id).sort());
    expect(
      (await client.call("session.search", { profile: "p", query: "haystack" })).hits,
    ).toHaveLength(1);
    const second = await client.call("session.create", { profile: "p", title: "Plan" });
    expect(second.session.title).toBe("Plan #2");
  });

  it("erases from both databases what is deleted during a move, and lets another profile take the id", async () => {
    const client = await tenantOf("gone");
    for (const profile of ["old", "new"])
      await client.call("session.create", { session_id: profile, profile });
    await converse(client, "old", "secret");
    await moved("gone", "new", "DB_2");
    await moved("gone", "old", "DB_2");
    await move("gone", "old", "DB_1");
    await vi.waitFor(() => expect(holders("passages", "gone")).toBe(2), patience);
    await client.call("session.delete", { session_id: "old" });
    expect(holders("passages", "gone")).toBe(0);
    await client.call("session.create", { session_id: "old", profile: "new" });
    await converse(client, "old", "fresh");
    while (!(await client.call("session.purge", { profile: "old" })).done);
    expect(
      queryRecord(service.state, "select profile from usage where tenant = 'gone' and cost = 1")
        .map(({ profile }) => profile)
        .sort(),
    ).toEqual(["", "new"]);
    expect((await client.call("session.search", { query: "needle" })).hits).toMatchObject([
      { profile: "new" },
    ]);
  });

  it("counts no entry twice that a backup restores after its profile was purged and moved", async () => {
    const client = await tenantOf("restored");
    await client.call("session.create", { session_id: "a", profile: "p" });
    await converse(client, "a", "paid");
    await moved("restored", "p", "DB");
    await client.call("usage.report", { group_by: "tenant" });
    const named = await client.call("backup.read", { part: "ledger" });
    await client.call("session.purge", { profile: "p" });
    const anonymous = await client.call("backup.read", { part: "ledger" });
    await moved("restored", "p", await moveAway("restored", "p"));
    for (const { text } of [named, anonymous])
      await client.call("backup.restore", { part: "ledger", text, version: 1 });
    expect((await client.call("usage.report", { group_by: "tenant" })).rows).toMatchObject([
      { cost: 1 },
    ]);
  });

  it("moves what version 0.1.0 wrote, before any of it has been converted", async ({
    onTestFinished,
  }) => {
    const old = await openState(join(STATES, "0.1.0"), 2);
    onTestFinished(old.stop);
    const { rows, search, usage } = old.expected.reads;
    const { tenant } = await old.client.call("credential.get", {});
    const profiles = new Set(rows.map(({ profile }) => profile));
    await Promise.all(
      profiles.values().map((profile) =>
        vi.waitFor(async () => {
          expect(await old.root.call("record.move", { tenant, profile, to: "DB_1" })).toEqual({
            done: true,
          });
        }, patience),
      ),
    );
    const found = await readAll(old.client);
    expect(found.rows.map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
    expect(search.hits.length).toBeGreaterThan(0);
    const hitsOf = ({ hits }) =>
      hits.map(({ session_id, snippet }) => `${session_id}: ${snippet}`).sort();
    expect(hitsOf(found.search)).toEqual(hitsOf(search));
    expect(found.usage).toMatchObject(usage);
  });

  it("refuses a move of a profile that it does not have, or to a database that it lacks", async () => {
    await expect(move("none", "p", "DB")).rejects.toThrow("the record has no such profile");
    await expect(move("none", "p", "DB_3")).rejects.toThrow("to: expected one of DB, DB_1, DB_2");
  });

  it("moves profiles off a full database by itself, once another is added to the running service", async ({
    onTestFinished,
  }) => {
    const small = await startService({ vars: { TURNLOG_DATABASE_BYTES: "1500000" } });
    onTestFinished(() => small.stop());
    const client = new Turnlog(small);
    const status = () => client.call("record.status", {});
    let count = 0;
    for (; !(await status()).databases[0].full; count++) {
      await client.call("session.create", { session_id: `s${count}`, profile: `p${count}` });
      await converse(client, `s${count}`, "go", "needle ".repeat(20_000));
      await client.call("session.list", {});
    }
    const serve = (shards) =>
      run(process.execPath, [cli, "serve", "--state", small.state, "--shards", shards]);
    await serve("2");
    await converse(client, "s0", "again");
    await vi.waitFor(async () => {
      const empty = { full: false, missing_migrations: [], error: null };
      expect(await status()).toMatchObject({ databases: [empty, empty], moves: [] });
    }, patience);
    expect(
      queryDatabases(small.state, "select id from sessions").map((rows) => rows.length),
    ).not.toContain(0);
    expect((await client.call("session.list", {})).sessions).toHaveLength(count);
    expect((await client.call("usage.report", { group_by: "tenant" })).rows).toMatchObject([
      { cost: count + 1 },
    ]);
    await expect(serve("1")).rejects.toThrow("the record is in 2 databases");
  });
});
