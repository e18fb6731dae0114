import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import { NEVER } from "../../src/platform/alarm.ts";
import { Databases } from "../../src/record/placement/databases.ts";
import { Upgrade } from "../../src/record/upgrade.ts";
import { recordRows } from "../worker.ts";

it("wakes each session of 0.1.0 and no other, and goes on from where it was cut short", async () => {
  const numbers = [...Array(200).keys()];
  await recordRows(
    `insert into sessions (tenant, id, profile, announced, created_at, bytes)
      select 't' || (value % 3), 's' || value, 'default', 0, 1, value % 2 from json_each(?)`,
    JSON.stringify(numbers),
  );
  const stored = new Map();
  const kv = { get: (key) => stored.get(key), put: (key, value) => stored.set(key, value) };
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
