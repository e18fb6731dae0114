import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Turnlog } from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { methods } from "../../src/protocol/methods/index.ts";
import { runTool } from "./large-loads.ts";
import { figures, IS_LONG } from "./setting.ts";
import { startStrictService } from "./strict/service.ts";

// A small call can read much. So each method is called in four sessions at once, each of which has
// the largest prompt next to the largest result of a tool, in text of two bytes a character.

const TEXT = `’${"x".repeat(9997)}`.repeat(Math.floor(LIMITS.requestBytes / 10_000) - 1);
const message_id = "msg_1";

/** These erase, or need more than a session, though their schemas do not say so. */
const LEFT_OUT = /delete|import|merge|^turn\.start|^session\.(undo|close|cwd\.set)$|^llm|respond/;
const NEED_ONLY_A_SESSION = Object.entries(methods)
  .filter(([, { params }]) => "session_id" in (params.shape ?? {}))
  .filter(
    ([name, { params }]) => !LEFT_OUT.test(name) && params.safeParse({ session_id: "a" }).success,
  )
  .map(([name]) => [name, {}]);

const KEEPING = [
  ...NEED_ONLY_A_SESSION,
  ["session.search", { query: "xx" }],
  ["session.branch", { message_id }],
  ["session.branch", { count: 2, omit_messages: true }],
  ["session.compress", { dry_run: true, keep_turns: 0 }],
  ["message.get", { message_id }],
  ["turn.start", { prompt: { text: "More" } }],
  ["session.resume", {}],
  ["session.steer", { text: "Also this" }],
  ["session.interrupt", {}],
];

/** Each of these takes the large messages out of the context, so it gets sessions of its own. */
const REMOVING = [
  ["session.rewind", { message_id }],
  ["session.undo", {}],
  ["message.batch", { changes: [{ op: "clear" }] }],
  ["prompt.submit", { text: "Instead", truncate_before_message_id: message_id }],
  ["session.compress", { fallback: true, keep_turns: 0 }],
];

describe.runIf(IS_LONG)("in four sessions of 32 MiB at once", { timeout: 900_000 }, () => {
  let [service, client, shared] = [];
  let made = 0;
  const spare: string[][] = [];

  const largeSessions = () =>
    Promise.all(
      Array.from({ length: 4 }, async () => {
        const session_id = `large-${made++}`;
        await client.call("session.create", { session_id });
        const lease = await runTool(client, session_id, TEXT, { message_id, text: TEXT });
        await client.call("turn.complete", { session_id, lease, outcome: "succeeded" });
        return session_id;
      }),
    );

  async function expectFit(ids, method, params) {
    await service.peaks();
    await Promise.all(ids.map((session_id) => client.call(method, { session_id, ...params })));
    expect(service.breaches()).toEqual([]);
    figures("large methods", { method, ...(await service.peaks()) });
  }

  beforeAll(async () => {
    service = await startStrictService();
    client = new Turnlog({ ...service, retryMs: 600_000 });
    shared = await largeSessions();
    for (const _ of REMOVING) spare.push(await largeSessions());
    await service.weighOften();
  }, 900_000);
  afterAll(() => service.stop());

  it.for(KEEPING)("fits %s with %j", ([method, params]) => expectFit(shared, method, params));

  it.for(REMOVING)("fits %s with %j", ([method, params]) => expectFit(spare.pop(), method, params));
});
