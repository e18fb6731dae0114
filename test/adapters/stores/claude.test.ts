import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as sdk from "@anthropic-ai/claude-agent-sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { TurnlogSessionStore } from "../../../src/adapters/claude-agent-sdk/index.ts";
import { temporaryFolder } from "../../scripts/sandbox.ts";
import {
  connect,
  copiesInLog,
  customerView,
  long,
  losingReplies,
  nested,
  transcript,
} from "./setup.ts";

const dir = "/projects/shop";
const projectKey = "-projects-shop";
const note = (n, more = {}) => ({ type: "note", n, ...more });

function open({ client, calls } = connect()) {
  const profile = crypto.randomUUID();
  const again = () => new TurnlogSessionStore({ client, profile });
  const key = { projectKey, sessionId: crypto.randomUUID() };
  return { client, calls, profile, again, key, store: again() };
}

/** Entries in the shape that the SDK writes: one for each block of a reply. */
function conversation(sessionId, isSidechain = false) {
  const reply = (id, block, output_tokens) => ({
    type: "assistant",
    message: {
      id,
      role: "assistant",
      model: "claude-x",
      content: [block],
      usage: { input_tokens: 10, output_tokens, cache_read_input_tokens: 3 },
    },
  });
  const result = (tool_use_id, content, is_error) => ({
    type: "user",
    message: { role: "user", content: [{ type: "tool_result", tool_use_id, content, is_error }] },
    toolUseResult: { stdout: content },
  });
  let parentUuid = null;
  return [
    { type: "user", message: { role: "user", content: "Count the invoices" } },
    reply("r1", { type: "thinking", thinking: long("hm"), signature: "sig" }, 1),
    reply("r1", { type: "tool_use", id: "t1", name: "Bash", input: { command: long("ls") } }, 1),
    reply("r1", { type: "tool_use", id: "t2", name: "Read", input: {} }, 30),
    result("t1", long("out"), false),
    result("t2", "no such file", true),
    reply("r2", { type: "text", text: "There are twelve." }, 5),
  ].map((entry, n) => {
    const timestamp = new Date(1.7e12 + n * 1000).toISOString();
    const linked = {
      ...entry,
      parentUuid,
      uuid: crypto.randomUUID(),
      sessionId,
      timestamp,
      cwd: dir,
      isSidechain,
    };
    parentUuid = linked.uuid;
    return linked;
  });
}

test.each(["together", "one by one", "each from a new process"])(
  "entries appended %s come back, show as a transcript, and store long texts once",
  async (how) => {
    const { client, calls, profile, store, again, key } = open();
    const entries = conversation(key.sessionId);
    const batches = how === "together" ? [entries] : entries.map((entry) => [entry]);
    for (const batch of batches)
      await (how.startsWith("each") ? again() : store).append(key, batch);
    if (!how.startsWith("each")) expect(calls).toHaveLength(batches.length);
    expect(await again().load(key)).toStrictEqual(entries);

    const id = await store.sessionId(key);
    expect(await transcript(client, id)).toMatchObject([
      { type: "user", text: "Count the invoices", time: { created: 1.7e12 } },
      {
        model: { id: "claude-x" },
        tokens: { input: 10, output: 30, cache: { read: 3 } },
        content: [
          { type: "reasoning", text: long("hm") },
          { name: "Bash", state: { status: "completed", content: [{ text: long("out") }] } },
          { name: "Read", state: { status: "error", content: [{ text: "no such file" }] } },
        ],
      },
      { content: [{ text: "There are twelve." }], tokens: { input: 10, output: 5 } },
    ]);
    expect((await client.call("session.get", { session_id: id })).session.usage).toMatchObject({
      input: 20,
      output: 35,
      cache_read: 6,
    });
    expect((await client.call("session.list", { profile })).sessions).toMatchObject([
      { id, title: "Count the invoices" },
    ]);
    expect((await client.call("session.search", { profile, query: "twelve" })).hits).toHaveLength(
      1,
    );
    for (const word of ["hm", "ls", "out"])
      expect(await copiesInLog(client, id, long(word))).toBe(1);
  },
);

test("the SDK's session functions answer as they do on its own store", async () => {
  const { client, profile, store, key } = open();
  const { sessionId } = key;
  const config = temporaryFolder();
  vi.stubEnv("CLAUDE_CONFIG_DIR", config);
  onTestFinished(() => vi.unstubAllEnvs());
  const folder = join(config, "projects", projectKey);
  const lines = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
  mkdirSync(join(folder, sessionId, "subagents"), { recursive: true });
  writeFileSync(join(folder, `${sessionId}.jsonl`), lines(conversation(sessionId)));
  writeFileSync(
    join(folder, sessionId, "subagents/agent-a1.jsonl"),
    lines(conversation(sessionId, true)),
  );

  const timeless = ({ lastModified: _, ...info }) => info;
  async function use(sessionStore) {
    const options = { dir, sessionStore };
    await sdk.importSessionToStore(sessionId, sessionStore, { dir });
    await sdk.renameSession(sessionId, "Invoices", options);
    await sdk.tagSession(sessionId, "billing", options);
    const seen = {
      listed: (await sdk.listSessions(options)).map(timeless),
      info: timeless(await sdk.getSessionInfo(sessionId, options)),
      messages: await sdk.getSessionMessages(sessionId, options),
      subagents: await sdk.listSubagents(sessionId, options),
      subagent: await sdk.getSubagentMessages(sessionId, "a1", options),
    };
    const fork = await sdk.forkSession(sessionId, options);
    const forked = (await sdk.getSessionMessages(fork.sessionId, options)).map(
      ({ message }) => message,
    );
    await sdk.deleteSession(fork.sessionId, options);
    return { ...seen, forked, left: (await sdk.listSessions(options)).length };
  }
  const seen = await use(store);
  expect(seen).toEqual(await use(new sdk.InMemorySessionStore()));
  expect(seen).toMatchObject({
    listed: [{ customTitle: "Invoices", tag: "billing" }],
    subagents: ["a1"],
    left: 1,
  });
  expect([seen.messages.length, seen.subagent.length, seen.forked.length]).toEqual([7, 7, 7]);
  expect((await client.call("session.list", { profile })).sessions).toMatchObject([
    { title: "Invoices" },
  ]);
});

test("projects, sessions and subpaths are kept apart, listed and deleted", async () => {
  const { store, key } = open();
  const [a, b] = ["subagents/a", "subagents/b"].map((subpath) => ({ ...key, subpath }));
  const elsewhere = { ...key, projectKey: "other" };
  await store.append(key, []);
  await store.append(a, [note("a")]);
  expect([await store.load(key), await store.listSessions(projectKey)]).toEqual([null, []]);
  for (const each of [key, b, elsewhere]) await store.append(each, [note(each)]);
  expect((await store.listSubkeys(key)).sort()).toEqual([a.subpath, b.subpath]);
  const listed = await store.listSessions(projectKey);
  expect(listed).toEqual([
    {
      sessionId: key.sessionId,
      mtime: expect.toSatisfy((ms) => Number.isInteger(ms) && ms > 1e12),
    },
  ]);
  expect(await store.listSessionSummaries(projectKey)).toMatchObject(listed);
  await store.delete(a);
  expect([await store.load(a), await store.listSubkeys(key)]).toEqual([null, [b.subpath]]);
  await store.delete(key);
  await store.delete(key);
  expect([await store.load(key), await store.load(b), await store.load(elsewhere)]).toEqual([
    null,
    null,
    [note(elsewhere)],
  ]);
  await store.append(key, [note("anew")]);
  expect(await store.load(key)).toEqual([note("anew")]);
});

test("a repeated uuid is stored and shown once, and a lost reply repeats nothing", async () => {
  const { client, store, again, key } = open(losingReplies());
  const entries = conversation(key.sessionId);
  await store.append(key, [...entries.slice(0, 3), entries[0], note(1)]);
  await again().append(key, [...entries, note(1)]);
  expect(await store.load(key)).toEqual([
    ...entries.slice(0, 3),
    note(1),
    ...entries.slice(3),
    note(1),
  ]);
  expect(await transcript(client, await store.sessionId(key))).toHaveLength(3);
});

test("appends keep the order of their calls, and racing processes lose none", async () => {
  const { again, key } = open();
  const stores = [again(), again(), again()];
  const numbers = [0, 1, 2, 3, 4];
  await Promise.all(
    stores.flatMap((store, by) => numbers.map((n) => store.append(key, [note(n, { by })]))),
  );
  const loaded = await again().load(key);
  for (const by of stores.keys())
    expect(loaded.filter((entry) => entry.by === by).map(({ n }) => n)).toEqual(numbers);
});

test("entries survive an undo, or a prompt from a viewer, in the middle of a reply", async () => {
  for (const [method, more] of [["session.undo"], ["prompt.submit", { text: "Hello" }]]) {
    const { client, store, key } = open();
    const entries = conversation(key.sessionId);
    await store.append(key, entries.slice(0, 3));
    await client.call(method, { session_id: await store.sessionId(key), ...more });
    await store.append(key, entries.slice(3));
    expect(await store.load(key)).toEqual(entries);
  }
});

test("odd entries, and a batch larger than a request, come back equal", {
  timeout: 60_000,
}, async () => {
  const { store, again, key } = open();
  const entries = [
    { type: "user", uuid: `\ud800${long("id")}`, timestamp: "never", message: null },
    {
      type: "assistant",
      message: {
        id: 4,
        model: 5,
        usage: { input_tokens: "x" },
        content: [7, { type: "tool_use", input: nested(300) }],
      },
    },
    {
      type: "user",
      message: {
        content: [{ type: "tool_result", tool_use_id: "lost", content: [{ type: "x" }] }],
      },
    },
    { type: "custom-title", customTitle: "t".repeat(100_000) },
    { type: "file-history-snapshot", blob: "x".repeat(17 * 2 ** 20) },
  ];
  await store.append(key, entries);
  expect(isDeepStrictEqual(await again().load(key), entries)).toBe(true);
  // The summary was too long to keep, so the SDK lists the session from its entries.
  await store.append(key, [{ type: "custom-title", customTitle: "Short" }]);
  expect(await sdk.listSessions({ dir, sessionStore: store })).toMatchObject([
    { sessionId: key.sessionId, customTitle: "Short" },
  ]);
});

test("a customer reads no raw entry, no note for the model, and no error's own words", async () => {
  const { client, store, again, key } = open();
  const text = (text) => ({ type: "text", text });
  const entries = [
    { type: "user", isMeta: true, message: { content: long("SECRET skill") } },
    {
      type: "user",
      message: { content: [text("<system-reminder>SECRET</system-reminder>"), text("Hi")] },
    },
    { type: "system", content: "SECRET hook" },
    {
      type: "user",
      message: { content: [{ type: "tool_result", content: "SECRET", is_error: true }] },
    },
    {
      type: "assistant",
      isApiErrorMessage: true,
      message: { content: [text(long("SECRET org"))] },
    },
    { type: "user", isCompactSummary: true, message: { content: "SECRET summary" } },
    { type: "file-history-snapshot", blob: "SECRET ".repeat(2.5e6) },
  ];
  for (const entry of entries) await store.append(key, [entry]);
  const session_id = await store.sessionId(key);
  // As version 0.1.0 of the store wrote it.
  const unmarked = { op: "event", type: "claude.entry", payload: { old: "SECRET" } };
  await client.call("message.batch", { session_id, changes: [unmarked] });
  const seen = await customerView(client, session_id);
  expect([seen.includes("SECRET"), seen.includes('"Hi"')]).toEqual([false, true]);
  expect(isDeepStrictEqual(await again().load(key), entries)).toBe(true);
});

test("a customer reads neither the server's directory nor its branch, also in a copy", async () => {
  const { client, store, key: given } = open();
  const key = { ...given, projectKey: "-srv-SECRET" };
  const place = { cwd: "/srv/SECRET", gitBranch: "SECRET-branch" };
  await store.append(key, [{ type: "user", message: { content: "Hi" }, ...place }]);
  const session_id = await store.sessionId(key);
  const branch = await client.call("session.branch", { session_id });
  const file = await client.call("session.export", { session_id });
  const copy = await client.call("session.import", {
    ...file,
    info: { ...file.info, id: undefined },
  });
  for (const id of [session_id, branch.session.session_id, copy.session_id])
    expect(await customerView(client, id)).not.toContain("SECRET");
  expect(await store.listSessionSummaries(key.projectKey)).toMatchObject([{ data: place }]);
});

test("a late append does not bring back what another process deleted or purged", async () => {
  const { client, profile, store, again, key } = open();
  const other = { ...key, sessionId: crypto.randomUUID() };
  for (const each of [key, other]) await store.append(each, [note(1)]);
  await again().delete(key);
  await client.call("session.purge", { profile });
  for (const late of [store, again()]) {
    for (const each of [key, other]) {
      await expect(late.append(each, [note(2)])).rejects.toThrow("was deleted");
      expect(await late.load(each)).toBeNull();
    }
  }
  expect((await client.call("session.list", { profile })).sessions).toEqual([]);
});

test("the store that deleted a key can use it and its subkeys again", async () => {
  const { store, again, key } = open();
  const sub = { ...key, subpath: "subagents/a" };
  for (const each of [key, sub]) await store.append(each, [note(1)]);
  await store.delete(key);
  for (const each of [sub, key]) await store.append(each, [note(2)]);
  expect([await again().load(key), await again().load(sub)]).toEqual([[note(2)], [note(2)]]);
  expect(await store.listSubkeys(key)).toEqual([sub.subpath]);
  expect(await store.listSessions(projectKey)).toHaveLength(1);
});

test("commands and a subagent's exchange are neither prompts nor a title, and come back", async () => {
  const { client, store, key } = open();
  const user = (content, isSidechain = false) => ({
    type: "user",
    uuid: crypto.randomUUID(),
    isSidechain,
    message: { role: "user", content },
  });
  const command = (name, args) =>
    user(`<command-name>${name}</command-name>\n<command-args>${args}</command-args>`);
  const entries = [
    command("/clear", ""),
    command("/model", "opus"),
    user("<local-command-stdout>Set model</local-command-stdout>"),
    user("<bash-input>ls</bash-input>"),
    user([
      { type: "text", text: "<ide_opened_file>a.ts</ide_opened_file>" },
      { type: "text", text: "Plan a picnic" },
    ]),
    user("List foods", true),
    user("[Request interrupted by user]"),
    command("/review", "the basket"),
  ];
  await store.append(key, entries);
  const session_id = await store.sessionId(key);
  const { messages } = await client.call("message.list", { session_id, type: "user" });
  expect(messages.map(({ text }) => text)).toEqual(["Plan a picnic", "/review the basket"]);
  expect((await client.call("session.get", { session_id })).session.title).toBe("Plan a picnic");
  expect(await store.load(key)).toEqual(entries);
});
