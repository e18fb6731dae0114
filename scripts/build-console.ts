import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { assetsFolder } from "../src/cli/serve/bundle.ts";
import { replaceFolder, root } from "./output.ts";

const ENTRY = "src/console/main.tsx";

/** Builds the page served at /console, and its files under /console/, named by their content. */
export async function buildConsole(): Promise<void> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [ENTRY],
    tsconfig: "tsconfig.browser.json",
    outdir: join(assetsFolder, "console"),
    publicPath: "/console",
    entryNames: "[name]-[hash]",
    loader: { ".svg": "file", ".png": "file", ".woff2": "file" },
    conditions: ["turnlog-source", "module"],
    format: "esm",
    target: "es2022",
    bundle: true,
    splitting: true,
    minify: true,
    metafile: true,
    write: false,
  });
  let page = readFileSync(join(root, "src/console/index.html"), "utf8");
  for (const [script, { entryPoint, cssBundle, imports }] of Object.entries(metafile.outputs)) {
    if (entryPoint !== ENTRY) continue;
    page = page.replace("./main.tsx", `/console/${basename(script)}`);
    // Saves the round trip in which the browser would learn of them.
    const preloads = imports
      .filter(({ kind }) => kind === "import-statement")
      .map(({ path }) => `<link rel="modulepreload" href="/console/${basename(path)}">`);
    page = page.replace("</head>", `${preloads.join("")}</head>`);
    if (cssBundle) page = page.replace("./main.css", `/console/${basename(cssBundle)}`);
  }
  replaceFolder(assetsFolder, [
    ...outputFiles,
    { path: join(assetsFolder, "console.html"), contents: page },
  ]);
}

if (import.meta.main) await buildConsole();
