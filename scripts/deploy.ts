import { type StdioOptions, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { program } from "commander";
import { newRootKey } from "../src/cli/serve/state.ts";
import { config } from "./build-service.ts";
import { root } from "./output.ts";
import { wranglerBin } from "./wrangler.ts";

function wrangler(args: string[], stdio: StdioOptions) {
  return spawnSync(process.execPath, [wranglerBin, ...args], {
    cwd: root,
    stdio,
    encoding: "utf8",
  });
}

function fail(args: string[], detail = ""): never {
  return program.error(`${detail}error: \`wrangler ${args.join(" ")}\` failed.`);
}

function run(args: string[], stdin: "inherit" | "ignore" = "inherit"): void {
  if (wrangler(args, [stdin, "inherit", "inherit"]).status !== 0) fail(args);
}

/** The names in one of wrangler's JSON lists. A failure counts as none only if it is `absent`. */
function names(args: string[], absent?: RegExp): string[] {
  const { status, stdout, stderr } = wrangler(args, "pipe");
  if (status === 0) return JSON.parse(stdout).map(({ name }: { name: string }) => name);
  return absent?.test(stderr) ? [] : fail(args, stdout + stderr);
}

/** Migrations go first, so new code never meets an old schema. */
function prepareDatabases(): void {
  const existing = names(["d1", "list", "--json"]);
  for (const { binding, database_name: name = binding } of config.d1_databases) {
    if (!existing.includes(name)) run(["d1", "create", name, "--update-config=false"]);
    // With no input wrangler does not ask. A "no" would count as success, and the upload go on.
    run(["d1", "migrations", "apply", name, "--remote"], "ignore");
  }
}

function deployWithRootKey(): void {
  const key = process.env.TURNLOG_ROOT_KEY || newRootKey();
  // Shown before the upload, so that a failure half-way cannot lose it.
  console.log(
    process.env.TURNLOG_ROOT_KEY
      ? "The root key is TURNLOG_ROOT_KEY from the environment."
      : `Save this root key; it is not shown again:\n\n  ${key}\n`,
  );
  const folder = mkdtempSync(join(tmpdir(), "turnlog-"));
  process.on("exit", () => rmSync(folder, { recursive: true }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  const file = join(folder, "secrets.json");
  writeFileSync(file, JSON.stringify({ TURNLOG_ROOT_KEY: key }), { mode: 0o600 });
  run(["deploy", "--secrets-file", file]);
}

program
  .name("npm run deploy --")
  .description("deploy to your Cloudflare account: the database, its migrations and the Worker")
  .option("--dry-run", "build and check the upload, with no account and no network")
  .action(({ dryRun }) => {
    if (dryRun) return run(["deploy", "--dry-run"]);
    // Wrangler offers its login and its choice of account only when it has the terminal.
    if (process.stdin.isTTY) run(["d1", "list"]);
    prepareDatabases();
    const secrets = names(["secret", "list", "--format=json"], /Worker ".*" not found/);
    // A deployed root key is never replaced: a local one in the environment would lock clients out.
    if (secrets.includes("TURNLOG_ROOT_KEY")) run(["deploy"]);
    else deployWithRootKey();
  })
  .parse();
