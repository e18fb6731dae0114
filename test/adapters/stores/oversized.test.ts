import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { TurnlogSession } from "../../../src/adapters/openai-agents/index.ts";
import { encode } from "../../../src/adapters/store/codec.ts";
import { downloadFile, importSession } from "../../../src/client/index.ts";
import { connect, customerView, transcript } from "./setup.ts";

const { client } = connect();
const open = (sessionId, via = client) => new TurnlogSession({ client: via, sessionId });
const branch = async (session_id) =>
  (await client.call("session.branch", { session_id })).session_id;

/** A client for which a request is too large unless its texts are at most a kilobyte long. */
function withSmallRequests() {
  const error = { code: 4130, kind: "tooLarge", message: "too large" };
  return connect((send, { method, sent }) =>
    method === "message.batch" && sent > 30_000
      ? Response.json({ error }, { status: 413 })
      : send(),
  ).client;
}

const user = (n) => ({ role: "user", content: `${n} `.repeat(4000) });
const items = [{ role: "system", content: "SECRET ".repeat(1000) }, ...[1, 2, 3, 4, 5].map(user)];

test("short items that are sent ahead outlive their session in a branch and a copy, and stay hidden", async () => {
  const session_id = crypto.randomUUID();
  await open(session_id, withSmallRequests()).addItems(items);
  const exported = await client.call("session.export", { session_id });
  const copies = [await branch(session_id), (await importSession(client, exported)).session_id];
  await client.call("session.delete", { session_id });
  for (const id of copies) {
    const { client: counting, calls } = connect();
    expect(isDeepStrictEqual(await open(id, counting).getItems(), items)).toBe(true);
    expect(calls).toHaveLength(2);
  }
  const seen = await customerView(client, copies[0]);
  const uris = [...new Set(seen.match(/turnlog:fil_\w+/g))];
  expect(uris).toHaveLength(1);
  const bundle = Buffer.from(await downloadFile(client, copies[0], uris[0]));
  expect(`${seen}${bundle}`.includes("SECRET")).toBe(false);
  expect(seen).not.toContain(
    (await transcript(client, copies[0]))[0].metadata.openaiAgents.item.key,
  );
});

test("what 0.1.0 sent ahead outlives its session in a branch, and in a branch of that", async () => {
  const { session_id } = await client.call("session.create", {});
  const item = { role: "user", content: "long ".repeat(500_000) };
  const [json, digest] = [await encode(item), "ab".repeat(16)];
  const events = [json.slice(0, 2 ** 21), json.slice(2 ** 21)].map((text, n) => ({
    ...{ sessionId: session_id, eventId: `${digest}:${n}`, timestamp: 1 },
    ...{ type: "store.piece", payload: { text } },
  }));
  await client.call("storage:sessionEvent.appendMany", { events });
  const metadata = { openaiAgents: { at: 0, item: { session_id, digest, pieces: 2 } } };
  for (const id of ["m1", "m2"]) {
    const message = { id, type: "user", time: { created: 1 }, text: "long", metadata };
    await client.call("message.append", { session_id, message });
  }
  const child = await branch(session_id);
  const grandchild = await branch(child);
  for (const id of [session_id, child]) await client.call("session.delete", { session_id: id });
  expect(isDeepStrictEqual(await open(grandchild).getItems(), [item, item])).toBe(true);
  expect((await customerView(client, grandchild)).length).toBeLessThan(20_000);
});

test.for([
  ["was deleted", (session_id) => client.call("session.delete", { session_id })],
  [
    "a turn is writing",
    (session_id) => client.call("turn.start", { session_id, prompt: { text: "Go" } }),
  ],
])("an oversized write is refused in plain words: %s", async ([words, block]) => {
  const { session_id } = await client.call("session.create", {});
  await block(session_id);
  const writing = open(session_id, withSmallRequests()).addItems([user("x".repeat(10))]);
  await expect(writing).rejects.toThrow(words);
});
