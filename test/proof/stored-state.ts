import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { downloadFile, Turnlog } from "../../src/client/index.ts";
import { startStrictService } from "./strict/service.ts";

// What the script that writes a stored state and the test that opens it agree on.

export const STATES = join(import.meta.dirname, "../fixtures/states");
export const LARGE_TEXT = "spilled 👍 ".repeat(40_000);

/** Everything that a state says through the API. The large text is named, to keep the file small. */
export async function readAll(client: Turnlog) {
  const sessions = {};
  const { sessions: rows } = await client.call("session.list", {});
  for (const { id } of rows) {
    sessions[id] = {
      state: await client.call("session.get", { session_id: id }),
      transcript: await client.call("message.list", { session_id: id }),
      context: await client.call("message.context", { session_id: id }),
      log: await client.call("storage:sessionEvent.getEvents", {
        sessionId: id,
        options: { limit: 1000 },
      }),
    };
  }
  const all = {
    rows,
    sessions,
    search: await client.call("session.search", { query: "question" }),
    usage: await client.call("usage.report", { group_by: "session" }),
  };
  return JSON.parse(JSON.stringify(all).replaceAll(LARGE_TEXT, "LARGE_TEXT"));
}

/** What the tenant `shop` has of all that came after 0.1.0, leaving out what moves with the clock. */
export async function readShop(client: Turnlog) {
  const { sessions } = await client.call("session.list", { include_subagents: true });
  const files = {};
  const messages = {};
  for (const { session_id } of sessions) {
    messages[session_id] = (await client.call("message.list", { session_id })).messages;
    for (const file of messages[session_id].flatMap((message) => message.files ?? []))
      files[session_id] = new TextDecoder().decode(await downloadFile(client, session_id, file));
  }
  const { budgets } = await client.call("budget.get", { profile: "ann" });
  const { feeds } = await client.call("feed.list", {});
  return {
    sessions,
    messages,
    files,
    budgets: budgets.map(({ used: _used, resets_at: _resets, ...limits }) => limits),
    feeds: feeds.map(({ id, url, types, headers }) => ({ id, url, types, headers })),
    search: await client.call("session.search", { query: "invoice" }),
    usage: await client.call("usage.report", { group_by: "session" }),
    turns: await client.call("turn.list", {}),
    schedules: await client.call("schedule.list", {}),
    feedback: await client.call("feedback.list", {}),
    retention: await client.call("retention.get", {}),
  };
}

export const expectedOf = (folder: string) =>
  JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));

/** Gives a temporary copy of a stored state. */
export function unpackState(folder: string) {
  const state = mkdtempSync(join(tmpdir(), "turnlog-"));
  execFileSync("tar", ["-xzf", join(folder, "state.tar.gz"), "-C", state]);
  return state;
}

/** Starts the service on a copy of a stored state, which `stop` removes. */
export async function openState(folder: string, shards?: number, state = unpackState(folder)) {
  const expected = expectedOf(folder);
  const service = await startStrictService({ state, shards });
  return {
    expected,
    state,
    url: service.url,
    client: new Turnlog({ url: service.url, key: expected.key, retryMs: 0 }),
    root: new Turnlog(service),
    async stop() {
      await service.stop();
      rmSync(state, { recursive: true });
    },
  };
}
