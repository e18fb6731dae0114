import { randomUUID } from "node:crypto";
import type { Message } from "../src/protocol/messages.ts";
import type { Http } from "./http.ts";
import { times } from "./measure.ts";

const WORDS =
  "the agent reads a file then runs tests and explains what went wrong in plain words".split(" ");

export function prose(seed: number, length: number): string {
  const words = times(
    Math.ceil(length / 5),
    (n) => WORDS[(seed * 7 + n * (seed % 5) + n) % WORDS.length],
  );
  return `${words.join(" ")} ref${seed}`;
}

/** Prompts and replies by turns; every fifth reply has a tool call. */
export function messageAt(n: number, replyLength = 400): Message {
  const [id, created] = [`msg_${n}`, 1_790_000_000_000 + 1000 * n];
  if (n % 2 === 0) return { id, type: "user", time: { created }, text: prose(n, 80) };
  const time = { created, completed: created };
  const state = {
    status: "completed" as const,
    input: { path: "a.ts" },
    content: [{ type: "text" as const, text: prose(n, 200) }],
  };
  return {
    ...{
      id,
      type: "assistant",
      time,
      agent: "default",
      model: { id: "large", providerID: "bench" },
    },
    content: [
      { type: "text", text: prose(n, replyLength) },
      ...(n % 10 === 1
        ? [{ type: "tool" as const, id: `call_${n}`, name: "read", state, time }]
        : []),
    ],
    cost: 0.001,
    tokens: { input: 100, output: 50, reasoning: 0, cache: { read: 0, write: 0 } },
  };
}

/** Imports a session of this many messages, which is one event each. */
export async function sessionOf(http: Http, messages: number, replyLength = 400): Promise<string> {
  const session_id = `ses_${randomUUID()}`;
  const pageSize = Math.min(2000, Math.ceil(2_000_000 / replyLength));
  for (let offset = 0; offset < messages; offset += pageSize) {
    const page = times(Math.min(pageSize, messages - offset), (n) =>
      messageAt(offset + n, replyLength),
    );
    const place = offset === 0 ? { info: { id: session_id } } : { session_id, offset };
    await http.call("session.import", {
      ...place,
      messages: page,
      more: offset + pageSize < messages,
    });
  }
  return session_id;
}

/** Resolves when the D1 record holds every write so far. */
export function recordCaughtUp(http: Http): Promise<unknown> {
  return http.call("session.list", { limit: 1 });
}

export async function startTurn(
  http: Http,
  session_id: string,
): Promise<{ session_id: string; lease: string }> {
  const turn = await http.call("turn.start", {
    session_id,
    prompt: { text: "go" },
    lease_ms: 900_000,
    context: false,
  });
  return { session_id, lease: turn.turn_id === null ? "" : turn.lease };
}

export const delta = (text: string) => ({ type: "session.text.delta", payload: { delta: text } });
