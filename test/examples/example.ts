import { spawn } from "node:child_process";
import { once } from "node:events";
import { spokenText, Viewer } from "turnlog/client";
import { onTestFinished } from "vitest";

export const node = (file) => [process.execPath, "--conditions=turnlog-source", file];

/** Runs an example against a service, in a process group of its own, until it prints a line. */
export async function startExample([program, ...args], { url, key }, env = {}) {
  const child = spawn(program, args, {
    env: {
      NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
      PATH: process.env.PATH,
      TURNLOG_URL: url,
      TURNLOG_KEY: key,
      ...env,
    },
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  });
  const ended = once(child, "close");
  const [first] = await Promise.race([once(child.stdout, "data"), ended]);
  if (child.exitCode !== null) throw new Error(`${args.at(-1)} ended with ${child.exitCode}`);
  const stop = async () => {
    process.kill(-child.pid);
    await ended;
  };
  return { line: String(first).trim(), stop };
}

/** Sends a prompt to a new session. */
export async function ask(client, text, agent?) {
  const { session_id } = await client.call("session.create", { agent });
  await client.call("prompt.submit", { session_id, text });
  const viewer = new Viewer(client, session_id);
  onTestFinished(() => viewer.close());
  return {
    session_id,
    viewer,
    async respond(choice) {
      await viewer.until(({ turn }) => turn.status === "waiting" && !turn.current.held);
      await client.call("approval.respond", { session_id, choice });
    },
    async ended() {
      const state = await viewer.until(({ turn }) => turn.last);
      const reply = state.messages.slice(1).map(spokenText).filter(Boolean).join("\n");
      return { ...state, reply, outcome: state.turn.last.outcome };
    },
  };
}
