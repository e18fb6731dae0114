import { randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { lines, newSession, service } from "../../client/fixture.ts";
import { spawnIsolated } from "../../namespace.ts";
import { startModel } from "./model.ts";

interface Call {
  name: string;
  input: object;
}

interface Launch {
  /** A worker for this agent name. It also finds these options, as JSON, in `WORKER`. */
  command(options: { agent: string; leaseMs: number; approver?: "staff" }): string[];
  env?: Record<string, string>;
  /** Servers of the driver's own that the worker must reach. */
  urls?: string[];
  stop?(): unknown;
}

/** How an adapter plugs into the scenarios: the default export of a file in `drivers/`. */
export interface Driver {
  /** Its row in docs/adapters.md. */
  name: string;
  /** Its agent could not be installed. */
  isMissing?: boolean;
  /** The scenarios that its protocol rules out, each with the sentence that the docs give. */
  cannot?: Record<string, string>;
  /** Its protocol shows a model call only by its output. */
  infersCalls?: boolean;
  /** A call that returns a file's text, and needs no approval. */
  read(path: string): Call;
  /** A call that writes `x` to a new file, and needs an approval. */
  write(path: string): Call;
  /** `folder` is the workers' directory and their home. */
  start(place: { modelUrl: string; folder: string }): Launch | Promise<Launch>;
}

/** The model and the workers of one adapter. Each worker runs with loopback alone. */
export async function startStage(driver: Driver) {
  const model = await startModel();
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "turnlog-scenario-")));
  const launch = await driver.start({ modelUrl: model.url, folder });
  const workers = [];

  async function startWorker(more = {}) {
    const options = { agent: randomUUID(), leaseMs: 30_000, ...more };
    const worker = await spawnIsolated(launch.command(options), {
      urls: [service.url, model.url, ...(launch.urls ?? [])],
      cwd: folder,
      env: {
        PATH: process.env.PATH,
        HOME: folder,
        TURNLOG_URL: service.url,
        TURNLOG_KEY: service.key,
        MODEL_URL: model.url,
        WORKER: JSON.stringify(options),
        ...launch.env,
      },
    });
    workers.push(worker);
    return { ...worker, agent: options.agent };
  }

  /** On a failure, says what the workers printed. */
  const until = (check) =>
    vi.waitUntil(check, { timeout: 60_000, interval: 50 }).catch(() => {
      throw new Error(`Still waiting for ${check}\n${workers.map((it) => it.output()).join("\n")}`);
    });

  let shared: ReturnType<typeof startWorker>;

  /** A session whose first prompt is sent, and which the model answers with these replies. */
  async function begin(replies, { agent = undefined, prompt = {} } = {}) {
    if (!agent) shared ??= startWorker();
    agent ??= (await shared).agent;
    const { tag, requests } = model.script(...replies);
    const session = await newSession(undefined, { agent });
    await session.call("prompt.submit", { text: `Begin ${tag}`, ...prompt });
    const state = () => session.call("session.get");
    const ends = async () => (await session.messages()).filter(({ type }) => type === "idle");
    return {
      ...session,
      requests,
      /** What the turns said and did, and how they ended. */
      said: async () => lines((await session.messages()).slice(1)).filter(Boolean),
      says: (words) => until(async () => (await session.lines()).join().includes(words)),
      ended: (turns = 1) => until(async () => (await ends())[turns - 1]),
      request: () => until(async () => (await state()).turn.requests[0]),
      usage: async () => (await state()).session.usage,
    };
  }

  return {
    driver,
    begin,
    until,
    startWorker,
    newPath: () => join(folder, `${randomUUID()}.txt`),
    async stop() {
      await Promise.all(workers.map((worker) => worker.kill()));
      await launch.stop?.();
      model.stop();
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
