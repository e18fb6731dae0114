import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { V4WorkerOptionsShape } from "miniflare";

// Found by the package's name, which holds in a checkout and in an installed copy alike.
const packageFile = createRequire(import.meta.url).resolve("turnlog/package.json");

export const bundleFolder = join(packageFile, "../dist/service");
export const workerFile = join(bundleFolder, "worker.js");
export const manifestFile = join(bundleFolder, "manifest.json");
export const assetsFolder = join(bundleFolder, "assets");

/** What the build read from wrangler.toml and migrations/. */
export interface Manifest {
  worker: V4WorkerOptionsShape;
  migrations: { name: string; queries: string[] }[];
}

export function readManifest(): Manifest {
  return JSON.parse(readFileSync(manifestFile, "utf8"));
}
