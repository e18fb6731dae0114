import { expect, it } from "vitest";
import { gist, newTenant } from "../worker.ts";

it("resets a viewer that had seen all of a log before it was erased, and sends no epoch", async () => {
  const api = await newTenant();
  const sessionId = await api.session();
  const { seq } = await api.exchange(sessionId, "old", "news");
  await api.call("storage:sessionEvent.deleteBySession", { sessionId });
  await api.exchange(sessionId, "fresh", "start");
  const viewer = await api.watch(sessionId, { cursor: seq });
  expect(viewer.frames[0].method).toBe("reset");
  expect(gist(viewer.transcript.messages)).toEqual(["fresh", "start", "idle"]);
});

it("never answers a branch with another session that its key made", async () => {
  const api = await newTenant();
  const [first, second] = await Promise.all(
    ["a", "b"].map((text) => api.session({ messages: [{ role: "user", text }] })),
  );
  await api.session({ idempotency_key: "created" });
  await api.call("session.branch", { session_id: first, idempotency_key: "branched" });
  for (const idempotency_key of ["created", "branched"])
    expect(
      (await api.refusal("session.branch", { session_id: second, idempotency_key })).status,
    ).toBe(409);
});
