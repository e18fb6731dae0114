import { z } from "zod";
import { badParam, TurnlogError } from "../errors.ts";
import { count, flag, id } from "../fields.ts";
import { anyProfile, MAY, method, nextCursor } from "../method.ts";

// A backup is a set of items: each session, and each part of a tenant that lies outside its sessions,
// such as the ledger. An item is a sequence of JSON records, which only the service interprets. So a
// new kind of stored data is a new part or a new kind of record, and needs no new call.

/** Rises when a record changes so that an older release would misread it. Every earlier one stays readable. */
export const BACKUP_VERSION = 1;

/** Each takes a call to its object. */
export const LISTED_PER_CALL = 200;

const item = anyProfile.extend({
  session_id: id.nullish(),
  part: id.nullish().describe("One of the `parts` of `backup.list`, in place of `session_id`"),
});

function checkItem({ session_id, part }: z.infer<typeof item>): void {
  if ((session_id == null) !== (part == null)) return;
  throw new TurnlogError("badParams", "expected either `session_id` or `part`");
}

const cursor = z.string().nullish().describe("The `next_cursor` of the call before");
const stamp = z.string().describe("The same for as long as the session's log is");

export const backupMethods = {
  "backup.list": method({
    summary: "Name all that a backup of the tenant, or of one profile, holds.",
    may: MAY.fullKey,
    params: anyProfile.extend({
      limit: count.max(LISTED_PER_CALL).nullish().describe(`Default ${LISTED_PER_CALL} sessions`),
      cursor,
    }),
    result: z.object({
      version: count.describe("Of the records"),
      sessions: z
        .array(
          z.object({
            session_id: z.string(),
            profile: z.string(),
            stamp,
            depth: count,
            files: count,
          }),
        )
        .describe(
          "Of every kind, by id. Restore those of a greater `depth` first, and their files before their last page",
        ),
      parts: z.array(z.string()).describe("Read and restore these after the sessions, in order"),
      ...nextCursor,
    }),
  }),
  "backup.read": method({
    summary:
      "Read the records of a session, as it was at the first page, or of a part. After `conflict`, start again.",
    may: MAY.fullKey,
    params: item.extend({ cursor }),
    readsMuch: () => true,
    result: z.object({
      text: z.string().describe("A line of JSON for each record. A page may end inside a long one"),
      stamp: stamp.optional(),
      ...nextCursor,
    }),
    check: checkItem,
  }),
  "backup.restore": method({
    summary:
      "Store what `backup.read` gave. It overwrites nothing, and a session is absent until its last page.",
    may: MAY.fullKey,
    params: item.extend({
      version: z.int().min(1).describe("As `backup.list` gave it"),
      text: z
        .string()
        .describe(
          "A session's pages may end anywhere after its first record, and a part's after any record",
        ),
      digest: id.nullish().describe("Names the whole text, so that another run can carry on"),
      offset: count.nullish().describe("UTF-16 units of the text before this page"),
      more: flag.describe("Another page follows"),
    }),
    result: z.object({
      outcome: z
        .enum(["partial", "restored", "present", "skipped"])
        .describe("`present`: it was there already. `skipped`: something else was, and stays"),
      offset: count.describe("Where the next page starts, while `partial`"),
      notes: z.array(z.string()).describe("What was skipped or changed, and why"),
    }),
    check(params) {
      checkItem(params);
      if (params.version <= BACKUP_VERSION) return;
      throw badParam("version", "a later release wrote this backup: update the service");
    },
  }),
};
