import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { startService } from "../service.ts";
import { root, run, temporaryFolder } from "./sandbox.ts";

// Without the checkout's own condition, entry points resolve as they do for a user.
const env = { ...process.env, NODE_OPTIONS: "" };

async function checkEntryPoints(cwd) {
  for (const peer of Object.keys(manifest.peerDependencies ?? {})) {
    const link = join(cwd, "node_modules", peer);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, "node_modules", peer), link);
  }
  const imports = Object.keys(manifest.exports)
    .filter((path) => path !== "./package.json")
    .map((path, n) => `export * as entry${n} from "turnlog${path.slice(1)}";`);
  writeFileSync(join(cwd, "use.mts"), imports.join("\n"));
  await run(process.execPath, ["use.mts"], { cwd, env });
  const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
  await run(join(root, "node_modules/.bin/tsc"), [...flags, "use.mts"], { cwd });
}

async function checkInstalled(cwd, source) {
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", source], { cwd, env });
  await checkEntryPoints(cwd);
  const command = ["npx", "--no", "turnlog", "serve"];
  const service = await startService({ command, cwd, vars: { NODE_OPTIONS: "" } });
  onTestFinished(service.stop);
  expect((await fetch(`${service.url}/health`)).status).toBe(200);
}

// These two need the npm registry, and `npm test` must pass without a network.
const installs = test.runIf(process.env.CI);

installs(
  "the packed package serves, and its entry points import",
  { timeout: 180_000 },
  async () => {
    const cwd = temporaryFolder();
    await run("npm", ["pack", "--pack-destination", cwd], { cwd: root });
    await checkInstalled(cwd, `./turnlog-${manifest.version}.tgz`);
  },
);

installs("the last commit installs from a git URL", { timeout: 180_000 }, async () => {
  await checkInstalled(temporaryFolder(), `git+${pathToFileURL(root)}`);
});
