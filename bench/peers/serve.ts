import { join } from "node:path";
import { parseArgs } from "node:util";
import { DurableStreamTestServer } from "@durable-streams/server";
import { build } from "esbuild";
import { readManifest } from "../../src/cli/serve/bundle.ts";
import { HOST, startWorkerd } from "../../src/cli/serve/workerd.ts";

// Runs one peer in a process of its own, with the flags and the first line of `turnlog serve`.

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    state: { type: "string", default: "" },
    port: { type: "string" },
    json: { type: "boolean" },
  },
});

async function onWorkerd(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, "worker.js")],
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    format: "esm",
    bundle: true,
    write: false,
  });
  const classes = ["Floor", "AgentsStreams", "AgentsSessions"];
  const workerd = startWorkerd(values.state, [
    {
      name: "peers",
      compatibilityDate: readManifest().worker.compatibilityDate,
      modules: true,
      script: outputFiles[0]?.text ?? "",
      durableObjects: Object.fromEntries(
        classes.map((className) => [className, { className, useSQLite: true }]),
      ),
      unsafeDirectSockets: [{ host: HOST, port: 0 }],
    },
  ]);
  return (await workerd.unsafeGetDirectURL("peers")).origin;
}

const url = await (positionals[0] === "workerd"
  ? onWorkerd()
  : new DurableStreamTestServer({ host: HOST, port: 0, dataDir: values.state }).start());
console.log(JSON.stringify({ url }));
