import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { Turnlog } from "../../src/client/index.ts";
import { startService } from "../service.ts";
import { check } from "./checker.ts";
import { figures, IS_LONG, queryRecord, SEED, seeded } from "./setting.ts";
import { Workload } from "./workload.ts";

const KILLS = IS_LONG ? 50 : 5;
/** Each kill in turn waits for one of these to be under way. */
const TARGETS = [
  "turn.append",
  "session.import",
  "session.branch_whole",
  "session.compress",
  "session.delete",
];
/** How far into the call a kill may come. */
const WINDOW_MS = 60;

let service;
let workload: Workload;
beforeAll(async () => {
  service = await startService({ vars: { TURNLOG_DELTA_TTL_MS: "1000" } });
  workload = new Workload(service, SEED);
});
afterAll(() => {
  workload.close();
  return service.stop();
});

/** Resolves at a random moment of a call to `method`. */
async function during(method: string, random: () => number) {
  for (;;) {
    await new Promise<void>((resolve) => {
      workload.onRequest = (started) => started === method && resolve();
    });
    await setTimeout(random() ** 2 * WINDOW_MS);
    if (workload.inFlight.values().some((running) => running === method)) return;
  }
}

it("loses, doubles, reorders and half does nothing through SIGKILLs, lost replies and doubled requests", {
  timeout: 60_000 + KILLS * 20_000,
}, async () => {
  const random = seeded(SEED);
  const killedDuring = {};
  await workload.start();
  for (let kill = 0; kill < KILLS; kill++) {
    // Long enough for the clients to come back from their back-off.
    await setTimeout(500 + random() * 1000);
    await during(TARGETS[kill % TARGETS.length], random);
    for (const method of new Set(workload.inFlight.values()))
      killedDuring[method] = (killedDuring[method] ?? 0) + 1;
    await service.restart();
  }
  await workload.finish();

  // The record and the viewers may still be catching up.
  const totals = await vi.waitFor(
    async () => {
      const { faults, totals } = await check(service, workload.ledger);
      expect(faults).toEqual([]);
      return totals;
    },
    { timeout: 40_000, interval: 500 },
  );
  const turns = Object.values(workload.ledger.chats).flatMap(({ completed }) => completed).length;
  expect(turns).toBeGreaterThan(0);
  expect(service.logs()).not.toContain('"level":"error"');
  figures("crashes", { kills: KILLS, killedDuring, ...workload.counts, ...totals, turns });
});

it("has a checker that catches each kind of planted fault", async () => {
  const client = new Turnlog(service);
  const { logs, seen, copies } = workload.ledger;
  logs["log-0"].push({ ...logs["log-0"][0], eventId: "acknowledged, never stored" });
  await client.call("prompt.submit", { session_id: "chat-0", text: "prompt 0" });
  seen["log-1"].splice(0, 2, seen["log-1"][1], seen["log-1"][0]);
  queryRecord(service.state, "delete from events where session_id = 'chat-1' and seq = 1");
  const [{ history }] = Object.values(copies);
  await client.call("session.import", { info: { id: "half" }, messages: history.slice(0, 1) });
  copies.half = { history, exists: [false, true], compactions: [0] };

  expect((await check(service, workload.ledger)).faults).toEqual(
    expect.arrayContaining([
      "log-0: events differ from those acknowledged",
      "chat-0: prompts differ from those acknowledged",
      "log-1: a viewer saw another log",
      "chat-1: D1's events differ from the log",
      "half: holds only part of its history",
    ]),
  );
});
