import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";

async function bundle(names) {
  const { outputFiles, metafile } = await build({
    stdin: { contents: `export ${names} from "./index.ts"`, resolveDir: "src/client" },
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
    metafile: true,
  });
  const inputs = Object.entries(Object.values(metafile.outputs)[0].inputs);
  const files = inputs.filter(([, input]) => input.bytesInOutput > 0).map(([file]) => file);
  return { files, gzipped: gzipSync(outputFiles[0].contents).length };
}

test("the library holds no zod and no server code", async () => {
  const { files } = await bundle("*");
  const allowed = /^src\/(client|protocol|transcript)\/|^node_modules\/standardwebhooks\//;
  expect(files.filter((file) => !allowed.test(file))).toEqual([]);
});

test("a page that only views bundles no agent, in under 10 KB", async () => {
  const { files, gzipped } = await bundle("{ Turnlog, Viewer }");
  expect(files.filter((file) => /node_modules|agent|lease|writer/.test(file))).toEqual([]);
  expect(gzipped).toBeLessThan(10_000);
});
