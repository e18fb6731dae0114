import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { root } from "./output.ts";

export interface Bundle {
  /** The sources that left code in it. */
  files: string[];
  minified: number;
  gzipped: number;
}

/** What a page carries for these exports of `turnlog/client`, in bytes. */
export async function bundle(names: string): Promise<Bundle> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    stdin: { contents: `export ${names} from "./src/client/index.ts"`, resolveDir: root },
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
    metafile: true,
  });
  const inputs = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.entries(inputs));
  const files = inputs.filter(([, input]) => input.bytesInOutput > 0).map(([file]) => file);
  const code = Buffer.concat(outputFiles.map(({ contents }) => contents));
  return { files, minified: code.length, gzipped: gzipSync(code).length };
}

if (import.meta.main) {
  for (const names of ["{ Turnlog, Viewer }", "*"]) {
    const { minified, gzipped } = await bundle(names);
    const kb = (bytes: number): string => `${(bytes / 1000).toFixed(1)} KB`;
    console.log(`import ${names}: ${kb(minified)} minified, ${kb(gzipped)} gzipped`);
  }
}
