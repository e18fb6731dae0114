import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { Turnlog } from "../../src/client/index.ts";
import { startService } from "../service.ts";
import { startEndpoint } from "./setting.ts";
import { readAll, STATES } from "./stored-state.ts";

it.for(readdirSync(STATES))(
  "opens the state that version %s wrote, and carries on its turns",
  async (version) => {
    const { key, webhook, reads } = JSON.parse(
      readFileSync(join(STATES, version, "expected.json"), "utf8"),
    );
    const state = mkdtempSync(join(tmpdir(), "turnlog-"));
    execFileSync("tar", ["-xzf", join(STATES, version, "state.tar.gz"), "-C", state]);
    const service = await startService({ state });
    const deliveries = vi.fn((_request, response) => response.end());
    const endpoint = await startEndpoint(deliveries);
    onTestFinished(async () => {
      await service.stop();
      endpoint.stop();
      rmSync(state, { recursive: true });
    });
    const client = new Turnlog({ url: service.url, key, retryMs: 0 });

    // A later version may add fields.
    expect(await readAll(client)).toMatchObject(reads);
    expect(await client.call("webhook.get", { agent: "hooked" })).toMatchObject({
      url: webhook.url,
    });
    expect(await client.call("webhook.set", { agent: "hooked", url: endpoint.url })).toMatchObject({
      secret: webhook.secret,
    });
    expect(await client.call("turn.claim", {})).toMatchObject({ session_id: "waiting" });

    const session_id = "suspended";
    const { queue, requests } = reads.sessions.suspended.state.turn;
    expect(
      await client.call("prompt.submit", { session_id, text: "queued", idempotency_key: "queued" }),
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
