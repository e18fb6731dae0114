import { expect, it } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { newTenant } from "../worker.ts";

async function working() {
  const api = await newTenant();
  const session_id = await api.session();
  return { api, session_id, turn: await api.turn(session_id, "go") };
}

it.for([
  [{ allow_permanent: false }, "always"],
  [{ smart_denied: true }, "session"],
  [{ choices: ["once", "deny"] }, "always"],
])("grants no standing approval that %j did not offer", async ([params, choice]) => {
  const { api, session_id, turn } = await working();
  const { request_id } = await turn.ask({ params });
  expect(await api.refusal("approval.respond", { session_id, choice })).toMatchObject({
    status: 400,
    message: expect.stringContaining("once"),
  });

  const lenient = await turn.ask();
  const all = { session_id, choice, all: true, request_id: lenient.request_id };
  expect(await api.call("approval.respond", all)).toEqual({ resolved: 1 });
  expect((await api.call("approval.pending", { session_id })).approvals).toMatchObject([
    { request_id },
  ]);
});

it("lets a turn ask and queue after one that failed with a huge error", async () => {
  const { api, session_id, turn } = await working();
  await turn.complete({ outcome: "failed", error: "x".repeat(LIMITS.waitingLength) });
  await (await api.turn(session_id, "again")).ask();
  expect((await api.call("prompt.submit", { session_id, text: "next" })).status).toBe("queued");
});
