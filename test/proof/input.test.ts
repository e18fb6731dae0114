import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { z } from "zod";
import { methods } from "../../src/protocol/methods/index.ts";
import { ParamsMaker } from "./params.ts";
import { agUiRun, appRoutes, postRun } from "./routes.ts";
import { figures, IS_LONG, post, queryRecord, SEED, seeded, startEndpoint } from "./setting.ts";
import { startStrictService } from "./strict/service.ts";

/** Three rounds have each degree of oddness once. */
const ROUNDS = IS_LONG ? 100 : 3;
const IMPORTS = 10;
const NAMES = Object.keys(methods);
/** These take the richest input, so each round calls them more often. */
const WRITES = [
  ...["turn.append", "turn.append", "message.append", "message.batch"],
  "storage:sessionEvent.append",
];
/** A customer's view is made from whatever was stored, by each of these. */
const READS = NAMES.filter((name) => methods[name].may.includes("read"));
const WHOLE_READS = {
  "event.list": { limit: 100_000 },
  "session.export": {},
  "session.activate": {},
  "message.context": {},
};
const READ_ROUTES = (await appRoutes()).filter((route) => /^GET .*:sessionID[^:]*$/.test(route));

let service;
let endpoint;
beforeAll(async () => {
  [service, endpoint] = await Promise.all([startStrictService(), startEndpoint()]);
});
afterAll(async () => {
  await service.stop();
  endpoint.stop();
});

it("never fails on generated params, and records all that it accepted", {
  timeout: 120_000 + ROUNDS * 10_000,
}, async () => {
  const random = seeded(SEED);
  const maker = new ParamsMaker(random);
  const statuses = {};
  const accepted = new Set<string>();

  const reach = { scope: "chat", all_profiles: true, agents: ["*"], models: ["*"] };
  const customer = (await post(service.url, service.key, "token.create", reach)).body.token;

  async function call(method: string, params, credential = service.key) {
    const { status, body } = await post(service.url, credential, method, params);
    const about = `${method} ${JSON.stringify(params).slice(0, 2000)}`;
    statuses[status] = (statuses[status] ?? 0) + 1;
    // Only a fault has an id. With no model configured, some methods refuse with a 5xx.
    expect(body.error?.data?.failure_id && service.logs().slice(-1500), about).toBeUndefined();
    expect(status, about).not.toBe(500);
    if (status !== 200) return body;
    accepted.add(method);
    // A budget that stayed would keep most prompts from being tried.
    if (body.budget)
      await call(method, { profile: body.budget.profile, period: body.budget.period });
    if (body.path) maker.known.path = [body.path];
    const reply = body.messages?.find(({ type }) => type === "assistant");
    if (reply) maker.known.message_id.push(reply.id);
    // `safeParse` goes on into union branches that have already failed, and can throw there.
    expect(
      z.validate(methods[method].result, body),
      `${about} gave ${JSON.stringify(body).slice(0, 2000)}`,
    ).toBe(true);
    return body;
  }

  async function read(route: string, sessionId: string) {
    const path = route.slice("GET ".length).replace(":sessionID", sessionId);
    const headers = { authorization: `Bearer ${customer}` };
    const response = await fetch(service.url + path, { headers });
    statuses[response.status] = (statuses[response.status] ?? 0) + 1;
    expect(response.status, `${path} gave ${await response.text()}`).toBeLessThan(500);
  }

  /** The history is made of whatever was stored. Half the runs have a field of another shape. */
  async function run(threadId: string) {
    const input = agUiRun(maker, threadId);
    const spoilt = maker.pick([input, input.forwardedProps, ...(input.messages ?? [])]);
    const odd = maker.pick([null, 7, "", [null], [{ type: "image" }], { length: 1 }]);
    if (random() < 0.5) spoilt[maker.pick(Object.keys(spoilt))] = odd;
    for (const each of [input, { threadId, runId: "watching" }]) {
      const { status, text } = await postRun(service.url, customer, each);
      expect(status, `${JSON.stringify(each)} gave ${text}`).toBeLessThan(500);
    }
  }

  /** Whatever was written, the turn can be ended and the session read. */
  async function readWhole(session_id: string) {
    for (const name of ["session.interrupt", "message.context", "session.export"])
      await call(name, { session_id });
    for (const [name, params] of Object.entries(WHOLE_READS))
      await call(name, { session_id, ...params }, customer);
    for (const route of READ_ROUTES) await read(route, session_id);
    await run(session_id);
  }

  /** Its params exclude each other, so a random choice of them is never accepted. */
  async function importOne() {
    const optional = ["info", "messages", ...(random() < 0.5 ? ["session"] : [])];
    const { session_id } = await call("session.import", maker.paramsOf("session.import", optional));
    if (!session_id) return;
    const exported = await call("session.export", { session_id });
    const again = await call("session.import", exported);
    expect(again.error, `${JSON.stringify(exported).slice(0, 2000)} is imported`).toBeUndefined();
    await readWhole(session_id);
  }

  for (let round = 0; round < ROUNDS; round++) {
    const session_id = `round-${round}`;
    const [sessions, messages] = [[session_id], ["a", "b", "prompt"]];
    maker.oddness = [0.05, 0.15, 0.4][round % 3];
    maker.known = {
      ...maker.known,
      ...{
        session_id: sessions,
        sessionId: sessions,
        parent_session_id: sessions,
        sessionIds: [sessions],
      },
      ...{ message_id: messages, messageID: messages, before_message_id: messages },
      ...{ url: [endpoint.url], profile: [null], lease: ["none"], offset: [null] },
      ...{ cron: ["0 9 * * *", "*/5 * * * *"], time_zone: [null, "Asia/Tokyo"] },
    };
    for (let n = 0; n < IMPORTS; n++) await importOne();
    const order = NAMES.map((name) => [random(), name])
      .sort()
      .map(([, name]) => name);
    for (const method of order) {
      await call("session.create", { session_id: "parent" });
      await call("session.create", { session_id, parent_session_id: "parent" });
      if (random() < 0.3) {
        const { lease } = await call("turn.start", {
          session_id,
          prompt: { text: "go" },
          context: false,
        });
        if (lease) maker.known.lease = [lease];
      }
      for (const name of [maker.pick(WRITES), maker.pick(WRITES), method, method])
        await call(name, maker.paramsOf(name));
      for (const name of [maker.pick(READS), method])
        await call(name, maker.paramsOf(name), customer);
      if (random() < 0.2) await readWhole(session_id);
    }
  }

  await call("session.list", {});
  await vi.waitFor(
    () =>
      expect(
        queryRecord(service.state, "select id from sessions where announced > recorded"),
      ).toEqual([]),
    { timeout: 30_000 },
  );
  expect(service.logs()).not.toMatch(/"failure_id"|Uncaught/i);
  expect(accepted).toContain("session.import");
  expect(accepted.size).toBeGreaterThan(0.8 * NAMES.length);
  figures("input", {
    methods: NAMES.length,
    neverAccepted: NAMES.filter((name) => !accepted.has(name)),
    statuses,
  });
});
