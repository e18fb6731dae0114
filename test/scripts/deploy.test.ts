import { globSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { addressOf } from "../../src/cli/deploy/check.ts";
import { deployConfig } from "../../src/cli/deploy/config.ts";
import { readSettings } from "../../src/cli/deploy/settings.ts";
import { readManifest } from "../../src/cli/serve/bundle.ts";
import { IS_LONG } from "../proof/setting.ts";
import { account } from "./cloudflare.ts";
import { cli, inTerminal, root, run, temporaryFolder } from "./sandbox.ts";

const slow = { timeout: 300_000 };
const packaged = readManifest().wrangler;
const migrations = globSync("*.sql", { cwd: join(root, "migrations") }).sort();
const KEY = /\b[0-9a-f]{64}\b/;

const boundDatabases = ({ workers }) =>
  workers.turnlog.bindings.filter(({ type }) => type === "d1");
const twoDatabases = ({ databases }) =>
  ["DB", "DB_1"].map((name, n) => ({ name, type: "d1", database_id: databases[n].uuid }));

test("only the first deployment makes databases and a root key", slow, async () => {
  const { state, env, changes } = await account();
  const script = ["scripts/launch.js", "node", "scripts/deploy.ts", "--shards", "2"];
  const { stdout } = await run(...inTerminal(process.execPath, script), { cwd: root, env });
  const first = changes();
  expect(first.slice(0, 4)).toEqual(
    ["turnlog", "turnlog-db_1"].flatMap((name) => [`create database ${name}`, `migrate ${name}`]),
  );
  expect(first.at(-1)).toBe(`upload turnlog with key ${stdout.match(KEY)[0]}`);
  expect(state.databases[0].applied.map(({ name }) => name)).toEqual(migrations);
  expect(stdout).toMatch(
    /Turnlog \S+ at https:..turnlog.example.workers.dev.*All \d+ checks passed/s,
  );

  const again = (vars, ...args) =>
    run(process.execPath, [cli, "deploy", ...args], {
      cwd: temporaryFolder(),
      env: { ...env, ...vars },
    });
  state.databases[0].applied.pop();
  const upgrade = await again({ TURNLOG_ROOT_KEY: "a-key-meant-for-local-use" });
  expect(upgrade.stdout).toMatch(/passed +service.*other checks need the deployed root key/s);
  expect(changes()).toEqual(["migrate turnlog", "upload turnlog"]);
  expect(boundDatabases(state)).toEqual(twoDatabases(state));

  await expect(again({}, "--shards", "1")).rejects.toThrow("the record is in 2 databases");
  state.outage = true;
  await expect(again()).rejects.toThrow("`wrangler secret list --format=json` failed");
  expect(changes()).toEqual([]);
});

test("an account without R2 is told so, and is left as it was", slow, async () => {
  const { state, env, changes } = await account();
  state.lacksR2 = true;
  await expect(
    run(process.execPath, [cli, "deploy"], { cwd: temporaryFolder(), env }),
  ).rejects.toThrow("error: R2 is not enabled on this Cloudflare account");
  expect(changes()).toEqual([]);
});

test.for([
  [["schedule: 0 * * * *", "https://a.b.workers.dev"], "https://a.b.workers.dev"],
  [["chats.example.com (custom domain - zone name: example.com)"], "https://chats.example.com"],
  [["*.example.com/*", "a.example.com/* (zone id: 1)"], "https://a.example.com"],
  [["example.com/api/*", "a.example.com (custom domain) [production: disabled]"], undefined],
])("a Worker with the targets %j is checked at %s", ([targets, address]) => {
  expect(addressOf(targets)).toBe(address);
});

test.runIf(IS_LONG)("--shards adds databases to a deployment that has one", slow, async () => {
  const { state, env, changes } = await account();
  state.databases.push({
    name: "turnlog",
    uuid: crypto.randomUUID(),
    applied: migrations.map((name) => ({ name })),
  });
  state.workers.turnlog = {};
  const args = [cli, "deploy", "--no-doctor", "--shards", "2"];
  await run(process.execPath, args, { cwd: temporaryFolder(), env });
  expect(changes().filter((change) => !change.includes("bucket"))).toEqual([
    "create database turnlog-db_1",
    "migrate turnlog-db_1",
    "upload turnlog",
  ]);
  expect(boundDatabases(state)).toEqual(twoDatabases(state));
});

test("turnlog.toml adds to a deployment, and a log gets no root key", slow, async () => {
  const { state, env, changes } = await account();
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "wrangler.toml"), 'name = "shop"\nmain = "shop.js"');
  writeFileSync(
    join(cwd, "turnlog.toml"),
    `name = "chats"
     compatibility_flags = ["request_signal_passthrough"]
     vars = { TURNLOG_RATE_LIMIT = "7" }
     d1_databases = [{ binding = "SPARE" }]
     r2_buckets = [{ binding = "ARCHIVE", bucket_name = "archive" }]`,
  );
  // Wrangler still finds the project's own .env, and no environment of the project's own Worker.
  const { CLOUDFLARE_API_TOKEN, ...rest } = env;
  writeFileSync(join(cwd, ".env"), `CLOUDFLARE_API_TOKEN=${CLOUDFLARE_API_TOKEN}`);
  // A check that fails shows in the exit code, and undoes nothing.
  state.dropsSockets = true;
  const { code, stdout, stderr } = await run(process.execPath, [cli, "deploy"], {
    cwd,
    env: { ...rest, CLOUDFLARE_ENV: "staging" },
  }).catch((failure) => failure);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/failed +socket.*is deployed/s)]);

  const [, file] = stdout.match(/root key, which is in (.*)/);
  const key = readFileSync(file, "utf8").trim();
  expect(stdout + stderr).not.toContain(key);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const made = changes();
  expect(made.join()).not.toMatch(/turnlog|shop|staging/);
  expect(made.at(-1)).toBe(`upload chats with key ${key}`);
  expect(made).toEqual(
    expect.arrayContaining(["migrate chats", "migrate chats-spare", "create bucket archive"]),
  );
  expect(state.workers.chats).toMatchObject({
    observability: packaged.observability,
    compatibility_date: packaged.compatibility_date,
    compatibility_flags: [
      "global_fetch_strictly_public",
      "no_web_socket_compression",
      "request_signal_passthrough",
    ],
    bindings: expect.arrayContaining([
      { name: "TURNLOG_RATE_LIMIT", type: "plain_text", text: "7" },
      { name: "DB", type: "d1", database_id: state.databases[0].uuid },
      { name: "SESSIONS", type: "durable_object_namespace", class_name: "Session" },
    ]),
  });
});

test("a Worker of another name shares no database or bucket with the first", () => {
  const grown = {
    ...packaged,
    d1_databases: [
      { binding: "DB", database_name: "turnlog", database_id: "of-production" },
      { binding: "DB_1", database_name: "records" },
    ],
    r2_buckets: [{ binding: "FILES", bucket_name: "turnlog-files" }],
  };
  const config = deployConfig(grown, { name: "trial" });
  expect(config.d1_databases).toEqual([
    { binding: "DB", database_name: "trial", migrations_dir: join(root, "migrations") },
    { binding: "DB_1", database_name: "trial-records", migrations_dir: join(root, "migrations") },
  ]);
  expect(config.r2_buckets).toEqual([{ binding: "FILES", bucket_name: "trial-files" }]);
  expect(deployConfig(grown, {})).toMatchObject({ d1_databases: grown.d1_databases });
});

test("a setting changes one key of a table or a binding, and keeps the others", () => {
  const config = deployConfig(packaged, {
    observability: { head_sampling_rate: 0.1 },
    d1_databases: [{ binding: "DB", database_id: "mine" }],
  });
  expect(config.observability).toEqual({ ...packaged.observability, head_sampling_rate: 0.1 });
  expect(config.d1_databases[0]).toMatchObject({ database_name: "turnlog", database_id: "mine" });
});

test.for([
  ['name = "shop"\nmain = "shop.js"', "main: Turnlog brings its own code"],
  ['[env.staging]\nname = "x"', "env: give each deployment a file of its own"],
  ['vars = { TURNLOG_ROOT_KEY = "k" }', "vars.TURNLOG_ROOT_KEY: this is a secret"],
  ['name = "My Chats"', "name: expected up to 63 lowercase letters"],
  ["name = ", "Invalid TOML"],
])("the settings %j are refused with their cause", ([text, cause]) => {
  const file = join(temporaryFolder(), "own.toml");
  writeFileSync(file, text);
  expect(() => readSettings(file, undefined)).toThrow(`${file}: ${cause}`);
});

test.for([
  [["--config", "absent.toml"], 2, "absent.toml: ENOENT"],
  [["--name", ""], 2, "--name: expected"],
  [["--profile", "work"], 2, "deploy does not take --profile"],
  [[], 1, "or later, not 4.9.0. Run: npm install"],
])("deploy %j beside an old wrangler ends with its cause", async ([args, code, cause]) => {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, "node_modules/wrangler"), { recursive: true });
  writeFileSync(join(cwd, "node_modules/wrangler/package.json"), '{"version": "4.9.0"}');
  const deploy = run(process.execPath, [cli, "deploy", "--dry-run", ...args], { cwd });
  await expect(deploy).rejects.toMatchObject({ code, stderr: expect.stringContaining(cause) });
});
