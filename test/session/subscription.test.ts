import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import * as fc from "fast-check";
import { beforeEach, expect, it, vi } from "vitest";
import {
  delta,
  gist,
  newTenant,
  request,
  toolCall,
  toolResult,
  until,
  userMessage,
} from "../worker.ts";

let api;
let id: string;
beforeEach(async () => {
  api = await newTenant();
  id = await api.session();
});

const methodsOf = (viewer) => viewer.frames.map(({ method }) => method);

/** Rings the alarm as it will ring once the deltas are old enough to drop. */
async function dropDeltas(session: string) {
  const now = Date.now;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 6 * 60_000);
  await until(async () => {
    await runDurableObjectAlarm(api.stub(session));
    expect(await api.sql(session, "select seq from log where deltas > 0")).toEqual([]);
  }).finally(() => clock.mockRestore());
}

it("starts with the newest page and the live turn", async () => {
  for (let n = 0; n < 60; n++)
    await api.call("message.append", { session_id: id, message: userMessage(`m${n}`) });
  const turn = await api.turn(id, "go");
  await turn.append([delta("so ")]);
  await turn.append([delta("far")]);
  const viewer = await api.watch(id);
  expect(methodsOf(viewer)).toEqual(["snapshot", "synced"]);
  const { messages, next_cursor: cursor, turn: state } = viewer.frames[0].params;
  expect(state.status).toBe("working");
  const older = await api.call("message.list", { session_id: id, cursor });
  expect([...older.messages.toReversed(), ...messages]).toEqual(await api.messages(id));
  expect(gist(messages).at(-1)).toBe("so far");
});

it("resets a viewer whose cursor is ahead, or whose log was erased", async () => {
  await api.exchange(id, "hi", "hello");
  expect(methodsOf(await api.watch(id, { cursor: 999 }))).toEqual(["reset", "snapshot", "synced"]);
  const viewer = await api.watch(id);
  const { cursor, epoch } = viewer;
  await api.call("storage:sessionEvent.deleteBySession", { sessionId: id });
  await until(() => expect(methodsOf(viewer).slice(2)).toEqual(["reset", "snapshot", "synced"]));
  expect(viewer.transcript.messages).toEqual([]);
  expect(methodsOf(await api.watch(id, { cursor, epoch }))).toEqual([
    "reset",
    "snapshot",
    "synced",
  ]);
});

it("takes its own session's methods, within its credential's scope", async () => {
  const viewer = await (await api.token({ scope: "chat", session_id: id })).watch(id);
  expect((await viewer.call("prompt.submit", { text: "hi" })).result.status).toBe("streaming");
  expect(gist(viewer.transcript.messages)).toEqual(["hi"]);
  expect((await viewer.call("turn.start")).error.code).toBe(4403);
  expect((await viewer.call("message.list", { session_id: "other" })).error.code).toBe(-32600);
  viewer.socket.send("{");
  viewer.socket.send("ping");
  await until(() =>
    expect(viewer.frames.map((frame) => frame.error?.code ?? frame.method)).toEqual(
      expect.arrayContaining([-32700, "pong"]),
    ),
  );
});

it("ends with its token, and with its session", async () => {
  const brief = await (await api.token({ scope: "read", session_id: id, ttl_s: 1 })).watch(id);
  const lasting = await api.watch(id);
  await until(() => expect(brief.closed).toEqual({ code: 4401 }));
  await api.call("session.delete", { session_id: id });
  await until(() => expect(lasting.closed).toEqual({ code: 4404 }));
});

it("is served as an event stream that resumes from Last-Event-ID", async () => {
  const { seq } = await api.exchange(id, "first", "one");
  const { credential } = await api.token({ scope: "read", session_id: id });
  const response = await request(`/sessions/${id}/events?token=${credential}&after=0`, {
    headers: { "last-event-id": `${seq}` },
  });
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const last = await api.exchange(id, "second", "two");
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes(`id: ${last.seq}\n`) && text.endsWith("\n\n")) break;
  }
  const frames = [...text.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json));
  const seqs = frames.flatMap(({ params }) => params.events ?? []).map((event) => event.seq);
  expect(seqs).toEqual(Array.from({ length: last.seq - seq }, (_, n) => seq + n + 1));
});

it("costs one row for each commit of deltas", async () => {
  const turn = await api.turn(id, "go");
  await turn.append([delta("start")], { offset: 0 });
  await api.call("session.list");
  const changes = () =>
    runInDurableObject(
      api.stub(id),
      (_, { storage }) => storage.sql.exec("select total_changes() as n").one().n,
    );
  await runDurableObjectAlarm(api.stub(id));
  const before = await changes();
  for (let n = 1; n <= 20; n++) await turn.append([delta("a"), delta("b")], { offset: 2 * n - 1 });
  expect((await changes()) - before).toBe(20);
});

const action = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      say: fc.string({ unit: "binary", maxLength: 5 }),
      kind: fc.constantFrom("text", "reasoning"),
    }),
  },
  { weight: 2, arbitrary: fc.record({ resend: fc.nat(4) }) },
  { weight: 3, arbitrary: fc.record({ toggle: fc.nat(2) }) },
  {
    weight: 6,
    arbitrary: fc.constantFrom("call", "result", "evict", "complete", "interrupt", "steer", "undo"),
  },
);

it("folds to message.list for every viewer, through drops, resends and evictions, with and without deltas", async () => {
  const property = fc.asyncProperty(
    fc.array(action, { minLength: 30, maxLength: 45 }),
    async (actions) => {
      const session_id = await api.session();
      const viewers = [
        await api.watch(session_id),
        await api.watch(session_id),
        await api.watch(session_id),
      ];
      const blank = viewers[0].state;
      const laggard = await api.watch(session_id);
      let turn;
      let sent = [];
      let open = [];
      const send = (...events) =>
        turn.append(events, { offset: sent.push(...events) - events.length });

      for (const [step, next] of actions.entries()) {
        if (step === 15) laggard.drop();
        if (!turn && next === "undo") await api.call("session.undo", { session_id });
        if (!turn) [turn, sent, open] = [await api.turn(session_id, `prompt ${step}`), [], []];
        if (next.kind)
          await send({ type: `session.${next.kind}.delta`, payload: { delta: next.say } });
        if (next.resend !== undefined) {
          const offset = Math.max(0, sent.length - next.resend);
          await turn.append(sent.slice(offset), { offset });
        }
        const viewer = viewers[next.toggle];
        if (viewer?.socket) viewer.drop();
        else await viewer?.connect(api.credential, session_id);
        if (next === "call") await send(toolCall(`call${open.push(`call${step}`) && step}`));
        if (next === "result" && open.length > 0) await send(toolResult(open.shift()));
        if (next === "evict")
          await evictDurableObject(api.stub(session_id), { webSockets: "hibernate" });
        if (next === "steer") {
          await turn.append([], {
            ack: [(await api.call("session.steer", { session_id, text: "steer" })).message_id],
          });
        }
        if (next === "complete") await turn.complete();
        if (next === "interrupt") await api.call("session.interrupt", { session_id });
        if (next === "complete" || next === "interrupt") turn = undefined;
      }

      async function expectAgreement(group) {
        // A list settles the title, which gets its number only when the record finds it taken.
        await api.call("session.list", { limit: 1 });
        const { seq, session, turn: turnState } = await api.call("session.get", { session_id });
        const messages = await api.messages(session_id);
        for (const viewer of group) {
          if (!viewer.socket) await viewer.connect(api.credential, session_id);
          await viewer.reach(seq);
          const seqs = viewer.events.map((event) => event.seq);
          expect(seqs).toEqual([...new Set(seqs)].toSorted((a, b) => a - b));
          expect(viewer.transcript.messages).toEqual(messages);
          expect(viewer.state).toEqual({ session, turn: turnState });
          viewer.drop();
        }
      }

      await expectAgreement([...viewers, await api.watch(session_id, { cursor: 0, state: blank })]);
      await api.call("session.interrupt", { session_id });
      await dropDeltas(session_id);
      const fresh = await api.watch(session_id, { cursor: 0, state: blank });
      expect(fresh.events.filter(({ type }) => type.endsWith(".delta"))).toEqual([]);
      await expectAgreement([...viewers, laggard, fresh]);
    },
  );
  await fc.assert(property, { seed: 20270102, numRuns: 8, endOnFailure: true });
}, 90_000);
