import { env } from "cloudflare:workers";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/d1";
import { expect, it } from "vitest";
import { withKeptIds } from "../../src/record/passage-ids.ts";
import { recordRows } from "../worker.ts";

it("gives a moved passage whose id is taken the next free one, and replaces none", async () => {
  const tenant = crypto.randomUUID();
  const values = sql`${tenant}, 's', 1, 'm', value ->> 1, '', ''`;
  const move = (...rows) =>
    drizzle(env.DB).run(
      sql`insert or replace into passages (id, tenant, session_id, seq, message_id, text, words, scopes)
        ${withKeptIds(JSON.stringify(rows), sql`(1000000000 + (value ->> 0))`, values)}`,
    );
  await move([160, "a"], [161, "b"], [192, "f"]);
  await move([160, "c"], [176, "e"]);
  await move([162, "d"], [163, "last"]);
  const rows = await recordRows("select text from passages where tenant = ? order by id", tenant);
  expect(rows.map(({ text }) => text)).toEqual(["a", "b", "c", "d", "e", "f", "last"]);
  await recordRows("delete from passages where tenant = ?", tenant);
});
