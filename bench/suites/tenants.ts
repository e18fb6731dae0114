import { setTimeout } from "node:timers/promises";
import type { Message } from "../../src/protocol/messages.ts";
import { startTurnlog, type Turnlog } from "../contenders.ts";
import { messageAt, recordCaughtUp, startTurn } from "../history.ts";
import { Http } from "../http.ts";
import { check, interleaved, median, printTable, timed, times } from "../measure.ts";
import { openRecordFile } from "../record-file.ts";
import { HAN, type Script, THAI, Writer } from "../varied-text.ts";

// What a small tenant pays for a large neighbour, and what the worst searches cost.

const SESSION_MESSAGES = 100;
const SMALL_SESSIONS = 5;
const LARGE_SESSIONS = 1000;
const LONG_MESSAGE = 50_000;
const SCRIPTS: Script[] = ["han", "thai", "cyrillic", ...times(17, (): Script => "latin")];
const TOKENS = { input: 100, output: 50, reasoning: 0, cache: { read: 0, write: 0 } };

const WORST: Record<string, string> = {
  "`t `, 500 times": "t ".repeat(500),
  "the 8 commonest first letters": "t a c o i r p s",
  "32 first letters": [..."abcdefghijklmnopqrstuvwxyz012345"].join(" "),
  "the 8 commonest two-letter prefixes": "th co re in of an pr to",
  "32 two-letter prefixes":
    "th co re in of an pr to de st ex ma pa se di su tr be fo mo ca un li ha wa ge no ch sp im is it",
  "the 8 commonest three-letter prefixes": "the con and com cor cot col res",
  "8 three-letter prefixes of many words": "con com cor cot col cos cop cod",
  "the costliest two-letter prefix, and a rare letter": "co 9",
  "the costliest three-letter prefixes, and 25 letters": `con the cot ${[..."aioprsdefmbwhlguvn0123456"].join(" ")}`,
  "32 words, of which the 8 longest are common": `the and that for con you with this ${[..."bdeghijklmnopqrsuvxz0123"].join(" ")}`,
  "one Chinese character, 1,000 times": (HAN[0] ?? "").repeat(1000),
  "a Thai phrase of 1,000 common letters": times(1000, (n) => THAI[(n * n + (n >> 2)) % 3]).join(
    "",
  ),
  "32 Thai letters": THAI.slice(0, 32).join(" "),
  "the last word of 50,000-character messages": "finis",
  "the same, in Cyrillic": "конец",
};

async function addSession(http: Http, profile: string, texts: string[]): Promise<string> {
  const messages = texts.map((text, n): Message => {
    const message = messageAt(n);
    if (message.type === "user") return { ...message, text };
    return { ...message, content: [{ type: "text", text }], cost: 0 } as Message;
  });
  const { session_id } = await http.call("session.import", { profile, info: {}, messages });
  const turn = await startTurn(http, session_id);
  const spent = { type: "session.usage.recorded", payload: { cost: 0.001, tokens: TOKENS } };
  await http.call("turn.append", { ...turn, events: times(texts.length / 2, () => spent) });
  await http.call("turn.complete", { ...turn, outcome: "succeeded" });
  return session_id;
}

/** Short prompts, and replies of 100 to 3,200 characters. */
function conversation(writer: Writer, script?: Script): string[] {
  return times(SESSION_MESSAGES, (n) =>
    writer.text(n % 2 === 0 ? 20 + writer.below(150) : 100 * 2 ** (writer.below(51) / 10), script),
  );
}

/** The same messages in the same order each time: five conversations, and twenty very long messages. */
async function fillSmall(http: Http, profile: string): Promise<void> {
  const writer = new Writer(1);
  const long = (script: Script, last: string): string[] =>
    times(10, () => `${writer.text(LONG_MESSAGE, script).slice(0, LONG_MESSAGE - 10)} ${last}`);
  await addSession(http, profile, [...long("latin", "finis"), ...long("cyrillic", "конец")]);
  // One at a time, or the long messages could reach the record last, and head one side's results.
  await recordCaughtUp(http);
  for (let n = 0; n < SMALL_SESSIONS; n++) {
    await addSession(http, profile, conversation(writer, SCRIPTS[n]));
    await recordCaughtUp(http);
  }
}

/** Half of it is in one profile, and half in 500. Gives the bytes of its text. */
async function fillLarge(http: Http): Promise<number> {
  const writer = new Writer(2);
  let bytes = 0;
  for (let n = 0; n < LARGE_SESSIONS; n++) {
    const texts = conversation(writer, SCRIPTS[writer.below(SCRIPTS.length)]);
    bytes += Buffer.byteLength(texts.join(""));
    await addSession(http, n % 2 === 0 ? "heavy" : `user${n}`, texts);
    if (n % 10 === 9) await recordCaughtUp(http);
  }
  return bytes;
}

async function tenantOn({ url, rootKey }: Turnlog, tenant: string): Promise<Http> {
  const { key } = await new Http(url, rootKey).call("key.create", { tenant, name: tenant });
  return new Http(url, key);
}

async function customerOf(http: Http, url: string, profile: string): Promise<Http> {
  return new Http(url, (await http.call("token.create", { scope: "chat", profile })).token);
}

const finds = (query: string) => async (http: Http) =>
  check((await http.call("session.search", { query })).hits.length > 0, `hits for ${query}`);

const ORDINARY: Record<string, (http: Http) => Promise<unknown>> = {
  list: (http) => http.call("session.list", {}),
  "list, by part of a title": (http) => http.call("session.list", { query: "the" }),
  "search for a common word": finds("the"),
  "search for two prefixes": finds("co re"),
  "search for one letter": finds("t"),
  "search that finds nothing": (http) => http.call("session.search", { query: "the absent" }),
  report: async (http) =>
    check((await http.call("usage.report", { group_by: "day" })).rows.length > 0, "the report"),
};

async function compare(title: string, callers: [alone: Http, beside: Http]): Promise<void> {
  const rows = [];
  for (const [name, call] of Object.entries(ORDINARY)) {
    const trials = callers.map((http) => () => timed(() => call(http)));
    const [alone = 0, beside = 0] = await interleaved(60, trials, 20);
    rows.push([name, alone, beside, `${(beside / alone).toFixed(2)}x`]);
  }
  printTable(title, ["Call", "Alone", "Beside 100,000 messages", "Ratio"], rows);
}

async function worst(callers: Record<string, Http>): Promise<void> {
  const rows = [];
  for (const [name, query] of Object.entries(WORST)) {
    const trials = Object.values(callers).map(
      (http) => () => timed(() => http.call("session.search", { query, limit: 200 })),
    );
    rows.push([name, ...(await interleaved(9, trials))]);
  }
  printTable("The worst searches, for 200 hits (ms)", ["Query", ...Object.keys(callers)], rows);
}

async function deletion(http: Http, neighbour: Http): Promise<void> {
  const { sessions } = await http.call("session.list", { profile: "heavy", limit: 20 });
  const [samples, waits]: [number[], number[]] = [[], []];
  let isDeleting = true;
  const listing = (async () => {
    for (; isDeleting; await setTimeout(100))
      waits.push(await timed(() => neighbour.call("session.list", {})));
  })();
  for (const { session_id } of sessions)
    samples.push(await timed(() => http.call("session.delete", { session_id })));
  isDeleting = false;
  await listing;
  printTable(
    "Deleting a session of 100 messages from the large tenant (ms)",
    ["What", "Median", "Slowest"],
    [
      ["the deletion", median(samples), Math.max(...samples)],
      ["another tenant's list meanwhile", median(waits), Math.max(...waits)],
    ],
  );
}

function printSize({ state }: Turnlog, textBytes: number): void {
  using record = openRecordFile(state);
  const rows = Object.entries({ passages: "passages*", index: "word_index*" }).map(
    ([name, tables]) => {
      const row = record
        .prepare("select sum(pgsize) as bytes from dbstat where name glob ?")
        .get(tables);
      return [name, Number(row?.bytes) / 1e6, Number(row?.bytes) / textBytes];
    },
  );
  printTable("What search stores", ["Part", "MB", "Bytes for a byte of text"], rows);
}

export async function tenants(shared: Turnlog): Promise<void> {
  const quiet = await startTurnlog();
  try {
    const large = shared.http;
    const [alone, beside] = [await tenantOn(quiet, "small"), await tenantOn(shared, "small")];
    // Written first, so that a search from the newest end would pass all of the others' text.
    for (const http of [alone, beside, large]) await fillSmall(http, "ann");
    const textBytes = await fillLarge(large);
    await compare("A small tenant (ms)", [alone, beside]);
    const customer = await customerOf(large, shared.url, "ann");
    await compare("One customer, with the others in the same tenant (ms)", [
      await customerOf(alone, quiet.url, "ann"),
      customer,
    ]);
    await worst({
      "small tenant": beside,
      "small customer of the large tenant": customer,
      "customer with 50,000": await customerOf(large, shared.url, "heavy"),
      "tenant of 100,000": large,
    });
    printSize(shared, textBytes);
    await deletion(large, beside);
  } finally {
    await quiet.stop();
  }
}
