import { evictDurableObject } from "cloudflare:test";
import { beforeEach, describe, expect, it } from "vitest";
import { delta, gist, newTenant } from "../worker.ts";

let api;
beforeEach(async () => {
  api = await newTenant();
});

const storage = (name: string, params) => api.call(`storage:sessionEvent.${name}`, params);
const refusal = (name: string, params) => api.refusal(`storage:sessionEvent.${name}`, params);
const event = (n: number | string, more = {}) => ({
  sessionId: "s",
  eventId: `e${n}`,
  timestamp: 1000,
  type: "plugin.note",
  payload: { n },
  ...more,
});
const append = (...events) => storage("appendMany", { events });
const ids = (events) => events.map(({ eventId }) => eventId).join(" ");

async function pages(options) {
  const found = [];
  for (let after: string | null; after !== null; ) {
    const page = await storage("getEvents", { sessionId: "s", options: { ...options, after } });
    found.push(ids(page.events));
    after = page.nextCursor;
  }
  return found;
}

const turn = { sessionId: "s", turnId: "t", turnNumber: 1 };
const family = { childSessionId: "c", parentSessionId: "s" };
const CORE = {
  "agent.added": {
    sessionId: "s",
    adapterSessionId: "x",
    agentId: "a",
    adapterId: "d",
    adapterName: "n",
  },
  "user_message.sent": { ...turn, messageId: "m", content: "hello", agentIds: [] },
  "user_message.acknowledged": { ...turn, messageId: "m", agentId: "a" },
  "user_message.completed": { ...turn, messageId: "m", agentId: "a", outcome: "merged" },
  "turn.started": { ...turn, messageId: "m", agentIds: ["a"] },
  "turn.completed": { ...turn, success: true },
  message: { messageId: "m", turnId: null, role: "user" },
  "branch.created": { ...family, kind: "fork" },
  "branch.merged": { ...family, resultJson: "not json" },
  squash: { summaryJson: "{}" },
};

describe.each([
  ["one commit", (events) => append(...events)],
  [
    "a commit each",
    async (events) => {
      for (const one of events) await storage("append", { event: one });
    },
  ],
])("five events in %s", (_name, store) => {
  beforeEach(() =>
    store([1, 2, 3, 4, 5].map((n) => event(n, { type: `t${n % 3}`, timestamp: 10 - n }))),
  );

  it("page in append order, whatever their timestamps", async () => {
    expect(await pages({ limit: 2 })).toEqual(["e1 e2", "e3 e4", "e5"]);
  });

  it("page backwards", async () => {
    expect(await pages({ limit: 2, order: "desc" })).toEqual(["e5 e4", "e3 e2", "e1"]);
    expect(await pages({ order: "desc" })).toEqual(["e5 e4 e3 e2 e1"]);
  });

  it("give no cursor when exactly `limit` match", async () => {
    expect(await pages({ limit: 5 })).toEqual(["e1 e2 e3 e4 e5"]);
  });

  it("filter by type before the limit, and not at all by an empty list", async () => {
    expect(await pages({ types: ["t0", "t1"], limit: 2 })).toEqual(["e1 e3", "e4"]);
    expect(await pages({ types: [] })).toEqual(["e1 e2 e3 e4 e5"]);
  });

  it("are all counted, whatever the filter and the cursor", async () => {
    for (const options of [{ after: "100" }, { after: "0", order: "desc" }, { types: ["none"] }]) {
      expect(await storage("getEvents", { sessionId: "s", options })).toEqual({
        events: [],
        nextCursor: null,
        totalCount: 5,
      });
    }
  });

  it("are found by id once each, in log order", async () => {
    const find = async (eventIds, sessionId = "s") =>
      ids((await storage("getByIds", { sessionId, eventIds })).events);
    expect(await find(["e4", "missing", "e2", "e4"])).toBe("e2 e4");
    expect(await find([])).toBe("");
    expect(await find(["e1"], "other")).toBe("");
  });
});

describe("append", () => {
  it.each(Object.entries(CORE))(
    "keeps a valid %s as sent, and refuses a bad one",
    async (type, payload) => {
      const sent = event(1, { type, payload: { ...payload, more: [1] }, trace: "t" });
      expect(await storage("append", { event: sent })).toEqual({ success: true });
      expect(await api.events("s")).toEqual([{ ...sent, seq: 1 }]);
      const bad = await refusal("append", { event: event(2, { type, payload: {} }) });
      expect(bad).toMatchObject({
        status: 400,
        message: expect.stringMatching(/^event\.payload\.\w+: .*expected/),
      });
    },
  );

  it("returns any Unicode and any key equal", async () => {
    const payload = JSON.parse('{"__proto__":{"a":1},"text":"\\ud800 \\u0000 👩‍💻,\\n中","":null}');
    const sent = event(1, { payload, 0: "first", type: 'a"b\\c' });
    await append(sent);
    const [stored] = await api.events("s", { types: [sent.type] });
    expect(stored).toEqual({ ...sent, seq: 1 });
    expect(Object.keys(stored.payload)).toContain("__proto__");
    const { eventsBySession } = await storage("getEventsBySessions", {
      sessionIds: ["s"],
      types: [sent.type],
    });
    expect(eventsBySession.s).toEqual([stored]);
  });

  it("stores an id once in a session, and again in another", async () => {
    await append(event(1), event(1, { payload: { second: true } }));
    await append(event(1, { payload: { third: true } }), event(2));
    await append(event(1, { sessionId: "other" }));
    expect((await api.events("s")).map(({ payload }) => payload)).toEqual([{ n: 1 }, { n: 2 }]);
    expect(ids(await api.events("other"))).toBe("e1");
  });

  it("knows every id after an eviction, before and after the ids are indexed", async () => {
    const many = Array.from({ length: 4000 }, (_, n) => event(n));
    for (const batch of [
      many.slice(0, 10),
      many.slice(0, 3990),
      many.slice(3980, 3995),
      many,
      many,
    ]) {
      await append(...batch);
      await evictDurableObject(api.stub("s"));
    }
    expect(ids(await api.events("s"))).toBe(ids(many));
    const { events } = await storage("getByIds", { sessionId: "s", eventIds: ["e3999", "e0"] });
    expect(ids(events)).toBe("e0 e3999");
  });

  it("stores nothing of a batch with a bad event", async () => {
    expect(
      await refusal("appendMany", { events: [event(1), event(2, { type: "session.text.delta" })] }),
    ).toMatchObject({
      status: 400,
      message: expect.stringContaining("events[1].type"),
    });
    expect(
      (await refusal("appendMany", { events: [event(1), event(2, { sessionId: "x" })] })).status,
    ).toBe(400);
    expect((await api.refusal("session.get", { session_id: "s" })).status).toBe(404);
  });

  it("shows a user's message in the transcript once, and never moves the turn", async () => {
    const sent = (n) =>
      event(n, { type: "user_message.sent", payload: CORE["user_message.sent"], managed: true });
    await append(
      sent(1),
      sent(2),
      event(3, { type: "turn.started", payload: CORE["turn.started"], managed: true }),
    );
    expect(gist(await api.messages("s"))).toEqual(["hello"]);
    expect((await api.call("session.get", { session_id: "s" })).turn.status).toBe("idle");
  });
});

describe("getEvents", () => {
  it("reads an unknown session as empty, and stores nothing for it", async () => {
    expect(await storage("getEvents", { sessionId: "none" })).toEqual({
      events: [],
      nextCursor: null,
      totalCount: 0,
    });
    expect(
      await api.sql(
        "none",
        "select name from sqlite_master where name not like '\\_%' escape '\\'",
      ),
    ).toEqual([]);
  });

  it.each(["", "abc", "-1", "12abc"])("refuses the cursor %j", async (after) => {
    expect(await refusal("getEvents", { sessionId: "s", options: { after } })).toMatchObject({
      status: 400,
      message: expect.stringContaining("options.after"),
    });
  });

  it("never returns deltas, and leaves reasoning out on request", async () => {
    const id = await api.session();
    const held = await api.turn(id, "hi");
    await held.append([
      { type: "session.reasoning.delta", payload: { delta: "private thought" } },
      delta("reply"),
    ]);
    await held.complete();
    const all = await api.events(id);
    expect(all.filter(({ type }) => type.endsWith(".delta"))).toEqual([]);
    expect(JSON.stringify(all)).toContain("private thought");
    expect(JSON.stringify(await api.events(id, { includeReasoning: false }))).not.toContain(
      "private thought",
    );
    const eventIds = all.map(({ eventId }) => eventId);
    expect((await storage("getByIds", { sessionId: id, eventIds })).events).toEqual(all);
  });
});

describe("deleteBySession", () => {
  it("erases one session's events, frees their ids, and never reuses a seq", async () => {
    await append(event(1), event(2));
    await append(event(1, { sessionId: "other" }));
    await api.call("session.list");
    expect(await storage("deleteBySession", { sessionId: "s", idempotency_key: "k" })).toEqual({
      success: true,
      deletedCount: 2,
    });
    expect(await api.events("s")).toEqual([]);
    await append(event(1));
    expect(
      (await storage("deleteBySession", { sessionId: "s", idempotency_key: "k" })).deletedCount,
    ).toBe(2);
    const { eventsBySession } = await storage("getEventsBySessions", {
      sessionIds: ["s", "other"],
      types: ["plugin.note"],
    });
    expect(eventsBySession).toEqual({
      s: [{ ...event(1), seq: 4 }],
      other: [{ ...event(1, { sessionId: "other" }), seq: 1 }],
    });
  });

  it("reports nothing deleted for an unknown session", async () => {
    expect(await storage("deleteBySession", { sessionId: "none" })).toEqual({
      success: true,
      deletedCount: 0,
    });
  });
});

describe("getEventsBySessions", () => {
  const read = async (params) => {
    const { eventsBySession } = await storage("getEventsBySessions", {
      types: ["plugin.note"],
      ...params,
    });
    return Object.fromEntries(
      Object.entries(eventsBySession).map(([id, events]) => [id, ids(events)]),
    );
  };

  it("gives the newest first, and no key to a session without a match", async () => {
    await append(event(1), event(2), event(3), event(4, { type: "other" }));
    await append(event(5, { sessionId: "b" }));
    await append(event(6, { sessionId: "c", type: "other" }));
    expect(await read({ sessionIds: ["s", "b", "c", "none", "s"], limitPerSession: 2 })).toEqual({
      s: "e3 e2",
      b: "e5",
    });
    expect(await read({ sessionIds: ["s"], types: [] })).toEqual({});
    expect(await read({ sessionIds: [] })).toEqual({});
  });

  it("gives 50 by default, and as many as asked", async () => {
    await append(...Array.from({ length: 4500 }, (_, n) => event(n)));
    const count = async (limitPerSession) =>
      (await read({ sessionIds: ["s"], limitPerSession })).s.split(" ").length;
    expect([await count(undefined), await count(4200), await count(9000)]).toEqual([
      50, 4200, 4500,
    ]);
  });

  it("returns whole a payload that the record holds only in part", async () => {
    const large = event(1, { payload: { text: "é".repeat(3000) } });
    await append(large);
    const { eventsBySession } = await storage("getEventsBySessions", {
      sessionIds: ["s"],
      types: [large.type],
    });
    expect(eventsBySession.s).toEqual([{ ...large, seq: 1 }]);
  });
});

it("lets no batch log a core event that nothing has judged", async () => {
  const api = await newTenant();
  const changes = [{ op: "event", type: "turn.completed", payload: {} }];
  const refusal = await api.refusal("message.batch", { session_id: await api.session(), changes });
  expect(refusal).toMatchObject({ status: 400, data: { field: "changes[0].type" } });
});
