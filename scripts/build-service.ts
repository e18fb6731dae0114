import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import {
  experimental_readRawConfig,
  unstable_getMiniflareWorkerOptions,
  unstable_readConfig,
  unstable_splitSqlQuery,
} from "wrangler";
import {
  type Manifest,
  manifestFile,
  type WranglerConfig,
  workerFile,
} from "../src/cli/serve/bundle.ts";
import { buildConsole } from "./build-console.ts";
import { root, writeOutputs } from "./output.ts";

const configFile = join(root, "wrangler.toml");
const config = unstable_readConfig({ config: configFile });

export function readMigrations(): Manifest["migrations"] {
  const folder = join(root, "migrations");
  return globSync("*.sql", { cwd: folder })
    .sort()
    .map((name) => ({
      name,
      queries: unstable_splitSqlQuery(readFileSync(join(folder, name), "utf8")),
    }));
}

function manifest(): Manifest {
  const { workerOptions } = unstable_getMiniflareWorkerOptions(config);
  const { assets, rootPath, modulesRules, ...worker } = workerOptions;
  return {
    // Wrangler's own `bindings` include .dev.vars, whose secrets must stay out of the package.
    worker: { ...worker, name: config.name, bindings: config.vars },
    migrations: readMigrations(),
    wrangler: experimental_readRawConfig({ config: configFile }).rawConfig as WranglerConfig,
  };
}

export async function bundleWorker(entry: string): Promise<string> {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    // These four are as in wrangler's own bundle.
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    loader: { ".sql": "text", ".txt": "text", ".html": "text" },
    define: { "process.env.NODE_ENV": '"production"' },
    format: "esm",
    target: "es2024",
    bundle: true,
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

/** Builds all that `turnlog serve` runs and `turnlog deploy` uploads, so neither needs a bundler. */
export async function buildService(): Promise<void> {
  await buildConsole();
  writeOutputs([
    { path: workerFile, contents: await bundleWorker(config.main as string) },
    { path: manifestFile, contents: JSON.stringify(manifest()) },
  ]);
}
