import { readFileSync } from "node:fs";
import { beforeAll, describe, test } from "vitest";
import { cutShortInSilence, SCENARIOS } from "./scenarios.ts";
import { type Driver, startStage } from "./stage.ts";

const drivers: Driver[] = Object.values(
  import.meta.glob("./drivers/*.ts", { eager: true, import: "default" }),
);
const page = readFileSync(new URL("../../../docs/adapters.md", import.meta.url), "utf8").replace(
  /\s+/g,
  " ",
);

for (const driver of drivers) {
  describe.concurrent.skipIf(driver.isMissing)(driver.name, () => {
    const { name, cannot = {} } = driver;
    let stage: Awaited<ReturnType<typeof startStage>>;
    beforeAll(async () => {
      stage = await startStage(driver);
      // Two opencodes that set up one home at once fail, so a slow run lets one turn go first.
      if (import.meta.env.MODE === "long") await (await stage.begin([{ text: "Ready." }])).ended();
      return stage.stop;
    }, 90_000);

    // The others run while `kill` waits for its lease to end.
    for (const [key, { proves, run }] of Object.entries({ kill: SCENARIOS.kill, ...SCENARIOS })) {
      if (key in cannot) continue;
      test.concurrent(`${key}: ${proves}`, ({ expect }) => run(stage, expect), 90_000);
    }

    test.concurrent.runIf(driver.infersCalls)(
      "a model call that is cut short before its first output counts once, and leaves no message",
      ({ expect }) => cutShortInSilence(stage, expect),
      90_000,
    );

    test("the docs say what it supports, and why not the rest", ({ expect }) => {
      const keys = Object.keys(SCENARIOS);
      expect(page).toContain(`| Adapter | ${keys.join(" | ")} |`);
      expect(page).toContain(
        `| ${name} | ${keys.map((key) => (key in cannot ? "no" : "yes")).join(" | ")} |`,
      );
      for (const why of Object.values(cannot)) expect(page).toContain(why);
    });
  });
}
