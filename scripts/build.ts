import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative } from "node:path";
import { build } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import { buildService } from "./build-service.ts";
import { root } from "./output.ts";

const dist = join(root, "dist");

/** Each entry point in package.json names its source under this condition. */
const SOURCE = "turnlog-source";
const entries = Object.values<string | Record<string, string>>(manifest.exports).flatMap((entry) =>
  typeof entry === "object" && entry[SOURCE] && entry.default
    ? [{ source: entry[SOURCE], built: entry.default }]
    : [],
);

/** A package that only the checkout has would fail on the first import after an install. */
function checkDeclared(specifier: string, importer: string): void {
  const { dependencies, peerDependencies }: Record<string, unknown> = manifest;
  const names = Object.keys(Object.assign({}, dependencies, peerDependencies));
  if (isBuiltin(specifier) || names.some((name) => `${specifier}/`.startsWith(`${name}/`))) return;
  throw new Error(`${importer} imports ${specifier}: add it to dependencies or peerDependencies`);
}

async function buildModules(): Promise<void> {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: [...entries, { source: "src/cli/main.ts", built: manifest.bin.turnlog }].map(
      ({ source, built }) => ({ in: source, out: relative("dist", built).replace(/\.js$/, "") }),
    ),
    outdir: dist,
    chunkNames: "chunks/[name]-[hash]",
    packages: "external",
    platform: "neutral",
    target: "es2022",
    bundle: true,
    // Entry points share one copy of each class, so `instanceof` holds across them.
    splitting: true,
    metafile: true,
  });
  for (const [file, { imports }] of Object.entries(metafile.outputs)) {
    for (const { path, external } of imports) if (external) checkDeclared(path, file);
  }
}

function buildDeclarations(): void {
  const project = join(root, ".cache/tsconfig.declarations.json");
  const compilerOptions = {
    noEmit: false,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    tsBuildInfoFile: null,
    rootDir: join(root, "src"),
    outDir: join(dist, "types"),
  };
  const files = entries.map(({ source }) => join(root, source));
  writeFileSync(
    project,
    JSON.stringify({ extends: "../tsconfig.browser.json", compilerOptions, files, include: [] }),
  );
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "--project", project], { stdio: ["ignore", 2, 2] });
}

// The service's folder is replaced file by file instead, because it may be in use.
mkdirSync(dist, { recursive: true });
for (const name of readdirSync(dist)) {
  if (name !== "service") rmSync(join(dist, name), { recursive: true });
}
await buildService();
await buildModules();
buildDeclarations();
