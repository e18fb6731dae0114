import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import {
  existsSync,
  globSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { expect, inject, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { bundle } from "../../scripts/client-size.ts";
import { Turnlog } from "../../src/client/index.ts";
import { IS_LONG } from "../proof/setting.ts";
import { startService } from "../service.ts";
import { account } from "./cloudflare.ts";
import { cli, root, run, temporaryFolder } from "./sandbox.ts";

// Without the checkout's own condition, entry points resolve as they do for a user.
const env = { ...process.env, NODE_OPTIONS: "" };

/** Each entry point's framework, and code that type-checks only if its types are the real ones. */
const ENTRY_POINTS = {
  client: {
    use: `// @ts-expect-error
      const misuse = (client: entry.Turnlog) => client.call("session.get", { session_id: 1 });`,
  },
  acp: {
    peer: "@agentclientprotocol/sdk",
    use: `// @ts-expect-error
      const misuse = (options: entry.AcpOptions): string => options.command;`,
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
  "ag-ui": {
    peer: "@ag-ui/client",
    use: `const use = (own: entry.TurnlogAgent): import("@ag-ui/client").AbstractAgent => own;
      // @ts-expect-error
      const misuse = (agent: entry.TurnlogAgent) => agent.setMessages([1]);`,
  },
};

test("every entry point and every optional peer is checked below", () => {
  const names = Object.keys(ENTRY_POINTS).map((name) => `./${name}`);
  expect([...names, "./package.json"].sort()).toEqual(Object.keys(manifest.exports).sort());
  const peers = Object.values(ENTRY_POINTS).flatMap(({ peer }) => peer ?? []);
  expect(peers.sort()).toEqual(Object.keys(manifest.peerDependencies).sort());
});

function typeCheck(cwd, ...flags) {
  const args = ["--strict", "--noEmit", "--module", "nodenext", ...flags, "use.mts"];
  return run(join(root, "node_modules/.bin/tsc"), args, { cwd }).catch((error) => error);
}

/** Each runs with its own framework alone, so a missing one breaks no other. */
async function checkEntryPoints(cwd, packageName) {
  const isForCommand = (peer) => packageName === manifest.name && peer in manifest.dependencies;
  for (const peer of Object.keys(manifest.peerDependencies)) {
    expect(existsSync(join(cwd, "node_modules", peer)), peer).toBe(isForCommand(peer));
  }
  for (const [name, { peer, use }] of Object.entries(ENTRY_POINTS)) {
    const link = peer && !isForCommand(peer) && join(cwd, "node_modules", peer);
    if (link) {
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(root, "node_modules", peer), link);
    }
    const code = [
      `import * as entry from "${packageName}/${name}";`,
      use,
      "console.log(Object.keys(entry).length);",
    ];
    writeFileSync(join(cwd, "use.mts"), code.join("\n"));
    const { stdout } = await run(process.execPath, ["use.mts"], { cwd, env });
    expect(Number.parseInt(stdout, 10)).toBeGreaterThan(0);
    expect(await typeCheck(cwd, "--skipLibCheck"), name).toEqual({ stdout: "", stderr: "" });
    if (link) unlinkSync(link);
  }
}

async function install(cwd, source) {
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", source], { cwd, env });
}

async function checkServes(cwd) {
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
  await expect(
    run("npx", ["--no", "turnlog", "bridge", "acp", "agent"], { cwd, env }),
  ).rejects.toThrow("run `npm install @agentclientprotocol/sdk`");
  await expect(
    run("npx", ["--no", "turnlog", "bridge", "ag-ui", "nowhere", "--state", service.state], {
      cwd,
      env: { ...env, TURNLOG_URL: "", TURNLOG_KEY: "" },
    }),
  ).rejects.toThrow("url: expected an http");
}

/** The size and the time of change of each file and folder under `folder`. */
function listing(folder) {
  return readdirSync(folder, { recursive: true }).map((name) => {
    const { size, mtimeMs } = lstatSync(join(folder, name));
    return { name, size, mtimeMs };
  });
}

async function checkDeploys(cwd) {
  const { state, env, changes } = await account();
  const installed = join(cwd, "node_modules/turnlog");
  const deploy = (...args) =>
    run(join(cwd, "node_modules/.bin/turnlog"), ["deploy", ...args], {
      cwd,
      env: { ...env, TURNLOG_ROOT_KEY: "the-key-of-this-deployment" },
    });
  await expect(deploy()).rejects.toThrow('not installed. Run: npm install --save-dev "wrangler@');

  symlinkSync(join(root, "node_modules/wrangler"), join(cwd, "node_modules/wrangler"));
  const before = listing(installed);
  expect((await deploy("--dry-run")).stdout).toContain("env.SESSIONS");
  expect(changes()).toEqual([]);
  await deploy("--name", "chats");
  expect(changes().at(-1)).toBe("upload chats with key the-key-of-this-deployment");
  expect(state.databases[0].applied.map(({ name }) => name)).toEqual(
    globSync("*.sql", { cwd: join(root, "migrations") }).sort(),
  );
  expect(state.assets).toContain("/console.html");
  const { modules } = state.workers.chats;
  expect(Object.keys(modules)).toEqual(["worker.js"]);
  const built = readFileSync(join(installed, "dist/service/worker.js"), "utf8");
  expect((await modules["worker.js"].text()) === built).toBe(true);
  expect(listing(installed)).toEqual(before);
}

/** Runs the agent of the package's own README, and returns its reply to a prompt. */
async function askReadmeAgent(cwd, text) {
  const readme = readFileSync(join(cwd, "node_modules/turnlog-client/README.md"), "utf8");
  writeFileSync(join(cwd, "agent.mts"), readme.match(/```ts\n(.*?)```/s)[1]);
  const { url } = inject("service");
  const own = { tenant: randomUUID(), name: "agent" };
  const { key } = await new Turnlog(inject("service")).call("key.create", own);
  const agent = spawn(process.execPath, ["agent.mts"], {
    cwd,
    env: { ...env, TURNLOG_URL: url, TURNLOG_KEY: key },
    stdio: "inherit",
  });
  onTestFinished(() => void agent.kill());
  const send = [cli, "send", "hello", text, "--create", "--wait", "--url", url];
  return (await run(process.execPath, send, { env: { ...env, TURNLOG_KEY: key } })).stdout;
}

// These need the npm registry, and `npm test` must pass without a network.
const installs = test.runIf(process.env.CI);
const slow = { timeout: 420_000 };

installs("the packed package serves and deploys, and its entry points import", slow, async () => {
  const cwd = temporaryFolder();
  await run("npm", ["pack", "--pack-destination", cwd], { cwd: root });
  await install(cwd, `./turnlog-${manifest.version}.tgz`);
  await checkEntryPoints(cwd, "turnlog");
  await checkServes(cwd);
  await checkDeploys(cwd);
});

// npm installs every development dependency, and then packs what the test above does.
test.runIf(IS_LONG)("the last commit installs from a git URL", slow, async () => {
  const cwd = temporaryFolder();
  await install(cwd, `git+${pathToFileURL(root)}`);
  await checkEntryPoints(cwd, "turnlog");
  await checkServes(cwd);
});

installs("turnlog-client is small, has every entry point, and runs an agent", slow, async () => {
  const cwd = temporaryFolder();
  const tarball = join(cwd, `turnlog-client-${manifest.version}.tgz`);
  await run("npm", ["run", "pack:client", "--", "--pack-destination", cwd], { cwd: root });
  await run(join(root, "node_modules/.bin/publint"), ["run", tarball, "--strict"]);
  await install(cwd, tarball);

  const files = listing(join(cwd, "node_modules"));
  expect(files.reduce((bytes, { size }) => bytes + size, 0)).toBeLessThan(20e6);
  expect(files.map(({ name }) => name)).toContain("turnlog-client/LICENSE");
  await checkEntryPoints(cwd, "turnlog-client");
  expect(await askReadmeAgent(cwd, "Is this thing on?")).toContain("You said: Is this thing on?");

  // Without --skipLibCheck, a declaration that imports what is not installed is an error.
  writeFileSync(join(cwd, "use.mts"), 'export { Turnlog, Viewer } from "turnlog-client";');
  expect(await typeCheck(cwd)).toEqual({ stdout: "", stderr: "" });
  const page = { entryPoints: [join(cwd, "use.mts")], bundle: true, minify: true, write: false };
  const [built] = (await build({ ...page, format: "esm" })).outputFiles;
  const { minified } = await bundle("{ Turnlog, Viewer }");
  expect(built.contents.length).toBeLessThan(minified * 1.05);
});
