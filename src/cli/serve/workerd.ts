import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare, type V4WorkerOptions } from "miniflare";

export const HOST = "127.0.0.1";

/** Starts workerd on a state folder. Miniflare ends it when this process exits or is signalled. */
export function startWorkerd(state: string, workers: V4WorkerOptions[]): Miniflare {
  return new Miniflare(
    convertV4MiniflareOptions({
      host: HOST,
      port: 0,
      // Where `wrangler --persist-to` keeps its data.
      resourcePersistencePath: join(state, "v3"),
      cf: false,
      telemetry: { enabled: false },
      logRequests: false,
      workers,
    }),
  );
}
