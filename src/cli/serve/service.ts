import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { URL_FILE } from "../local.ts";
import { assetsFolder, bundleFolder, readManifest, workerFile } from "./bundle.ts";
import { migrate } from "./migrate.ts";
import { claimState, localRootKey } from "./state.ts";
import { HOST, startWorkerd } from "./workerd.ts";

/** Runs the Worker until this process ends, and resolves with its address once it listens. */
export type Runtime = (options: {
  port: number;
  state: string;
  vars: Record<string, string>;
}) => Promise<string>;

export interface Service {
  url: string;
  key: string;
  state: string;
}

/** workerd's own socket to the Worker, with nothing in front. */
const direct: Runtime = async ({ port, state, vars }) => {
  const { worker } = readManifest();
  const workerd = startWorkerd(state, [
    {
      ...worker,
      modulesRoot: bundleFolder,
      modules: [{ type: "ESModule", path: workerFile }],
      bindings: { ...worker.bindings, ...vars },
      serviceBindings: { ...worker.serviceBindings, ASSETS: "assets" },
      unsafeDirectSockets: [{ host: HOST, port }],
    },
    // Apart, because Miniflare puts a router in front of any Worker that has assets.
    {
      name: "assets",
      compatibilityDate: worker.compatibilityDate,
      modules: true,
      script: "export default {}",
      assets: { directory: assetsFolder },
    },
  ]);
  return (await workerd.unsafeGetDirectURL(worker.name)).origin;
};

async function checkPort(port: number): Promise<void> {
  const probe = createServer().listen(port, HOST);
  await once(probe, "listening").catch((cause: NodeJS.ErrnoException) => {
    const problem = cause.code === "EADDRINUSE" ? "is in use" : `cannot be opened (${cause.code})`;
    throw new Error(`port ${port} ${problem}. Choose another with --port.`, { cause });
  });
  probe.close();
}

/** Every TURNLOG_* variable that is set, but for the two that tell a client where to connect. */
function settings(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) =>
      value && /^TURNLOG_(?!URL$|KEY$)/.test(name) ? [[name, value]] : [],
    ),
  );
}

export async function runService(port: number, folder: string, run = direct): Promise<Service> {
  const state = resolve(folder);
  await checkPort(port);
  claimState(state);
  const key = process.env.TURNLOG_ROOT_KEY || localRootKey(state);
  await migrate(state);
  const vars = { ...settings(), TURNLOG_ROOT_KEY: key, TURNLOG_LOCAL: "true" };
  const url = await run({ port, state, vars });
  writeFileSync(join(state, URL_FILE), `${url}\n`);
  return { url, key, state };
}
