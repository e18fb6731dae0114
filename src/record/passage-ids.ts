import { type SQL, sql } from "drizzle-orm";

// A search gives the passages with the highest ids first. An id follows the time of writing, so it
// has the same place in every database's order, and a move keeps it.

/** Leaves room after each id for those that other databases gave out in the same millisecond. */
const SPACING = sql.raw("16");
/** Counted from a recent day, since the index stores short ids in fewer bytes. */
const NOW_MS = sql`cast((unixepoch('subsec') - unixepoch('2026-01-01')) * 1000 as integer)`;

/** For each row of a `json_each`. It is above all others, whatever the clock says. */
export const NEW_ID = sql`${SPACING} * (key +
  (select max(${NOW_MS}, coalesce((select max(id) from passages), 0) / ${SPACING} + 1)))`;

/** Selects `values` from each row of a JSON array, after its own id or the next that is free. */
export function withKeptIds(array: string, id: SQL, values: SQL): SQL {
  const isTaken = (which: SQL): SQL => sql`exists (select 1 from passages where id = ${which})`;
  const free = sql`iif(${isTaken(id)},
    (select p.id + 1 from passages p where p.id >= ${id} and not ${isTaken(sql`p.id + 1`)} order by p.id limit 1),
    ${id})`;
  // Of two rows that are given one id, the second goes to the end.
  return sql`select iif(row_number() over (partition by free) = 1, free, null) as kept, ${values}
    from (select value, ${free} as free from json_each(${array})) order by kept nulls last`;
}
