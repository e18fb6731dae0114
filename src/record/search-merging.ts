import { TurnlogError } from "../protocol/errors.ts";
import type { CoreResult } from "../protocol/methods/core.ts";

// A search goes through each database from its last passage to its first. So a cursor holds a
// passage's id for each database, in the order of their numbers: `s120`, or `s120..45`. A move
// changes which database has a passage, so it ends with the layout that it is for, unless that is 0: `s120..45-3`.

type Found = CoreResult<"session.search">;
export type Hit = Found["hits"][number];

/** One database's page. A place is the id below which to go on, and 0 at the end. */
export interface Page {
  /** Each with the place from which it is found again. */
  hits: { hit: Hit; before: number }[];
  next: number;
}

/** The id below which a cursor goes on in one database. */
export function placeIn(cursor: string | null | undefined, number: number, layout: number): number {
  if (!cursor) return Number.MAX_SAFE_INTEGER;
  const [places = "", given = 0] = cursor.slice(1).split("-");
  if (Number(given) !== layout) {
    const message =
      "cursor: these sessions have since moved to another database; search again without it";
    throw new TurnlogError("conflict", message, { field: "cursor" });
  }
  return Number(places.split(".")[number] || Number.MAX_SAFE_INTEGER);
}

/** Takes the newest of the databases' next hits, until one that has more runs out or the page is full. */
export function mergePages(
  pages: (Page & { number: number; layout: number })[],
  limit: number,
): Found {
  const left = pages.map((page) => ({ ...page, hits: [...page.hits] }));
  const timeOf = ({ hits: [first] }: Page): number => first?.hit.created_at ?? 0;
  const hits: Hit[] = [];
  while (hits.length < limit) {
    const [newest] = left
      .filter((page) => page.hits.length > 0)
      .sort((a, b) => timeOf(b) - timeOf(a));
    const taken = newest?.hits.shift();
    if (!newest || !taken) break;
    hits.push(taken.hit);
    if (newest.hits.length === 0 && newest.next > 0) break;
  }
  const places: number[] = [];
  for (const page of left) places[page.number] = page.hits[0]?.before ?? page.next;
  const layout = pages[0]?.layout ? `-${pages[0].layout}` : "";
  const hasMore = places.some((place) => place > 0);
  return { hits, next_cursor: hasMore ? `s${places.join(".")}${layout}` : null };
}
