import { evictDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { clip, utf8Length } from "../../src/protocol/text.ts";
import { SessionWriter } from "../../src/record/session-writer.ts";
import {
  delta,
  gist,
  newTenant,
  recordRows,
  root,
  toolCall,
  toolResult,
  until,
} from "../worker.ts";

let api;
let id: string;
beforeEach(async () => {
  api = await newTenant();
  id = await api.session();
});

const recorded = (table: string, columns = "*") =>
  recordRows(`select ${columns} from ${table} where session_id = ? order by seq`, id);

async function expectRecordToMatchLog() {
  const events = (await api.events(id)).map(({ seq, type, payload }) => ({
    seq,
    type,
    payload: JSON.stringify(payload),
  }));
  const messages = await api.messages(id);
  await until(async () => {
    expect(await recorded("events", "seq, type, payload")).toEqual(events);
    expect((await recorded("messages")).map(({ data }) => JSON.parse(data))).toEqual(messages);
    expect(
      await recordRows("select id from sessions where id = ? and announced = recorded", id),
    ).toHaveLength(1);
  });
}

async function longestRow(query: (sql: string) => Promise<Record<string, unknown>[]>) {
  let longest = 0;
  for (const { name } of await query(
    "select name from sqlite_master where type = 'table' and name not like '\\_%' escape '\\'",
  )) {
    const columns = await query(`select name from pragma_table_info('${name}')`);
    const size = columns
      .map((column) => `coalesce(length(cast("${column.name}" as blob)), 0)`)
      .join(" + ");
    const [{ bytes }] = await query(`select max(${size}) as bytes from "${name}"`);
    longest = Math.max(longest, bytes ?? 0);
  }
  return longest;
}

it("brings every settled event and message to D1 unasked, and takes undone messages out", async () => {
  await api.exchange(id, "one", "1");
  await api.exchange(id, "two", "2");
  await expectRecordToMatchLog();
  await api.call("session.undo", { session_id: id });
  await expectRecordToMatchLog();
  expect(await recorded("messages", "text")).toEqual([
    { text: "one" },
    { text: "1" },
    { text: "" },
  ]);
});

it("stores a long reply once, and gives every column whole whatever a text holds", async () => {
  const plain = 'a "long"\\ reply\n\u0001😀 '.repeat(90);
  await api.exchange(id, "one", plain);
  await expectRecordToMatchLog();
  expect(await recorded("texts")).toHaveLength(1);
  const odd = [`\0${plain}`, `\ud83d${plain}`, "長".repeat(300), plain.repeat(3)];
  for (const text of odd) await api.exchange(id, "more", text);
  const many = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [n, n]));
  await api.call("message.append", {
    session_id: id,
    message: { id: "many", type: "x-many", many },
  });
  await api.call("session.list");
  const rows = await recorded("messages", "type, text, data");
  expect(rows.filter(({ type }) => type === "assistant").map(({ text }) => text)).toEqual(
    [plain, ...odd].map((text) => clip(text, 1365).toWellFormed()),
  );
  const fitting = (json) => (utf8Length(json) > 4096 ? null : json);
  expect(rows.map(({ data }) => data)).toEqual(
    (await api.messages(id)).map((message) => fitting(JSON.stringify(message))),
  );
  await api.call("session.delete", { session_id: id });
  expect(await recorded("texts")).toEqual([]);
});

it("fails no append while D1 fails, and catches up afterwards", async () => {
  await api.call("session.list");
  await env.DB.exec("alter table sessions rename to broken");
  try {
    await api.exchange(id, "during", "the outage");
    await evictDurableObject(api.stub(id));
    await api.exchange(id, "and after", "an eviction");
    expect((await api.refusal("session.list")).status).toBe(503);
    expect(await recorded("events")).toEqual([]);
  } finally {
    await env.DB.exec("alter table broken rename to sessions");
  }
  await expectRecordToMatchLog();
});

it("indexes the whole of a very long prompt, as one hit", async () => {
  await api.exchange(id, `first ${"filler words ".repeat(450_000)}last`, "filler");
  for (const [query, hits] of Object.entries({ first: 1, last: 1, words: 1, filler: 2 })) {
    const found = [];
    for (let cursor: string | null; cursor !== null; ) {
      const page = await api.call("session.search", { query, cursor, limit: 3 });
      found.push(...page.hits);
      cursor = page.next_cursor;
    }
    expect(found, query).toHaveLength(hits);
  }
});

it("returns an 8 MB tool result equal, with no row of either database past 1 MB", async () => {
  const result = "a👍中\n".repeat(840_000);
  const reply = `${"長い返事です ".repeat(100_000)}needle`;
  const viewer = await api.watch(id);
  const turn = await api.turn(id, "go");
  await turn.append([toolCall("1"), toolResult("1", result)]);
  await viewer.reach((await turn.append()).seq);
  await turn.append([delta(reply)]);
  await turn.complete();
  await evictDurableObject(api.stub(id));

  const textOf = (messages) => messages[1].content[0].state.content[0].text;
  const { messages: context } = await api.call("message.context", { session_id: id });
  for (const messages of [await api.messages(id), context, viewer.transcript.messages]) {
    expect(textOf(messages) === result).toBe(true);
  }
  expect(gist(context)[2] === reply).toBe(true);
  const query = { sessionIds: [id], types: ["session.tool.success"] };
  const { eventsBySession } = await api.call("storage:sessionEvent.getEventsBySessions", query);
  expect(eventsBySession[id][0].payload.content[0].text === result).toBe(true);
  expect((await api.call("session.search", { query: "needle" })).hits).toHaveLength(1);

  expect(await longestRow((sql) => api.sql(id, sql))).toSatisfy(
    (bytes) => bytes > 100_000 && bytes < 1_000_000,
  );
  expect(await longestRow(recordRows)).toSatisfy((bytes) => bytes > 100_000 && bytes < 1_000_000);
  expect(
    await recordRows("select seq from events where length(cast(payload as blob)) > 4096"),
  ).toEqual([]);
});

it("has only as many large sessions' pages on their way to D1 as there is room for", async () => {
  // Each needs 10 of the 24 MiB.
  const event = { type: "note", timestamp: 1, payload: { text: "x".repeat(5 * 2 ** 20) } };
  const ids = [id, await api.session(), await api.session(), await api.session()];
  for (const sessionId of ids)
    await api.call("storage:sessionEvent.append", { event: { ...event, eventId: "e", sessionId } });
  await api.call("session.list");

  let [inFlight, most] = [0, 0];
  const { write } = SessionWriter.prototype;
  const spy = vi.spyOn(SessionWriter.prototype, "write");
  onTestFinished(() => spy.mockRestore());
  spy.mockImplementation(async function (...args) {
    const count = Number(ids.includes(args[1].session.session_id));
    inFlight += count;
    most = Math.max(most, inFlight);
    await scheduler.wait(200);
    return write.apply(this, args).finally(() => {
      inFlight -= count;
    });
  });
  await root.call("record.rebuild", { tenant: api.tenant });
  expect(most).toBeGreaterThan(0);
  expect(most).toBeLessThanOrEqual(2);
});
