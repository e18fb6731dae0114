import { afterEach, beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { objectMemory, workerMemory } from "../../src/platform/memory.ts";
import { CLOSE } from "../../src/protocol/subscription.ts";
import { Keys } from "../../src/record/keys.ts";
import { delta, gist, newTenant, request, until, userMessage } from "../worker.ts";

// What callers meet while others' large calls have all of an isolate's room.

const MIB = 2 ** 20;
const LARGE = "x".repeat(2 * MIB);

let api;
let session_id: string;
beforeEach(async () => {
  api = await newTenant();
  session_id = await api.session();
  onTestFinished(freeAllRoom);
  // The clock stands, so that no hold lapses unless a test moves it.
  vi.useFakeTimers({ toFake: ["Date"] });
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** A large session goes to D1 in the background, which would take room from the next test. */
async function freeAllRoom() {
  await vi.waitUntil(async () => (await api.call("session.purge", { profile: "default" })).done);
  for (const memory of [workerMemory, objectMemory])
    await vi.waitUntil(() => memory.makeRoom(Number.POSITIVE_INFINITY));
}

function fill(memory) {
  const release = memory.hold(24 * MIB);
  onTestFinished(release);
  return release;
}

/** Resolves once some work has been told that there is no room. */
function turnedAway(memory) {
  const { mock } = vi.spyOn(memory, "makeRoom");
  return vi.waitUntil(() => mock.results.some(({ value }) => value === false), 30_000);
}

const append = (text) => ({ session_id, message: userMessage("msg_1", text) });

it("serves small calls and their viewers at once", async () => {
  fill(workerMemory);
  fill(objectMemory);
  const viewer = await api.watch(session_id);
  await viewer.reach((await api.exchange(session_id, "Hello", "Hi")).seq);
  expect(await api.messages(session_id)).not.toEqual([]);
});

it.for([
  ["the Worker", workerMemory],
  ["the objects", objectMemory],
])("has a large call wait until %s can spare the room", async ([, memory]) => {
  const release = fill(memory);
  const waiting = turnedAway(memory);
  const answer = api.call("message.append", append(LARGE));
  await waiting;
  expect(await api.messages(session_id)).toEqual([]);
  release();
  expect((await answer).message.text).toHaveLength(LARGE.length);
});

it("lets no work keep the room for more than ten seconds", async () => {
  await api.call("message.append", append(LARGE));
  fill(objectMemory);
  const waiting = turnedAway(objectMemory);
  const messages = api.messages(session_id);
  await waiting;
  vi.setSystemTime(Date.now() + 10_000);
  expect(await messages).toHaveLength(1);
});

it("answers a call that has waited too long with an error that clients repeat", async () => {
  vi.spyOn(objectMemory, "makeRoom").mockImplementation((bytes) => {
    if (bytes < MIB) return true;
    vi.setSystemTime(Date.now() + 20_000);
    return false;
  });
  expect(await api.refusal("message.append", append(LARGE))).toMatchObject({
    status: 503,
    data: { reason: "memory" },
  });
  expect(await api.messages(session_id)).toEqual([]);
});

it("refuses a large frame, which cannot wait, and takes it when it is sent again", async () => {
  const viewer = await api.watch(session_id);
  const release = fill(objectMemory);
  const send = () => viewer.call("prompt.submit", { text: LARGE });
  expect((await send()).error).toMatchObject({ kind: "unavailable", data: { reason: "memory" } });
  release();
  expect((await send()).result.status).toBe("streaming");
});

/** The room for such a request and the room for reading `STORED` do not fit side by side. */
const [STORED, BROUGHT] = [10, 7].map((mib) => "x".repeat(mib * MIB));

it.for([
  ["turn.start", { prompt: { text: BROUGHT } }, "context"],
  ["session.compress", { summary: BROUGHT, keep_turns: 0 }, "messages"],
  ["session.create", { session_id: "new", messages: [{ role: "user", text: STORED }] }, "messages"],
])("has no large %s wait for the room that it holds itself", async ([method, params, field]) => {
  await api.call("message.append", append(STORED));
  const reply = await until(() => api.call(method, { session_id, ...params }));
  expect(JSON.stringify(reply[field]).length).toBeGreaterThan(STORED.length);
});

it("refuses a large call that also reads much while others have the room, and stores nothing", async () => {
  await api.call("message.append", append(STORED));
  await vi.waitUntil(() => objectMemory.makeRoom(Number.POSITIVE_INFINITY), 30_000);
  const release = objectMemory.hold(4 * MIB);
  const refusal = await api.refusal("turn.start", { session_id, prompt: { text: BROUGHT } });
  release();
  expect(refusal).toMatchObject({ status: 503, data: { reason: "memory" } });
  expect((await api.call("session.get", { session_id })).turn.current).toBeNull();
});

it("has no large frame wait for the room that it holds itself", async () => {
  await api.call("message.append", append(STORED));
  const viewer = await api.watch(session_id);
  const start = () => viewer.call("turn.start", { prompt: { text: BROUGHT } });
  await until(async () => expect((await start()).result.context).toHaveLength(2));
});

const later = (ms) => vi.setSystemTime(Date.now() + ms);

it("gives a slow reader's room to others, and lets it finish", async () => {
  await api.call("message.append", append("x".repeat(13 * MIB)));
  const response = await api.post("message.list", { session_id });
  expect(objectMemory.makeRoom(12 * MIB)).toBe(false);
  later(3000);
  expect(objectMemory.makeRoom(12 * MIB)).toBe(true);
  expect((await response.json()).messages[0].text).toHaveLength(13 * MIB);
});

// This runtime lets no request settle another's promise, so `proof/large` ends the real transfers.
it("ends slow transfers once work needs their bytes, though no read ends the largest for half a minute", () => {
  const ended = [];
  for (const mib of [1, 18, 17])
    onTestFinished(objectMemory.hold(mib * MIB, () => ended.push(mib)));
  later(3000);
  const read = (mib) => objectMemory.makeRoom(mib * MIB, { isRead: true });
  expect([read(20), read(32), ended]).toEqual([true, false, []]);
  expect([read(26), read(26), ended]).toEqual([false, true, [17]]);
  later(30_000);
  expect([read(32), read(32), ended]).toEqual([false, true, [17, 18]]);
});

it("has no write wait for a slow transfer", () => {
  const end = vi.fn();
  onTestFinished(workerMemory.hold(32 * MIB, end, { isSlow: true }));
  objectMemory.makeRoom(32 * MIB);
  expect(end).toHaveBeenCalledOnce();
  expect(objectMemory.makeRoom(32 * MIB)).toBe(true);
});

it("serves callers in turn, however many calls one of them has waiting", async () => {
  const release = fill(workerMemory);
  const served = [];
  const work = (caller) =>
    workerMemory.within(16 * MIB, () => scheduler.wait(1).then(() => served.push(caller)), {
      caller,
    });
  const all = Promise.all(["greedy", "greedy", "greedy", "other"].map(work));
  release();
  await all;
  expect(served).toEqual(["greedy", "other", "greedy", "greedy"]);
});

it("sends a long event to each viewer once, and to its caller before the reply", async () => {
  const [viewer, other] = await Promise.all([api.watch(session_id), api.watch(session_id)]);
  const reply = await viewer.call("prompt.submit", { text: LARGE });
  const before = viewer.frames.slice(0, viewer.frames.indexOf(reply));
  expect(before.at(-1).params.through).toBeGreaterThanOrEqual(reply.result.seq);
  const { seq } = await api.exchange(session_id, undefined, "Read");
  await until(() => expect([viewer.cursor, other.cursor]).toEqual([seq, seq]));
  expect(other.events.map((event) => event.seq)).toEqual(
    Array.from({ length: seq }, (_, n) => n + 1),
  );
  expect(gist(other.transcript.messages)).toEqual([LARGE, "Read", "idle"]);
});

/** Has each replay wait for room until `end`. */
function holdUpReplays() {
  const { promise, resolve } = Promise.withResolvers();
  onTestFinished(resolve);
  const { whenRoom } = objectMemory;
  const replays = { areWaiting: false, end: resolve };
  vi.spyOn(objectMemory, "whenRoom").mockImplementation((bytes, begin, wish) => {
    const wait = () => whenRoom.call(objectMemory, bytes, begin, wish);
    if (!(wish?.isRead && wish.caller)) return wait();
    replays.areWaiting = true;
    return promise.then(wait);
  });
  return replays;
}

it("sends a call's events before its reply while an earlier long event waits for room", async () => {
  const viewer = await api.watch(session_id);
  const replays = holdUpReplays();
  await api.call("message.append", append(LARGE));
  const replying = viewer.call("prompt.submit", { text: "Go" });
  await until(async () =>
    expect(await api.sql(session_id, "select id from messages")).toHaveLength(2),
  );
  replays.end();
  const reply = await replying;
  const before = viewer.frames.slice(0, viewer.frames.indexOf(reply));
  expect(before.at(-1).params.through).toBeGreaterThanOrEqual(reply.result.seq);
});

it("closes a viewer whose replies pile up behind a long event", async () => {
  const viewer = await api.watch(session_id);
  holdUpReplays();
  for (const id of ["msg_1", "msg_2", "msg_3", "msg_4"]) {
    const params = { message: userMessage(id, LARGE) };
    viewer.socket.send(JSON.stringify({ jsonrpc: "2.0", id, method: "message.append", params }));
  }
  const closing = await vi.waitUntil(() => viewer.frames.find((it) => it.method === "closing"));
  expect(closing.params).toEqual({ code: CLOSE.resume, reason: expect.stringContaining("behind") });
});

it("looks for room again after a viewer has waited for its key's check", async () => {
  const viewer = await api.watch(session_id);
  const { cursor } = viewer;
  const checked = Promise.withResolvers();
  const hasEnded = vi.spyOn(Keys.prototype, "hasEnded").mockReturnValue(checked.promise);
  const trust = vi.spyOn(Keys.prototype, "trust").mockReturnValue(false);
  await api.call("message.append", append(LARGE));
  await until(() => expect(hasEnded).toHaveBeenCalled());
  const replays = holdUpReplays();
  trust.mockRestore();
  checked.resolve(false);
  await vi.waitUntil(() => replays.areWaiting || viewer.cursor > cursor);
  expect(viewer.cursor).toBe(cursor);
  replays.end();
  await viewer.reach(cursor + 1);
});

it("replays a long step that the collector has taken", async () => {
  vi.spyOn(WeakRef.prototype, "deref").mockReturnValue(undefined);
  const turn = await api.turn(session_id, "Go");
  const texts = [LARGE, "a", "b", "c"];
  for (const [index, text] of texts.entries()) {
    await turn.append([delta(text)]);
    expect(gist(await api.messages(session_id))[1]).toBe(texts.slice(0, index + 1).join(""));
  }
  await turn.complete();
  expect(gist(await api.messages(session_id))).toEqual(["Go", texts.join(""), "idle"]);
  expect(WeakRef.prototype.deref).toHaveBeenCalled();
});

it("answers a large frame with as large a reply, and does not wait for its own room", async () => {
  const viewer = await api.watch(session_id);
  const { result } = await viewer.call("message.append", append("x".repeat(13 * MIB)));
  expect(result.message.text).toHaveLength(13 * MIB);
});

it("answers a large AG-UI run that has the last of the room, though it must also read a large snapshot", async () => {
  const threadId = await api.session({ messages: [{ role: "user", content: LARGE }] });
  const { token } = await api.call("token.create", { scope: "chat", session_id: threadId });
  // Its curly quote makes it weigh 12 MiB.
  const state = `’${"b".repeat(6 * MIB - 1000)}`;
  const body = JSON.stringify({
    threadId,
    runId: "r",
    messages: [],
    tools: [],
    context: [],
    state,
  });
  const headers = {
    authorization: `Bearer ${token}`,
    "content-length": `${new Blob([body]).size}`,
  };
  onTestFinished(workerMemory.hold(12 * MIB));
  const response = await request("/ag-ui", { method: "POST", headers, body });
  expect(await response.text()).toContain("RUN_FINISHED");
});
