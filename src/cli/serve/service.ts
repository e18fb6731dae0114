import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { DEFAULT_HOST, URL_FILE } from "../local.ts";
import { assetsFolder, bundleFolder, localWorker, workerFile } from "./bundle.ts";
import { countDatabases, followDatabases } from "./databases.ts";
import { migrate } from "./migrate.ts";
import { claimState, localRootKey } from "./state.ts";
import { startWorkerd } from "./workerd.ts";

interface Address {
  host: string;
  port: number;
}

/** Where this machine reaches a service that listens at an address. */
export function urlOf({ host, port }: Address): string {
  const own = { "0.0.0.0": DEFAULT_HOST, "::": "::1" }[host] ?? host;
  return new URL(`http://${own.includes(":") ? `[${own}]` : own}:${port}`).origin;
}

interface Running {
  url: string;
  stop(): Promise<void>;
}

/** Runs the Worker until this process ends, and resolves with its address once it listens. */
export type Runtime = (
  options: Address & {
    state: string;
    vars: Record<string, string>;
    databases: number;
  },
) => Promise<Running>;

export interface Service {
  url: string;
  key: string;
  state: string;
}

/** workerd's own socket to the Worker, with nothing in front. */
export async function direct(
  { host, port, state, vars, databases }: Parameters<Runtime>[0],
  modules = [{ type: "ESModule" as const, path: workerFile }],
): Promise<Running> {
  const worker = localWorker(databases);
  const workerd = startWorkerd(state, [
    {
      ...worker,
      modulesRoot: bundleFolder,
      modules,
      bindings: { ...worker.bindings, ...vars },
      serviceBindings: { ...worker.serviceBindings, ASSETS: "assets" },
      unsafeDirectSockets: [{ host, port }],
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
  const bound = Number((await workerd.unsafeGetDirectURL(worker.name)).port || 80);
  return { url: urlOf({ host, port: bound }), stop: () => workerd.dispose() };
}

async function checkPort({ host, port }: Address): Promise<void> {
  const probe = createServer().listen(port, host);
  await once(probe, "listening").catch((cause: NodeJS.ErrnoException) => {
    if (cause.code === "EADDRNOTAVAIL")
      throw new Error(`${host} is not an address of this machine. Choose another with --host.`, {
        cause,
      });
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

export async function runService(
  address: Address,
  folder: string,
  run: Runtime = direct,
  shards?: number,
): Promise<Service> {
  const state = resolve(folder);
  await checkPort(address);
  claimState(state);
  const key = process.env.TURNLOG_ROOT_KEY || localRootKey(state);
  // Once other machines can connect, it has a deployment's rules: HTTPS for deliveries, and rate limits.
  const isLocal = /^(127\.|::1$)/.test(address.host);
  const vars = { TURNLOG_LOCAL: String(isLocal), ...settings(), TURNLOG_ROOT_KEY: key };
  let running: Running = { url: "", stop: async () => undefined };
  // As a deploy does, adding a database closes every socket, and clients resume.
  await followDatabases(state, countDatabases(state, shards), async (databases) => {
    const port = running.url ? Number(new URL(running.url).port || 80) : address.port;
    await running.stop();
    await migrate(state, databases);
    running = await run({ ...address, port, state, vars, databases });
  });
  const { url } = running;
  // This starts what is left of an upgrade, as the first call that needs it would.
  await fetch(`${url}/health`, { method: "HEAD" }).catch(() => undefined);
  writeFileSync(join(state, URL_FILE), `${url}\n`);
  return { url, key, state };
}
