import * as fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { delta, newTenant, toolCall, toolResult, userMessage } from "../worker.ts";

const TEXTS = {
  chinese: "我们明天去北京开会，讨论API设计。",
  japanese: "東京でラーメンを食べました。ﾃｽﾄ１２３",
  korean: "서울에서 데이터베이스를 만들었습니다",
  thai: "ฉันชอบกินข้าวผัดมาก",
  hindi: "मुझे किताबें पढ़ना पसंद है",
  arabic: "قرأت الْكِتَابَ في مدرسة",
  hebrew: "שָׁלוֹם עולם",
  russian: "Привет, МИР",
  accents: "Un café à Zürich, Tiếng Việt, ﬁnal",
  emoji: "shipped🚀 with ❤ and 👍🏽",
  code: 'call user_repo.findById("x") in src/app.ts AND NOT later',
};

const ids = async (api, query: string, params = {}) =>
  (await api.call("session.search", { query, ...params })).hits.map((hit) => hit.message_id);

async function tenantWith(texts: Record<string, string>) {
  const api = await newTenant();
  const messages = Object.entries(texts).map(([id, text]) => userMessage(id, text));
  await api.call("session.import", { info: { title: "Found" }, messages });
  return api;
}

describe("session.search, in any script", () => {
  let api;
  beforeAll(async () => {
    api = await tenantWith(TEXTS);
  });

  it.each(
    Object.entries({
      chinese: ["北京", "北", "开会 明天", "api设计"],
      japanese: ["ラーメン", "食べ", "テスト", "123"],
      korean: ["서울", "베이스", "서울".normalize("NFD")],
      thai: ["ข้าวผัด", "ชอบ"],
      hindi: ["किताब", "पढ़ना"],
      arabic: ["مدرسة", "الكتاب", "مَدْرَسَة"],
      hebrew: ["שלום"],
      russian: ["привет мир"],
      accents: ["cafe", "ZURICH", "cafe\u0301", "tieng viet", "final"],
      emoji: ["🚀", "shipped", "❤️", "👍"],
      code: ["user_repo.findById(", "src/app.ts", "findby", "AND NOT", '"x"'],
    }).flatMap(([id, queries]) => queries.map((query) => [query, id])),
  )("finds %s in the %s text alone", async (query, id) => {
    expect(await ids(api, query)).toEqual([id]);
  });

  it.each(["京北", "कताब", "ขาว", "cafe missing", "", "  ", "*", '"', "text:cafe"])(
    "finds nothing for %j",
    async (query) => expect(await ids(api, query)).toEqual([]),
  );

  it("gives the text as it was written, with the match marked", async () => {
    const [hit] = (await api.call("session.search", { query: "北京" })).hits;
    expect(hit).toMatchObject({ title: "Found", snippet: TEXTS.chinese });
    expect(hit.highlights.map((range) => hit.snippet.slice(...range))).toEqual(["北京"]);
  });

  it("takes any text as a query", async () => {
    const syntax = fc.constantFrom(...`"'*^:(){}+-,\0\ud800\u001f `, "NEAR", " OR ", "a", "京");
    const unit = fc.oneof(syntax, fc.string({ unit: "binary", maxLength: 2 }));
    const queries = await fc.sample(fc.string({ unit }), { seed: 4, numRuns: 150 });
    for (const query of [...queries, "a ".repeat(500), "京".repeat(1000), "京 ".repeat(500)]) {
      const response = await api.post("session.search", { query });
      expect([query, response.status, "hits" in (await response.json())]).toEqual([
        query,
        200,
        true,
      ]);
    }
  });
});

describe("session.search", () => {
  it("pages newest first, with one hit for a message of any length", async () => {
    const long = `needle ${"hay ".repeat(40_000)}`.repeat(2);
    const api = await tenantWith({
      a: "needle",
      b: `${long} tail`,
      c: "hay",
      d: "needle",
      e: long,
    });
    for (const limit of [1, 2, 3]) {
      const seen = [];
      for (let cursor: string | null; cursor !== null; ) {
        const page = await api.call("session.search", { query: "needle", limit, cursor });
        seen.push(...page.hits.map((hit) => hit.message_id));
        cursor = page.next_cursor;
      }
      expect(seen).toEqual(["e", "d", "b", "a"]);
    }
    expect(await ids(api, "tail")).toEqual(["b"]);
  });

  it("shows a write at once, and forgets what was edited, undone or deleted", async () => {
    const api = await newTenant();
    const session_id = await api.session();
    await api.exchange(session_id, "apple", "banana");
    const turn = await api.turn(session_id, "cherry");
    expect(await ids(api, "cherry")).toHaveLength(1);
    await turn.append([delta("damson"), toolCall("t"), toolResult("t", "elder")]);
    await turn.complete();
    const found = async () => {
      const words = ["apple", "banana", "cherry", "damson", "elder", "fig"];
      const hits = await Promise.all(words.map((word) => ids(api, word)));
      return words.filter((_, index) => hits[index].length > 0).join(" ");
    };
    expect(await found()).toBe("apple banana cherry damson");
    const [message_id] = await ids(api, "banana");
    const content = [{ type: "text", text: "fig" }];
    await api.call("message.update_content", { session_id, message_id, content });
    await api.call("session.undo", { session_id });
    expect(await found()).toBe("apple fig");
    await api.call("session.delete", { session_id });
    expect(await found()).toBe("");
  });

  it("finds only what a credential reaches, and no hidden message", async () => {
    const api = await newTenant();
    const messages = [
      { role: "user", content: "shared" },
      { role: "user", content: "shared", display_kind: "hidden" },
    ];
    const session_id = await api.session({ profile: "ann", messages });
    await api.session({ profile: "bob", messages });
    const counts = [
      await ids(api, "shared"),
      await ids(api, "shared", { session_id }),
      await ids(await api.token({ scope: "read", profile: "bob" }), "shared"),
      await ids(await api.token({ scope: "read", profile: "bob" }), "shared", { session_id }),
      await ids(await newTenant(), "shared"),
    ];
    expect(counts.map(({ length }) => length)).toEqual([2, 1, 1, 0, 0]);
  });
});
