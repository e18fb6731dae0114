import { createHash, randomBytes } from "node:crypto";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, it } from "vitest";
import {
  downloadFile,
  importSession,
  runTurn,
  Turnlog,
  uploadFile,
} from "../../src/client/index.ts";
import { attachedTo } from "../../src/transcript/attached.ts";
import { client, newSession, service } from "./fixture.ts";

const sha = (bytes) => createHash("sha256").update(bytes).digest("hex");
const decode = (bytes) => new TextDecoder().decode(bytes);

it("streams a file of 100 MB in and out, and refuses a byte more before it is sent", async () => {
  const { session_id } = await newSession();
  const bytes = Buffer.alloc(100_000_000, randomBytes(999));
  const file = await uploadFile(client, session_id, bytes, { name: "Größe 100%.bin" });
  expect(file).toMatchObject({ name: "Größe 100%.bin", size: bytes.length });
  expect(sha(await downloadFile(client, session_id, file.uri))).toBe(sha(bytes));
  await expect(uploadFile(client, session_id, new Blob([bytes, "x"]))).rejects.toMatchObject({
    data: { limit: "fileBytes" },
  });
  await client.call("session.delete", { session_id });
}, 90_000);

it.each([
  [{ "content-length": "100000001" }, 413, "fileBytes"],
  [{ "transfer-encoding": "chunked" }, 400, "Content-Length"],
])("refuses an upload with %j at once", async (headers, status, cause) => {
  const { session_id } = await newSession();
  const sending = request(`${service.url}/sessions/${session_id}/files`, {
    method: "POST",
    headers: { authorization: `Bearer ${service.key}`, ...headers },
  });
  sending.write("x");
  const response = await new Promise((resolve) => sending.on("response", resolve));
  expect([response.statusCode, await text(response)]).toEqual([
    status,
    expect.stringContaining(cause),
  ]);
  sending.destroy();
});

it("refuses to upload what holds no bytes yet, and does not store its name in their place", async () => {
  const { session_id } = await newSession();
  for (const data of [new Blob(["a"]).stream(), Promise.resolve("a"), new Response("a"), undefined])
    await expect(uploadFile(client, session_id, data)).rejects.toThrow("data: expected a Blob");
  expect((await uploadFile(client, session_id, new ArrayBuffer(4))).size).toBe(4);
});

it("repeats an upload whose reply was lost, and a download that broke off", async () => {
  const { session_id } = await newSession();
  const seen = new Set();
  const flaky = new Turnlog({
    ...service,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (seen.has(url)) return response;
      seen.add(url);
      return new Response(new ReadableStream({ pull: (stream) => stream.error(new Error("cut")) }));
    },
  });
  const file = await uploadFile(
    flaky,
    session_id,
    new File(["hi"], "a.md", { type: "text/markdown" }),
  );
  expect(file).toMatchObject({ name: "a.md", mime: "text/markdown" });
  expect(decode(await downloadFile(flaky, session_id, file))).toBe("hi");
  expect(seen.size).toBe(2);
});

it("lets an agent read a prompt's file, return files from a tool and attach one", async () => {
  const { session_id, messages } = await newSession();
  const files = [await uploadFile(client, session_id, "one")];
  await runTurn(client, { session_id, prompt: { text: "Go", files } }, async (turn) => {
    await turn.text(decode(await turn.download(turn.prompt.files[0])));
    await turn.runTool({ id: "c", name: "shoot", input: {} }, () => [
      "taken",
      new File(["two"], "shot.png", { type: "image/png" }),
    ]);
    await turn.text("Here:");
    await turn.attach(await turn.upload("three", { name: "report.txt" }));
    await turn.text("Done.");
  });
  const parts = (await messages()).flatMap(({ content = [] }) => content);
  const [said, { state }, before, attached, after] = parts;
  expect([said, state.content[0], before, after].map((part) => part.text)).toEqual([
    "one",
    "taken",
    "Here:",
    "Done.",
  ]);
  expect(decode(await downloadFile(client, session_id, state.content[1]))).toBe("two");
  expect(attachedTo(attached)).toMatchObject({ name: "report.txt", mime: "text/plain" });
  expect(decode(await downloadFile(client, session_id, attachedTo(attached)))).toBe("three");
});

it("keeps what JSON would empty in a tool's input, result and error, or says that it cannot", async () => {
  const { session_id, messages, call } = await newSession();
  const shot = new File(["two"], "shot.png", { type: "image/png" });
  const given = {
    map: new Map([["a", new Set([1])]]),
    pairs: new Map([[1, /b/g]]),
    bytes: [new Uint8Array([1, 2]), new Uint8Array([3]).buffer],
    error: Object.assign(new RangeError("far"), { code: 7 }),
    unread: [shot.stream(), Promise.resolve(), new Response()],
    plain: [new Date(0), {}, []],
  };
  const kept = {
    map: { a: [1] },
    pairs: [[1, "/b/g"]],
    bytes: [[1, 2], [3]],
    error: { name: "RangeError", message: "far", code: 7 },
    unread: ["[stream: not stored]", "[Promise: not stored]", "[Response: not stored]"],
    plain: ["1970-01-01T00:00:00.000Z", {}, []],
  };
  await runTurn(client, { session_id, prompt: { text: "Go" } }, async (turn) => {
    await turn.runTool({ id: "a", name: "t", input: given }, () => ({ given, pages: [{ shot }] }));
    turn.toolCall({ id: "b", name: "t", input: {} });
    expect(() => turn.toolResult("b", { shot })).toThrow("turn.upload");
    expect(() => turn.emit({ type: "own", payload: { shot } })).toThrow("turn.upload");
    turn.toolError("b", { status: 404 });
    turn.endStep({ tokens: { input: 1, output: 1 } });
    await turn.attach(await turn.upload(shot));
  });
  const [{ state }, failed] = (await messages()).flatMap(({ content = [] }) => content);
  const [{ text }, file] = state.content;
  expect([state.input, JSON.parse(text)]).toEqual([kept, { given: kept, pages: [{ shot: file }] }]);
  expect(decode(await downloadFile(client, session_id, file))).toBe("two");
  expect(failed.state.error.message).toBe('{"status":404}');
  const { events } = await call("event.list", { types: ["session.step.ended"] });
  expect(events.at(-1).payload.estimate).toBeUndefined();
});

it("imports an export whose files are larger than a request", async () => {
  const { session_id, call } = await newSession();
  const bytes = Buffer.alloc(20_000_001, randomBytes(999));
  const files = [await uploadFile(client, session_id, bytes)];
  await runTurn(client, { session_id, prompt: { text: "Go", files } }, () => {});
  const exported = await call("session.export");
  await call("session.delete");
  const copy = await importSession(client, exported);
  expect(sha(await downloadFile(client, copy.session_id, files[0]))).toBe(sha(bytes));

  const broken = { ...exported, files: [{ mime: "a/b", data: "not base64" }] };
  await expect(importSession(client, broken)).rejects.toMatchObject({
    data: { field: "files[0].data" },
  });
});
