import type { Params, Result, Turnlog } from "../../client/index.ts";
import { REBUILT_PER_CALL } from "../../protocol/methods/record.ts";
import { inform } from "../terminal.ts";

/** Writes the record again for these Session objects, in the order of their ids, from `after` on. */
export async function rebuild(
  client: Turnlog,
  objectIds: string[],
  after = "",
): Promise<{ rebuilt: number; pending: number }> {
  const call = (params: Params<"record.rebuild">) => client.call("record.rebuild", params);
  const ids = objectIds.filter((id) => id > after).sort();

  // First the rows that D1 has: one of a deleted session may hold the title of a living one.
  if (after === "") {
    let cursor: Result<"record.rebuild">["next_cursor"] = null;
    do cursor = (await call({ cursor })).next_cursor;
    while (cursor);
  }

  let [rebuilt, pending] = [0, 0];
  for (let at = 0; at < ids.length; at += REBUILT_PER_CALL) {
    const object_ids = ids.slice(at, at + REBUILT_PER_CALL);
    const done = await call({ object_ids });
    rebuilt += done.rebuilt;
    pending += done.pending;
    inform(`${at + object_ids.length} of ${ids.length}; resume with --after ${object_ids.at(-1)}`);
  }
  return { rebuilt, pending };
}
