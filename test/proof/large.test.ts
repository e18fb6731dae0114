import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Turnlog } from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { LOADS } from "./large-loads.ts";
import { figures, IS_LONG } from "./setting.ts";
import { startStrictService } from "./strict/service.ts";

// Several of the largest calls at once, in the one isolate that the Worker and all objects share here.

const ids = Array.from({ length: IS_LONG ? 4 : 2 }, (_, n) => `large-${n}`);
const LENGTH = LIMITS.requestBytes - 10_000;
const ALL = Object.keys(LOADS);
const ASCII = { kind: "16 MiB of ASCII", text: "x".repeat(LENGTH) };
/** One such character makes a string take two bytes for each, and no piece of this one is without. */
const WIDE = {
  kind: "16 MiB with curly quotes",
  text: `’${"x".repeat(9997)}`.repeat(Math.floor(LENGTH / 10_000)),
};
/** Its JSON is twice as long as it is, and JSON of that twice as long again. */
const ESCAPED = {
  kind: "16 MiB of escapes",
  text: `’${'"'.repeat(4998)}`.repeat(Math.floor(LENGTH / 10_000)),
};
const RUNS = IS_LONG
  ? [
      { ...WIDE, names: ALL },
      { ...ASCII, names: ["the longest steps"] },
      { ...ESCAPED, names: ALL.filter((name) => /largest (prompts|frames)/.test(name)) },
    ]
  : [{ ...WIDE, names: ALL.slice(0, 2) }];

describe.for(RUNS)("with $kind", ({ kind, text, names }) => {
  let service;
  beforeAll(async () => {
    service = await startStrictService();
    await service.weighOften();
  });
  afterAll(() => service.stop());

  it.for(names)("fits %s", { timeout: 900_000 }, async (name) => {
    await LOADS[name]({
      service,
      client: new Turnlog({ ...service, retryMs: 600_000 }),
      ids,
      text,
    });
    expect(service.breaches()).toEqual([]);
    figures("large", { kind, name, ...(await service.peaks()) });
  });
});
