import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { Turnlog } from "../../src/client/index.ts";
import { killEachMigration } from "./half-migrated.ts";
import { queryDatabases, startEndpoint } from "./setting.ts";
import { expectedOf, openState, readAll, readShop, STATES, unpackState } from "./stored-state.ts";

const CASES = [
  ...readdirSync(STATES).map((version) => [version, "as it is"]),
  ["0.1.0", "after a kill in each migration"],
];

async function checkShop(url: string, state: string, { key, secret, reads }) {
  const client = new Turnlog({ url, key });
  expect(await readShop(client)).toMatchObject(reads);
  const held = queryDatabases(state, "select distinct profile from sessions where tenant = 'shop'");
  expect(held.map((rows) => `${rows.map(({ profile }) => profile)}`).sort()).toEqual([
    "ann",
    "bob",
  ]);
  const [{ url: feedUrl, types }] = reads.feeds;
  expect(await client.call("feed.subscribe", { url: feedUrl, types })).toMatchObject({ secret });
  // Its branch keeps the file.
  await client.call("session.delete", { session_id: "ann" });
  const { files, usage } = await readShop(client);
  expect(Object.values(files).sort()).toEqual(["What ann owes", "What bob owes"]);
  expect(usage).toMatchObject(reads.usage);
}

it.concurrent.for(CASES)(
  "opens the state that version %s wrote, %s, and carries on its turns",
  { timeout: 180_000 },
  async ([version, how], { onTestFinished }) => {
    const folder = join(STATES, version);
    const state = unpackState(folder);
    if (how !== "as it is") await killEachMigration(state, expectedOf(folder).key);
    const { client, root, url, expected, stop } = await openState(folder, undefined, state);
    const { webhook, reads } = expected;
    const deliveries = vi.fn((_request, response) => response.end());
    const endpoint = await startEndpoint(deliveries);
    onTestFinished(async () => {
      await stop();
      endpoint.stop();
    });

    if (expected.shop) await checkShop(url, state, expected.shop);

    // Version 0.1.0 counted each tool call as a message.
    const toolCalls = (id: string) =>
      reads.sessions[id].transcript.messages
        .flatMap(({ content = [] }) => content)
        .filter(({ type }) => type === "tool").length;
    if (version === "0.1.0") for (const row of reads.rows) row.message_count -= toolCalls(row.id);
    // A later version may add fields.
    expect(await readAll(client)).toMatchObject(reads);
    const { requests: open } = reads.sessions.suspended.state.turn;
    const { id, method, params, tool_call_id, opened_at } = open[0];
    const listed = async () => ({
      requests: (await client.call("request.list", {})).requests,
      succeeded: (await client.call("session.list", { outcome: "succeeded" })).sessions,
    });
    const migrated = await listed();
    expect(migrated).toMatchObject({
      requests: [{ session_id: "suspended", id, method, params, tool_call_id, opened_at }],
      succeeded: [{ session_id: "history", outcome: "succeeded" }],
    });
    const { turns } = await client.call("turn.list", {});
    await root.call("record.rebuild", {});
    expect(await listed()).toEqual(migrated);
    expect((await client.call("turn.list", {})).turns).toEqual(turns);
    const { turn_id, started_at, ended_at, outcome } = reads.sessions.history.state.turn.last;
    expect(turns.map(({ turn_number }) => turn_number)).toEqual([3, 2, 1]);
    expect(turns[0]).toMatchObject({
      session_id: "history",
      turn_id,
      started_at,
      ended_at,
      outcome,
    });

    expect(await client.call("webhook.get", { agent: "hooked" })).toMatchObject({
      url: webhook.url,
    });
    expect(await client.call("webhook.set", { agent: "hooked", url: endpoint.url })).toMatchObject({
      secret: webhook.secret,
    });
    expect(await client.call("turn.claim", {})).toMatchObject({ session_id: "waiting" });

    const session_id = "suspended";
    const { queue, requests } = reads.sessions.suspended.state.turn;
    // A key's receipt lasts a day, and for one of 0.1.0 that day starts when it is opened.
    const repeat = version === "0.1.0" ? { idempotency_key: "queued" } : { message_id: "queued" };
    expect(
      await client.call("prompt.submit", { session_id, text: "queued", ...repeat }),
    ).toMatchObject({ message_id: queue[0].message_id });
    await client.call("request.answer", { id: requests[0].id, result: { choice: "once" } });
    await vi.waitFor(() => expect(deliveries).toHaveBeenCalled(), 10_000);
    const { lease, pending } = await client.call("turn.claim", { agent: "hooked" });
    expect(pending).toMatchObject([{ tool_call_id: "call", result: { choice: "once" } }]);
    await client.call("turn.complete", { session_id, lease, outcome: "succeeded" });
    expect(await client.call("turn.claim", { agent: "hooked" })).toMatchObject({
      prompt: { text: "queued" },
    });
    expect((await client.call("session.search", { query: "queued" })).hits).toHaveLength(1);
  },
);
