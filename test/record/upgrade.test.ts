import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { NEVER } from "../../src/platform/alarm.ts";
import { Databases } from "../../src/record/placement/databases.ts";
import { Upgrade } from "../../src/record/upgrade.ts";
import { recordRows } from "../worker.ts";

function memoryKv() {
  const stored = new Map();
  return { get: (key) => stored.get(key), put: (key, value) => stored.set(key, value) };
}

it("wakes each session of 0.1.0 and no other, and goes on from where it was cut short", async () => {
  const numbers = [...Array(200).keys()];
  await recordRows(
    `insert into sessions (tenant, id, profile, announced, created_at, bytes)
      select 't' || (value % 3), 's' || value, 'default', 0, 1, value % 2 from json_each(?)`,
    JSON.stringify(numbers),
  );
  const kv = memoryKv();
  const woken = [];
  const upgradeThat = (flush) => new Upgrade(kv, new Databases(env), flush);
  const waking = () => upgradeThat(async (keys) => woken.push(...keys.map(({ id }) => id)));

  waking().begin();
  await waking().run();
  await expect(upgradeThat(() => Promise.reject(new Error("reset"))).run()).rejects.toThrow();
  const resumed = waking();
  expect(await resumed.awaitSessions(0)).toBe(false);
  while (resumed.dueAt() !== NEVER) await resumed.run();

  expect(await resumed.awaitSessions(0)).toBe(true);
  expect(woken.sort()).toEqual(numbers.flatMap((n) => (n % 2 ? [] : `s${n}`)).sort());
  resumed.begin();
  expect(resumed.dueAt()).toBe(NEVER);
});

it("is not held up for ever by a session that always fails", async () => {
  await recordRows(
    `insert into sessions (tenant, id, profile, announced, created_at, bytes)
      values ('a', 'too-large', 'default', 0, 1, 0)`,
  );
  const kv = memoryKv();
  const upgrade = new Upgrade(kv, new Databases(env), async (keys) => {
    if (keys.some(({ id }) => id === "too-large")) throw new Error("exceeded its memory limit");
  });
  upgrade.begin();
  for (let runs = 0; runs < 30; runs++) await upgrade.run().catch(() => undefined);
  expect(await upgrade.awaitSessions(0)).toBe(true);
});
