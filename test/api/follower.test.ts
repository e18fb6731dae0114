import { env } from "cloudflare:workers";
import { afterEach, expect, it, vi } from "vitest";
import { Follower } from "../../src/api/follower.ts";
import { CLOSE } from "../../src/protocol/subscription.ts";
import { newTenant, root, until } from "../worker.ts";

afterEach(() => vi.useRealTimers());

const credentials = {
  async "key is revoked"(tenant: string) {
    const { id } = await root.call("key.create", { tenant, name: "viewer" });
    return [{ kind: "key", tenant, keyId: id }, () => root.call("key.revoke", { id })];
  },
  async "token expires"(tenant: string) {
    const expiresAt = Date.now() + 60_000;
    return [{ kind: "token", tenant, scope: "read", expiresAt }, () => vi.setSystemTime(expiresAt)];
  },
};

it.for(Object.keys(credentials))(
  "gives a reader that had stalled nothing new once its %s",
  async (ending) => {
    const api = await newTenant();
    const sessionId = await api.session();
    const [principal, end] = await credentials[ending](api.tenant);
    // With no room in its queue, it lets go of the session at the first frame.
    const follower = await Follower.open(env, principal, sessionId, {}, { queueLength: 0 });
    await until(async () => expect((await api.call("session.active_list")).sessions).toEqual([]));
    await end();
    await api.exchange(sessionId, "written later", "and answered");

    const seen = [];
    for await (const frame of follower.frames(1000)) {
      seen.push(frame?.method);
      if (seen.length > 1) break;
    }
    expect(seen).toEqual(["snapshot"]);
    expect(follower.closeCode).toBe(CLOSE.credential);
  },
);

it("follows a large frame with nothing at once, so that a reader's loop lets go of it", async () => {
  const api = await newTenant();
  const sessionId = await api.session();
  await api.exchange(sessionId, "x".repeat(200_000), "short");
  const follower = await Follower.open(env, { kind: "root", tenant: api.tenant }, sessionId, {});
  const frames = follower.frames(600_000);
  const { value: snapshot } = await frames.next();
  expect(snapshot.takeText().length).toBeGreaterThan(200_000);
  expect(snapshot.takeText()).toBe("");
  expect(await frames.next()).toEqual({ value: undefined, done: false });
  await frames.return(undefined);
});
