import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeAll, expect, it } from "vitest";
import { app } from "../../src/app.ts";
import { countingQueries } from "../../src/platform/counting.ts";
import { MAX_DATABASES, mostQueries, REQUEST_QUERIES } from "../../src/protocol/databases.ts";
import { bindingOver } from "../../src/record/placement/queries.ts";
import { newTenant, recordRows } from "../worker.ts";

// A tenant that is in the most databases that a deployment may have. All but `DB` stand in for real ones.

const EVENTS = "storage:sessionEvent.getEventsBySessions";
const ids = Array.from({ length: 1000 }, (_, n) => `s${n}`);

let api;
beforeAll(async () => {
  api = await newTenant();
  for (const session_id of ids.slice(0, 5)) await api.session({ session_id });
  const numbers = JSON.stringify([...Array(MAX_DATABASES).keys()]);
  await recordRows(
    "insert into holdings select ?, value, 0 from json_each(?)",
    api.tenant,
    numbers,
  );
});

/** `rowsOf` answers a statement in one of the other databases. */
async function send(path: string, body?: object, rowsOf = (_text, _number) => []) {
  const others = Array.from({ length: MAX_DATABASES - 1 }, (_, n) => [
    `DB_${n + 1}`,
    bindingOver(async (all) => all.map(({ text }) => ({ results: rowsOf(text, n + 1), meta: {} }))),
  ]);
  let queries = 0;
  const counted = countingQueries({ ...env, ...Object.fromEntries(others) }, (more) => {
    queries += more;
  });
  const headers = { authorization: `Bearer ${api.credential}` };
  const init = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const response = await app.request(path, init, counted, createExecutionContext());
  const reply = await response.json();
  expect(queries).toBeGreaterThan(MAX_DATABASES);
  expect(queries).toBeLessThanOrEqual(Math.min(mostQueries(MAX_DATABASES), REQUEST_QUERIES));
  return reply;
}

it.for([
  ["session.list", { query: "café" }],
  ["session.search", { query: "needle" }],
  ["turn.list", { min_duration_ms: 1, outcome: "failed", agent: "a" }],
  ["usage.report", { group_by: "day" }],
  ["budget.get", {}],
  ["session.purge", { before: 1 }],
  [EVENTS, { sessionIds: ids, types: ["note"] }],
])("%s fits in a request", async ([method, params]) => {
  const many = (text) => (text.includes(" offset ") ? [{ at: -1 }] : []);
  expect(await send(`/rpc/${method}`, params, many)).not.toHaveProperty("error");
});

it("so does the search for a request whose id many sessions have", async () => {
  const holders = (text) =>
    text.includes("requests_id") ? Array(20).fill({ id: null, isReached: 0 }) : [];
  const answer = { id: "call_1", result: {} };
  expect(await send("/rpc/request.answer", answer, holders)).not.toHaveProperty("error");
});

it("so does opencode's list, when no session is in the directory", async () => {
  expect(await send("/api/session?limit=1&directory=/nowhere")).toEqual({ data: [], cursor: {} });
});

it("takes from the sessions themselves the events that are too many for a request's queries", async () => {
  const last = ids[MAX_DATABASES - 1];
  await api.session({ session_id: last });
  for (const text of ["one", "two", "three"]) await api.exchange(last, text, text);
  const query = { sessionIds: ids, types: ["user_message.sent"], limitPerSession: 2 };
  const { eventsBySession } = await api.call(EVENTS, query);
  expect(eventsBySession[last]).toHaveLength(2);

  await recordRows("delete from sessions where tenant = ? and id = ?", api.tenant, last);
  const large = (text, number) =>
    text.includes("count(*)") ? [{ id: ids[number], at: number, size: 2000 }] : [];
  const padded = { ...query, limitPerSession: 3 };
  const all = await send(`/rpc/${EVENTS}`, padded, large);
  expect(all.eventsBySession[last]).toHaveLength(3);
  expect(all.eventsBySession[last].slice(0, 2)).toEqual(eventsBySession[last]);
});

it("begins no call of a batch that might run out, and says that it may be repeated", async () => {
  const calls = [["session.list"], ["session.list"], ["session.create", { session_id: "late" }]];
  const batch = calls.map(([method, params = {}], id) => ({ jsonrpc: "2.0", id, method, params }));
  const refused = { error: { kind: "unavailable", data: { reason: "invocation_limit" } } };
  expect(await send("/rpc", batch)).toMatchObject([{ result: {} }, refused, refused]);
  expect((await api.refusal("session.get", { session_id: "late" })).status).toBe(404);
});
