import { existsSync, mkdirSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { startService } from "../service.ts";
import { root, run, temporaryFolder } from "./sandbox.ts";

// Without the checkout's own condition, entry points resolve as they do for a user.
const env = { ...process.env, NODE_OPTIONS: "" };

/** Each entry point's framework, and code that type-checks only if its types are the real ones. */
const ENTRY_POINTS = {
  client: {
    use: `// @ts-expect-error
      const misuse = (client: entry.Turnlog) => client.call("session.get", { session_id: 1 });`,
  },
  "ai-sdk": {
    peer: "ai",
    use: `// @ts-expect-error
      const misuse = (): number => entry.toModelMessages([])[0]!.role;`,
  },
  "openai-agents": {
    peer: "@openai/agents-core",
    use: `const use = (own: entry.TurnlogSession): import("@openai/agents-core").Session => own;
      // @ts-expect-error
      const misuse = (session: entry.TurnlogSession) => session.addItems([1]);`,
  },
  "claude-agent-sdk": {
    peer: "@anthropic-ai/claude-agent-sdk",
    use: `type Store = import("@anthropic-ai/claude-agent-sdk").SessionStore;
      const use = (own: entry.TurnlogSessionStore): Required<Store> => own;
      // @ts-expect-error
      const misuse = (store: entry.TurnlogSessionStore) => store.load({ sessionId: "s" });`,
  },
};

test("every entry point and every optional peer is checked below", () => {
  const names = Object.keys(ENTRY_POINTS).map((name) => `./${name}`);
  expect([...names, "./package.json"].sort()).toEqual(Object.keys(manifest.exports).sort());
  const peers = Object.values(ENTRY_POINTS).flatMap(({ peer }) => peer ?? []);
  expect(peers.sort()).toEqual(Object.keys(manifest.peerDependencies).sort());
});

/** Each runs with its own framework alone, so a missing one breaks no other. */
async function checkEntryPoints(cwd) {
  for (const peer of Object.keys(manifest.peerDependencies)) {
    expect(existsSync(join(cwd, "node_modules", peer)), `${peer} was installed`).toBe(false);
  }
  for (const [name, { peer, use }] of Object.entries(ENTRY_POINTS)) {
    const link = peer && join(cwd, "node_modules", peer);
    if (link) {
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(root, "node_modules", peer), link);
    }
    const code = [
      `import * as entry from "turnlog/${name}";`,
      use,
      "console.log(Object.keys(entry).length);",
    ];
    writeFileSync(join(cwd, "use.mts"), code.join("\n"));
    const { stdout } = await run(process.execPath, ["use.mts"], { cwd, env });
    expect(Number.parseInt(stdout, 10)).toBeGreaterThan(0);
    const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
    const checked = await run(join(root, "node_modules/.bin/tsc"), [...flags, "use.mts"], {
      cwd,
    }).catch((error) => error);
    expect(checked, name).toEqual({ stdout: "", stderr: "" });
    if (link) unlinkSync(link);
  }
}

async function checkInstalled(cwd, source) {
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", source], { cwd, env });
  await checkEntryPoints(cwd);
  const command = ["npx", "--no", "turnlog", "serve"];
  const service = await startService({ command, cwd, vars: { NODE_OPTIONS: "" } });
  onTestFinished(service.stop);
  expect((await fetch(`${service.url}/health`)).status).toBe(200);
  const call = ["--no", "turnlog", "call", "credential.get", "--state", service.state];
  const { stdout } = await run("npx", call, {
    cwd,
    env: { ...env, TURNLOG_URL: "", TURNLOG_KEY: "" },
  });
  expect(JSON.parse(stdout)).toMatchObject({ kind: "root" });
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
