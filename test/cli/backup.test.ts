import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { TurnlogSessionStore } from "../../src/adapters/claude-agent-sdk/index.ts";
import { TurnlogSession } from "../../src/adapters/openai-agents/index.ts";
import { downloadFile, importSession, uploadFile } from "../../src/client/index.ts";
import { startEndpoint } from "../proof/setting.ts";
import { STATES } from "../proof/stored-state.ts";
import { temporaryFolder } from "../scripts/sandbox.ts";
import { startService } from "../service.ts";
import {
  everythingIn,
  fileOf,
  filesIn,
  ledgerOf,
  newTenant,
  rewrite,
  sessionOf,
  tenantAt,
  textIn,
} from "./tenants.ts";

const OK = { code: 0, stderr: "" };
const model = { id: "m", providerID: "p" };
const twoTenants = () => Promise.all([newTenant(), newTenant()]);
const said = (id, text) => ({ id, type: "user", text, time: { created: 1 } });
const delta = (text) => ({ type: "session.text.delta", payload: { delta: text } });

/** Creates a session, and runs a turn that costs a dollar. */
async function chat({ call }, session_id, settings = {}) {
  await call("session.create", { session_id, ...settings });
  const prompt = { text: `question of ${session_id}`, message_id: "first" };
  const { lease } = await call("turn.start", { session_id, prompt });
  const ended = {
    type: "session.step.ended",
    payload: { cost: 1, tokens: { input: 5, output: 2 } },
  };
  await call("turn.append", { session_id, lease, events: [delta("an "), delta("answer"), ended] });
  await call("turn.complete", { session_id, lease, outcome: "succeeded" });
  return lease;
}

test("every kind of session comes back equal in another tenant, and a second restore adds nothing", async () => {
  const [from, to] = await twoTenants();
  const odd = ["../../up", "CON", "Case", "case", "名前 😀", "a/b\\c:d", "x".repeat(200)];
  for (const session_id of odd) await from.call("session.create", { session_id });
  await chat(from, "main", { profile: "ann", agent: "helper", metadata: { plan: "pro" } });
  await chat(from, "hidden", { hidden: true, source: "tool" });
  await chat(from, "child", { parent_session_id: "main", kind: "subagent" });
  await chat(from, "erased");
  await from.call("storage:sessionEvent.deleteBySession", { sessionId: "erased" });
  await from.call("session.update", { session_id: "hidden", archived: true });
  await from.call("session.branch", { session_id: "main" });
  await from.call("session.report", { session_id: "main", context_max: 9000 });
  await from.call("message.append", { session_id: "main", message: said("undone", "oops") });
  await from.call("session.rewind", { session_id: "main", message_id: "undone" });
  const event = { sessionId: "main", eventId: "own", timestamp: 5, type: "note", payload: {} };
  await from.call("storage:sessionEvent.append", { event });
  await importSession(from.client, {
    info: { id: "imported", extra: 1 },
    messages: [said("a", "b")],
  });
  const subagents = [{ log: "é".repeat(700_000) }];
  const { path } = await from.call("spawn_tree.save", { session_id: "main", subagents });
  const before = await everythingIn(from);
  const folder = await from.backUp();

  expect(await to.run("restore", folder)).toMatchObject({
    ...OK,
    stdout: expect.stringMatching(/^Restored 13 sessions/),
  });
  expect(JSON.parse((await to.run("restore", folder, "--json")).stdout)).toMatchObject({
    restored: 0,
    present: 13,
  });
  await to.call("storage:sessionEvent.append", { event });
  expect(await everythingIn(to)).toEqual(before);
  const search = ({ call }) => call("session.search", { query: "question main" });
  expect((await search(to)).hits).toHaveLength((await search(from)).hits.length);
  expect(await to.call("spawn_tree.load", { path })).toEqual(
    await from.call("spawn_tree.load", { path }),
  );
  await expect(
    to.call("message.append", { session_id: "main", message: said("undone", "oops") }),
  ).rejects.toMatchObject({ data: { reason: "withdrawn" } });
  const modes = filesIn(join(folder, "..")).map((file) => statSync(file).mode & 0o777);
  expect(new Set(modes)).toEqual(new Set([0o600]));
  expect(filesIn(join(folder, "sessions"))).toHaveLength(13);
});

test("the SDKs' stores read what they wrote", async () => {
  const [from, to] = await twoTenants();
  const key = { projectKey: "-shop", sessionId: crypto.randomUUID() };
  const entries = [
    { type: "user", uuid: "u1", message: { role: "user", content: "Count the invoices" } },
    { type: "note", uuid: "u2", text: "long ".repeat(1000) },
  ];
  const items = [
    { role: "user", content: "Hi" },
    { type: "compaction", encrypted_content: "x" },
  ];
  const claude = ({ client }) => new TurnlogSessionStore({ client, profile: "ann" });
  const openai = ({ client }) => new TurnlogSession({ client, sessionId: "openai" });
  await claude(from).append(key, entries);
  await claude(from).append({ ...key, subpath: "subagents/a" }, entries.slice(1));
  await openai(from).addItems(items);

  expect(await to.run("restore", await from.backUp())).toMatchObject(OK);
  await claude(to).append(key, entries);
  expect(await claude(to).load(key)).toEqual(entries);
  expect(await claude(to).listSubkeys(key)).toEqual(["subagents/a"]);
  expect(await openai(to).getItems()).toEqual(items);
});

test("waiting turns go on, a held one is offered again, and no lease or secret is in the folder", async () => {
  const [from, to] = await twoTenants();
  const leases = {};
  for (const session_id of ["held", "suspended"]) {
    await from.call("session.create", { session_id, agent: session_id });
    const prompt = { text: "go", message_id: "first" };
    leases[session_id] = (await from.call("turn.start", { session_id, prompt })).lease;
  }
  const held = { session_id: "held", lease: leases.held };
  await from.call("turn.append", { ...held, events: [delta("half a rep")] });
  const { request_id: secret } = await from.call("turn.ask", { ...held, method: "secret" });
  await from.call("request.answer", {
    session_id: "held",
    id: secret,
    result: { value: "hunter2" },
  });
  const suspended = { session_id: "suspended", lease: leases.suspended };
  const asked = await from.call("turn.ask", { ...suspended, method: "approval", suspend: true });
  await from.call("prompt.submit", { session_id: "suspended", text: "queued" });
  await from.call("session.create", { session_id: "waiting" });
  await from.call("prompt.submit", { session_id: "waiting", text: "anyone?" });
  const folder = await from.backUp();
  expect(textIn(folder)).not.toMatch(/hunter2|lease_[0-9a-f]{32}/);

  expect(await to.run("restore", folder)).toMatchObject(OK);
  expect(await ledgerOf(to)).toEqual(await ledgerOf(from));
  expect(await to.call("turn.claim")).toMatchObject({ prompt: { text: "anyone?" } });
  await expect(to.call("turn.append", { ...held, events: [delta("ly")] })).rejects.toMatchObject({
    kind: "leaseLost",
  });
  expect(await to.call("turn.claim", { agent: "held" })).toMatchObject({ attempt: 2 });
  expect((await sessionOf(to, "held")).messages[1].content).toMatchObject([{ text: "half a rep" }]);
  await to.call("request.answer", { id: asked.request_id, result: { choice: "once" } });
  const { lease } = await to.call("turn.claim", { agent: "suspended" });
  await to.call("turn.complete", { session_id: "suspended", lease, outcome: "succeeded" });
  expect(await to.call("turn.claim", { agent: "suspended" })).toMatchObject({
    prompt: { text: "queued" },
  });
});

test("the ledger comes back equal, and is counted once after a purge and as a session goes on", async () => {
  const [from, to] = await twoTenants();
  await chat(from, "kept", { profile: "ann" });
  await chat(from, "deleted", { profile: "ann" });
  await chat(from, "purged", { profile: "bob" });
  await from.call("session.delete", { session_id: "deleted" });
  await from.call("session.purge", { profile: "bob" });
  const ledger = await ledgerOf(from);
  expect(ledger.map(({ profile }) => profile)).toEqual(["", "ann", "ann"]);
  const folder = await from.backUp();
  expect(await to.run("restore", folder)).toMatchObject(OK);
  expect(await ledgerOf(to)).toEqual(ledger);

  // Each of these takes the same `seq`, the second in the restored session.
  const message = { id: "more", type: "assistant", agent: "a", model, content: [], cost: 10 };
  const spend = () =>
    from.call("message.append", {
      session_id: "kept",
      message: { ...message, time: { created: 1 } },
    });
  await spend();
  await from.call("session.purge", { profile: "ann" });
  expect(await from.run("restore", folder)).toMatchObject(OK);
  await spend();
  expect((await ledgerOf(from)).map(({ session, cost }) => [session, cost])).toEqual([
    ["", 11],
    ["deleted", 1],
    ["kept", 11],
  ]);
});

test("what version 0.1.0 stored comes back equal, and its spend is counted once after a purge", async () => {
  const state = temporaryFolder();
  execFileSync("tar", ["-xzf", join(STATES, "0.1.0/state.tar.gz"), "-C", state]);
  const { key } = JSON.parse(readFileSync(join(STATES, "0.1.0/expected.json"), "utf8"));
  const service = await startService({ state });
  onTestFinished(() => service.stop());
  const [from, to] = [tenantAt(service.url, key), await newTenant()];
  // Its webhook names a port that this test does not own.
  await from.call("webhook.delete", { agent: "hooked" });
  const before = await everythingIn(from);
  const folder = await from.backUp();
  expect(await to.run("restore", folder)).toMatchObject(OK);
  expect(await everythingIn(to)).toEqual(before);

  for (const profile of new Set(before.rows.map((row) => row.profile))) {
    await from.call("session.purge", { profile });
  }
  expect(await from.run("restore", folder)).toMatchObject(OK);
  expect(before.ledger).not.toEqual([]);
  expect(await ledgerOf(from)).toEqual(before.ledger);
});

test("a profile that has nothing is refused, but not one with only spend, nor a second backup after a purge", async () => {
  const [from, to] = await twoTenants();
  await chat(from, "hers", { profile: "ann" });
  await from.call("session.delete", { session_id: "hers" });
  const hers = await from.backUp("--profile", "ann");
  const unmade = join(hers, "../mistyped");
  const refused = { code: 3, stderr: expect.stringContaining('nothing of the profile "anne"') };
  expect(
    await Promise.all([
      from.run("backup", unmade, "--profile", "anne"),
      to.run("restore", hers, "--profile", "anne"),
      to.run("restore", hers, "--profile", "ann"),
    ]),
  ).toMatchObject([refused, refused, OK]);
  expect(existsSync(unmade)).toBe(false);
  expect(await ledgerOf(to)).toMatchObject([{ session: "hers" }]);
  await from.call("session.purge", { profile: "ann" });
  expect(await from.run("backup", hers, "--profile", "ann")).toMatchObject(OK);
  expect(textIn(hers)).not.toContain('"hers"');
});

test("webhooks keep their secrets, and a profile's backup has none of them, nor anyone else's data", async () => {
  const [from, to] = await twoTenants();
  const delivered = vi.fn((_request, response) => response.end());
  const { url, stop } = await startEndpoint(delivered);
  onTestFinished(stop);
  await chat(from, "hers", { profile: "ann" });
  await chat(from, "his", { profile: "bob" });
  await from.call("spawn_tree.save", { profile: "bob", subagents: [{}] });
  await from.call("session.create", { session_id: "waits", profile: "bob", agent: "busy" });
  await from.call("prompt.submit", { session_id: "waits", text: "hello" });
  const unused = await from.call("webhook.set", { agent: "no sessions", url });
  await from.call("webhook.set", { agent: "busy", url });
  await vi.waitFor(() => expect(delivered).toHaveBeenCalled());
  const [whole, hers] = await Promise.all([from.backUp(), from.backUp("--profile", "ann")]);
  // A turn that nobody takes is announced again and again.
  await from.call("webhook.delete", { agent: "busy" });
  expect(textIn(hers)).toContain("question of hers");
  expect(textIn(hers)).not.toMatch(/whsec_|bob|"his"/);

  expect(await to.run("restore", whole, "--profile", "ann")).toMatchObject(OK);
  expect((await ledgerOf(to)).map(({ session }) => session)).toEqual(["hers"]);
  expect(await to.run("restore", whole, "--without", "webhooks")).toMatchObject(OK);
  expect(await to.call("webhook.get", { agent: "busy" })).toMatchObject({ url: null });
  delivered.mockClear();
  expect(await to.run("restore", whole)).toMatchObject(OK);
  await vi.waitFor(() => expect(delivered).toHaveBeenCalled());
  expect(await to.call("webhook.set", { agent: "no sessions", url })).toEqual(unused);
  await to.call("webhook.set", { agent: "no sessions", url, rotate: true });
  expect(await to.run("restore", whole)).toMatchObject({
    code: 8,
    stderr: 'skipped: webhooks: the agent "no sessions" has another webhook\n',
  });
  await to.call("webhook.delete", { agent: "busy" });
});

test("a restore overwrites nothing, and says what it skipped or renamed", async () => {
  const [from, to] = await twoTenants();
  await chat(from, "taken");
  await from.call("session.create", { session_id: "titled", title: "Plan" });
  await to.call("session.create", { session_id: "taken", title: "Plan" });
  const [folder, theirs] = [await from.backUp(), await sessionOf(to, "taken")];
  const { code, stderr } = await to.run("restore", folder);
  expect([code, stderr.trim().split("\n").toSorted()]).toEqual([
    8,
    [
      'session titled: its title "Plan" is taken, so it is now "Plan #2"',
      "skipped: session taken: another session has this id",
    ],
  ]);
  expect(await sessionOf(to, "taken")).toEqual(theirs);

  await from.call("message.append", { session_id: "taken", message: said("later", "more") });
  expect(await from.run("restore", folder)).toMatchObject({
    code: 8,
    stderr: expect.stringMatching(/^skipped: session taken: another state of this session.*\n$/),
  });
});

test("a second backup reads only what changed, mends a damaged file, and drops what was deleted", async () => {
  const [from, to] = await twoTenants();
  for (const id of ["same", "changed", "damaged", "deleted"]) await chat(from, id);
  const folder = await from.backUp();
  await from.call("message.append", { session_id: "changed", message: said("later", "more") });
  await from.call("session.delete", { session_id: "deleted" });
  writeFileSync(fileOf(folder, "damaged"), "");
  expect(JSON.parse((await from.run("backup", folder, "--json")).stdout)).toMatchObject({
    sessions: 3,
    unchanged: 1,
  });
  expect(textIn(folder)).not.toContain("question of deleted");
  expect(await to.run("restore", folder)).toMatchObject(OK);
  expect(await everythingIn(to)).toEqual(await everythingIn(from));
});

test("a backup of a service that has lost its data leaves the earlier backup whole", async () => {
  const [from, emptied] = await twoTenants();
  await chat(from, "only-copy");
  const folder = await from.backUp();
  const tenantOf = async ({ call }) => (await call("credential.get")).tenant;
  const label = join(folder, "backup.json");
  const source = readFileSync(label, "utf8");
  writeFileSync(label, source.replace(await tenantOf(from), await tenantOf(emptied)));
  expect(await emptied.run("backup", folder)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"only-copy" is gone, and was not deleted'),
  });
  expect(await emptied.run("restore", folder)).toMatchObject(OK);
  expect(await everythingIn(emptied)).toEqual(await everythingIn(from));
});

test("a step larger than a request goes through export and import, and through a backup and a restore that are killed", {
  timeout: 120_000,
}, async () => {
  const [from, to] = await twoTenants();
  await from.call("session.create", { session_id: "small" });
  const folder = await from.backUp();
  await from.call("session.create", { session_id: "large" });
  const { lease } = await from.call("turn.start", { session_id: "large", prompt: { text: "go" } });
  const turn = { session_id: "large", lease };
  for (const id of ["a", "b", "c"]) {
    const content = [{ type: "text", text: `"😀${id.repeat(994)}`.repeat(6000) }];
    const events = [
      { type: "session.tool.called", payload: { id, name: "read", input: {} } },
      { type: "session.tool.success", payload: { id, content } },
    ];
    await from.call("turn.append", { ...turn, events });
  }
  await from.call("turn.complete", { ...turn, outcome: "succeeded" });
  const file = await from.call("session.export", { session_id: "large" });
  // The copy has the whole step in one event.
  const { session_id } = await importSession(from.client, file);
  const copy = await sessionOf(from, session_id);
  expect(isDeepStrictEqual(copy.messages, file.messages)).toBe(true);
  await from.call("session.delete", { session_id: "large" });

  const backingUp = from.begin("backup", folder);
  await vi.waitUntil(() => existsSync(join(folder, "lock")), { timeout: 15_000, interval: 2 });
  backingUp.child.kill("SIGKILL");
  await backingUp.ended;
  expect(await to.run("restore", folder)).toMatchObject({
    ...OK,
    stdout: expect.stringMatching(/^Restored 1 session /),
  });
  expect(await from.run("backup", folder)).toMatchObject(OK);

  const restoring = to.begin("restore", folder);
  const probe = { session_id, version: 1, text: "", offset: 1, more: true };
  await vi.waitUntil(async () => (await to.call("backup.restore", probe)).offset > 3e6, {
    timeout: 15_000,
    interval: 5,
  });
  restoring.child.kill("SIGKILL");
  await expect(to.call("session.get", { session_id })).rejects.toMatchObject({ status: 404 });
  const { bytes, restored } = JSON.parse((await to.run("restore", folder, "--json")).stdout);
  expect([restored, bytes < statSync(fileOf(folder, session_id)).size]).toEqual([1, true]);
  expect(isDeepStrictEqual(await sessionOf(to, session_id), copy)).toBe(true);
});

test("a cut or edited file is named, and the others are still restored", async () => {
  const [from, to] = await twoTenants();
  for (const id of ["good", "cut", "edited", "missing", "forged"]) await chat(from, id);
  const folder = await from.backUp();
  const [cut, edited, missing] = ["cut", "edited", "missing"].map((id) => fileOf(folder, id));
  writeFileSync(cut, readFileSync(cut).subarray(0, 900));
  writeFileSync(edited, readFileSync(edited, "utf8").replace("answer", "ANSWER"));
  rmSync(missing);
  const forged = rewrite(folder, "forged", (records) => records.splice(2, 0, records[1]));
  const { code, stderr } = await to.run("restore", folder);
  expect([code, stderr.trim().split("\n").toSorted()]).toEqual([
    2,
    [
      `error: ${cut} has been cut short or changed: its checksum does not match`,
      `error: ${edited} has been cut short or changed: its checksum does not match`,
      expect.stringContaining(`error: ${forged}: line 3: event.seq: expected more than 1`),
      `error: cannot read ${missing}: no such file or directory`,
    ],
  ]);
  expect((await everythingIn(to)).rows).toMatchObject([{ session_id: "good" }]);
});

test("a folder that is unfinished, foreign, in use or from a later release is refused by name", async () => {
  const [from, other] = await twoTenants();
  await from.call("session.create", { session_id: "one" });
  const folder = await from.backUp();
  const refused = (text, code = 2) => ({ code, stderr: expect.stringContaining(text) });
  const foreign = join(folder, "../notes");
  mkdirSync(foreign);
  writeFileSync(join(foreign, "todo.txt"), "");
  writeFileSync(join(folder, "lock"), `${process.pid}`);
  expect(
    await Promise.all([
      from.run("backup", foreign),
      from.run("restore", foreign),
      other.run("backup", folder),
      from.run("backup", folder, "--profile", "ann"),
      from.run("backup", folder),
    ]),
  ).toMatchObject([
    refused("holds todo.txt"),
    refused(join(foreign, "backup.json")),
    refused("use another folder"),
    refused("use another folder"),
    refused("is writing this backup", 1),
  ]);
  rewrite(folder, "one", (_records, entry) => Object.assign(entry, { file: "../notes/todo.txt" }));
  expect(await from.run("restore", folder)).toMatchObject(refused("index.jsonl: line 2"));
  rmSync(join(folder, "index.jsonl"));
  expect(await from.run("restore", folder)).toMatchObject(refused("index.jsonl is missing"));
  writeFileSync(join(folder, "backup.json"), '{"format": "turnlog-backup", "layout": 2}');
  expect(await from.run("restore", folder)).toMatchObject(refused("a later release"));
});

test("only a key without a scope backs up", async () => {
  const { call } = await newTenant();
  const { token } = await call("token.create", { scope: "staff", all_profiles: true });
  const folder = join(temporaryFolder(), "backup");
  expect(await tenantAt(inject("service").url, token).run("backup", folder)).toMatchObject({
    code: 4,
  });
  expect(existsSync(folder)).toBe(false);
});

test("uploaded files are saved once and as they are, and a damaged one costs only itself", async () => {
  const [from, to] = await twoTenants();
  await from.call("session.create", { session_id: "main" });
  const upload = (text, name) => uploadFile(from.client, "main", text, { name });
  const files = [await upload("first file", "../A.TXT"), await upload("second file")];
  await from.call("message.append", { session_id: "main", message: { ...said("a", "b"), files } });
  const { session_id: branch } = (await from.call("session.branch", { session_id: "main" }))
    .session;
  const folder = await from.backUp();
  const paths = [`${files[0].id}.txt`, files[1].id].map((name) => join(folder, "files", name));
  expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(["first file", "second file"]);
  const read = (id, file) =>
    downloadFile(to.client, id, file).then(
      (bytes) => Buffer.from(bytes).toString(),
      ({ kind }) => kind,
    );

  writeFileSync(paths[1], "second fila");
  expect(await to.run("restore", folder)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${paths[1]} has been cut short or changed`),
  });
  expect([await read("main", files[0]), await read("main", files[1])]).toEqual([
    "first file",
    "notFound",
  ]);

  const { ino } = statSync(paths[0]);
  expect(await from.run("backup", folder)).toMatchObject(OK);
  expect(statSync(paths[0]).ino).toBe(ino);
  expect(await to.run("restore", folder)).toMatchObject(OK);
  expect([await read("main", files[1]), await read(branch, files[1])]).toEqual([
    "second file",
    "second file",
  ]);

  await from.call("session.purge", { profile: "default" });
  await from.run("backup", folder);
  expect(paths.filter((path) => existsSync(path))).toEqual([]);
});

test("a turn that waits for a subagent goes on after a restore, and the child is not run again", async () => {
  const [from, to] = await twoTenants();
  await from.call("session.create", { session_id: "a" });
  const first = await from.call("turn.start", { session_id: "a", prompt: { text: "Go" } });
  const task = { session_id: "a", agent: "helper", prompt: { text: "Find" } };
  const { session_id } = await from.call("turn.delegate", { ...task, lease: first.lease });
  await from.call("turn.release", { session_id: "a", lease: first.lease });
  const { lease } = await from.call("turn.start", { session_id });
  await from.call("turn.append", { session_id, lease, events: [delta("Half")] });
  await from.call("turn.ask", { session_id, lease, method: "approval" });
  expect(await to.run("restore", await from.backUp())).toMatchObject(OK);

  await vi.waitFor(async () =>
    expect((await to.call("session.get", { session_id: "a" })).turn.requests).toEqual([]),
  );
  const child = await to.call("turn.claim", { agent: "helper", wait_ms: 5000 });
  expect(child).toMatchObject({ session_id, attempt: 2 });
  await to.call("turn.complete", { session_id, lease: child.lease, outcome: "succeeded" });
  const parent = await to.call("turn.claim", { wait_ms: 5000 });
  expect(await to.call("turn.delegate", { ...task, lease: parent.lease })).toMatchObject({
    session_id,
    result: { text: "Half" },
  });
});
