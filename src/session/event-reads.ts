import { isDelta } from "../protocol/event-kinds.ts";
import { isObject } from "../protocol/json.ts";
import { LIMITS, PAGE_LENGTH } from "../protocol/limits.ts";
import type { Params } from "../protocol/methods/index.ts";
import type { Journal } from "./store/journal.ts";
import { countOf, type Line, linesOf } from "./store/log.ts";
import { seqOfEventId } from "./turn/caller-events.ts";

type Options = NonNullable<Params<"storage:sessionEvent.getEvents">["options"]>;

const DEFAULT_PAGE = 100;

const notReasoning = (item: unknown): boolean => !isObject(item) || item.type !== "reasoning";

/** Takes reasoning out of the three payloads that can hold it. */
function withoutReasoning({ type, json }: Line): string {
  if (!json.includes('"reasoning"')) return json;
  const event = JSON.parse(json);
  const { payload } = event;
  if (type === "user_message.sent" && isObject(payload.content)) {
    const blocks = [payload.content.blocks].flat();
    if (!blocks.every(notReasoning)) payload.content.blocks = blocks.filter(notReasoning);
  } else if (type === "session.message.content.updated") {
    payload.content = payload.content.filter(notReasoning);
  } else if (type === "session.message.appended" && payload.message.type === "assistant") {
    payload.message.content = payload.message.content.filter(notReasoning);
  }
  return JSON.stringify(event);
}

/** One or more neighbouring events, as the inside of a JSON array. */
interface Item {
  seq: number;
  count: number;
  json: string;
}

function* matching(journal: Journal, options: Options, room: () => number): Generator<Item> {
  const types = options.types?.length ? new Set(options.types) : undefined;
  const strips = options.includeReasoning === false;
  const items = function* (lines: Iterable<Line>): Generator<Item> {
    for (const line of lines) {
      const { seq, type } = line;
      if (
        isDelta(type) ||
        types?.has(type) === false ||
        (strips && type.startsWith("session.reasoning."))
      )
        continue;
      yield { seq, count: 1, json: strips ? withoutReasoning(line) : line.json };
    }
  };
  if (options.order === "desc") {
    yield* items(journal.log.before(Number(options.after ?? Number.MAX_SAFE_INTEGER)));
    return;
  }
  for (const run of journal.log.after(Number(options.after ?? 0))) {
    const count = types || strips || run.deltas > 0 ? undefined : countOf(run);
    if (count !== undefined && count <= room()) yield { seq: run.seq, count, json: run.body };
    else yield* items(linesOf(run));
  }
}

export function eventPage(
  journal: Journal,
  options: Options,
): { items: string[]; nextCursor: string | null } {
  const items: string[] = [];
  let [room, length, last] = [options.limit ?? DEFAULT_PAGE, 0, 0];
  for (const { seq, count, json } of matching(journal, options, () => room)) {
    length += json.length;
    if (room === 0 || (items.length > 0 && length > PAGE_LENGTH))
      return { items, nextCursor: String(last) };
    items.push(json);
    room -= count;
    last = seq;
  }
  return { items, nextCursor: null };
}

function eventsAt(journal: Journal, seqs: number[]): Iterable<string> {
  return journal.log
    .at(seqs)
    .filter(({ type }) => !isDelta(type))
    .map(({ json }) => json);
}

/** A line for each of the first `seqs`, as many as make a page. An event that is gone has an empty one. */
export function eventLines(journal: Journal | undefined, seqs: number[]): string {
  const lines: string[] = [];
  let length = 0;
  for (const seq of seqs) {
    const [json = ""] = journal ? eventsAt(journal, [seq]) : [];
    length += json.length;
    if (lines.length > 0 && length > PAGE_LENGTH) break;
    lines.push(json);
  }
  return lines.join("\n");
}

export function eventsById(journal: Journal, ids: string[]): Iterable<string> {
  const minted = ids.flatMap((id) => seqOfEventId(journal.now.epoch, id) ?? []);
  const own = journal.log
    .seqsOf(ids.filter((id) => id.length <= LIMITS.idLength))
    .map(({ seq }) => seq);
  return eventsAt(
    journal,
    [...new Set([...minted, ...own])].toSorted((a, b) => a - b),
  );
}
