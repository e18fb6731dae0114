import { applyD1Migrations, reset } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterAll, vi } from "vitest";
import { objectMemory } from "../../src/platform/memory.ts";

// Each file starts with no objects, rows or files, and leaves the variables as it found them.

await reset();
// That ended the last file's background work unseen, so the room that it held has yet to lapse.
vi.setSystemTime(Date.now() + 3_600_000);
objectMemory.makeRoom(Number.POSITIVE_INFINITY);
vi.useRealTimers();
await applyD1Migrations(env.DB, env.TEST_MIGRATIONS);

const bindings = { ...env };
afterAll(() => {
  for (const name of Object.keys(env)) if (!(name in bindings)) delete env[name];
  Object.assign(env, bindings);
});
