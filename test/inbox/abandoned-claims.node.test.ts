import { expect, inject, it } from "vitest";
import { Turnlog } from "../../src/client/index.ts";

it("gives no turn to a long poll whose caller has gone", async () => {
  const { url, key } = inject("service");
  const client = new Turnlog({ url, key });
  const agent = crypto.randomUUID();
  for (let polls = 0; polls < 3; polls++) {
    const leaving = new AbortController();
    await fetch(`${url}/rpc/turn.claim`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}` },
      body: JSON.stringify({ agent, wait_ms: 60_000 }),
      signal: leaving.signal,
    });
    leaving.abort();
  }
  const { session_id } = await client.call("session.create", { agent });
  await client.call("prompt.submit", { session_id, text: "go" });
  expect(await client.call("turn.claim", { agent, wait_ms: 15_000 })).toMatchObject({
    session_id,
    attempt: 1,
  });
});

it("does not probe the caller of a poll that found nothing", async () => {
  const { url, key } = inject("service");
  const body = JSON.stringify({ agent: crypto.randomUUID(), wait_ms: 1 });
  const headers = { authorization: `Bearer ${key}` };
  const reply = await fetch(`${url}/rpc/turn.claim`, { method: "POST", headers, body });
  expect(await reply.text()).toMatch(/^ {0,2}\{"turn_id":null\}$/);
});
