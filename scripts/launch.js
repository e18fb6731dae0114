// Runs a command with a recent Node and the locked dependencies, fetching either if it must.
// Plain JavaScript with no dependencies, because it starts on whatever Node the machine has.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const shell = process.platform === "win32";
const { env, ppid: parent } = process;

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** @param {string} command @param {string[]} args */
function setUp(command, args) {
  // Progress goes to stderr, which leaves stdout to the command that was asked for.
  return spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2], shell }).status === 0;
}

/** The folder of a Node that wrangler supports and that runs TypeScript. */
function nodeFolder() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major >= 24 || (major === 22 && minor >= 19)) return dirname(process.execPath);

  const prefix = join(root, ".node");
  const bin = join(prefix, "bin");
  if (spawnSync(join(bin, "node"), ["--version"]).status === 0) return bin;

  const advice = "Install Node 24 (https://nodejs.org), then run this again.";
  if (spawnSync("micromamba", ["--version"]).status !== 0) {
    fail(`Turnlog needs Node 22.19+ or 24+, and this is Node ${process.versions.node}. ${advice}`);
  }
  console.error(`Node ${process.versions.node} is too old: installing Node 24 into .node`);
  const create = ["create", "--yes", "--quiet", "--prefix", prefix];
  if (!setUp("micromamba", [...create, "--override-channels", "-c", "conda-forge", "nodejs=24"])) {
    fail(`micromamba could not install Node. ${advice}`);
  }
  return bin;
}

/** Asks the packages themselves, so the answer is right however they were installed. */
function dependenciesAreCurrent() {
  /** @param {string} path */
  const read = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));
  // npm writes this file last: without it, an install was cut short.
  if (!existsSync(join(root, "node_modules/.package-lock.json"))) return false;
  return Object.entries(read("package-lock.json").packages).every(([folder, locked]) => {
    if (folder === "") return true;
    const manifest = join(folder, "package.json");
    if (!existsSync(join(root, manifest))) return locked.optional;
    return read(manifest).version === locked.version;
  });
}

env.PATH = [nodeFolder(), join(root, "node_modules/.bin"), env.PATH].join(delimiter);

if (!dependenciesAreCurrent()) {
  console.error("Installing the locked dependencies");
  if (!setUp("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"])) {
    fail("the dependencies could not be installed.");
  }
}

Object.assign(env, {
  // Makes `turnlog/client` and the other entry points resolve to src/ rather than dist/.
  NODE_OPTIONS: `${env.NODE_OPTIONS ?? ""} --conditions=turnlog-source`,
  // No telemetry, update check or other download.
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_NO_SKILLS_UPDATE_PROMPTS: "true",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
});

const [command = fail("name a command to run."), ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: "inherit", shell });
child.on("error", (error) => fail(`${command} did not start: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  process.on(signal, () => child.kill(signal));
}
// npm passes a signal only to the shell in between, and some shells die without passing it on.
setInterval(() => process.ppid === parent || child.kill(), 100);
