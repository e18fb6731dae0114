import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

const CLI = join(import.meta.dirname, "../src/cli/main.ts");

interface Options {
  port?: number;
  /** Kept after `stop()`. Without it, a temporary folder is made and then removed. */
  state?: string;
  /** The Worker's TURNLOG_* variables. Those of the test's own environment are left out. */
  vars?: Record<string, string>;
  /** What to run in place of `turnlog serve`; it takes the same flags. */
  command?: string[];
  cwd?: string;
  /** How many databases hold the record. */
  shards?: number;
}

/** Below the ports that the system hands out, so that no other test is given it while its service is down. */
async function freePort() {
  const port = randomInt(12_000, 32_000);
  const probe = createServer().listen(port, "127.0.0.1");
  return once(probe, "listening").then(
    () => once(probe.close(), "close").then(() => port),
    freePort,
  );
}

export async function isListening(port: number, host = "127.0.0.1") {
  const socket = connect(port, host);
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Runs `turnlog serve` on the last build, in a process group of its own. */
export async function startService(options: Options = {}) {
  const state = options.state ?? mkdtempSync(join(process.env.TEST_STATES ?? tmpdir(), "turnlog-"));
  const [program, ...args] = options.command ?? [process.execPath, CLI, "serve"];
  if (options.shards) args.push("--shards", `${options.shards}`);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("TURNLOG_"));
  let port = options.port ?? (await freePort());
  let child: ChildProcess | undefined;
  let output = "";

  function start() {
    const from = output.length;
    const started = spawn(program, [...args, "--json", "--port", `${port}`, "--state", state], {
      env: { ...Object.fromEntries(inherited), ...options.vars },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      cwd: options.cwd,
      detached: true,
    });
    child = started;
    return new Promise<{ url: string; key: string }>((resolve, reject) => {
      for (const stream of [started.stdout, started.stderr]) {
        stream.setEncoding("utf8").on("data", (text) => {
          output += text;
        });
      }
      started.stdout.on("data", function ready() {
        const line = output.slice(from).match(/\{"url".*\n/);
        if (!line) return;
        started.stdout.off("data", ready);
        resolve(JSON.parse(line[0]));
      });
      started.on("error", reject);
      started.on("close", () => reject(new Error(`The service ended:\n${output.slice(from)}`)));
    });
  }

  async function end(signal: NodeJS.Signals) {
    if (!child || child.exitCode !== null || child.signalCode) return;
    const closed = once(child, "close");
    process.kill(-child.pid, signal);
    await closed;
    // workerd is a grandchild, so only its port shows that it has gone too.
    while (await isListening(port, new URL(url).hostname)) await setTimeout(5);
  }

  function removeState() {
    if (!options.state) rmSync(state, { recursive: true, force: true });
  }

  const { url, key } = await start().catch((error) => {
    removeState();
    throw error;
  });
  port = Number(new URL(url).port);

  return {
    url,
    key,
    state,
    /** SIGKILL, workerd included. */
    kill: () => end("SIGKILL"),
    /** Kills the service if it is running, and starts it on the same port and state. */
    async restart() {
      await end("SIGKILL");
      await start();
    },
    async stop() {
      await end("SIGTERM");
      removeState();
    },
    logs: () => output,
  };
}
