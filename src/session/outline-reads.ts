import { TurnlogError } from "../protocol/errors.ts";
import { PAGE_LENGTH } from "../protocol/limits.ts";
import type { ExportInfo } from "../protocol/methods/sessions.ts";
import { contextMessages, settledMessages } from "./message-reads.ts";
import type { Journal } from "./store/journal.ts";
import type { StoredMessage } from "./store/messages.ts";
import { exportInfo } from "./transfer/export.ts";

// Reads for code in the Worker that translates a session, and so takes it an item at a time.

export interface Outline {
  info: ExportInfo;
  /** The log holds nothing up to this `seq`. */
  erasedThrough: number;
}

interface MessagePage {
  order: "asc" | "desc";
  /** The id of the message that the page follows. If that is gone, the page is empty. */
  after: string | undefined;
  types: readonly string[];
  limit: number;
}

/** `waiting` gives the `user_message.sent` events of undelivered prompts; the rest give messages. */
export type Selection = "context" | "settled" | "waiting" | MessagePage;

export function outlineOf({ now }: Journal): Outline {
  return { info: exportInfo(now), erasedThrough: now.erasedThrough };
}

function* page(
  { messages }: Journal,
  { order, after, types, limit }: MessagePage,
): Generator<StoredMessage> {
  const position = after === undefined ? undefined : messages.positionOf(after);
  if (after !== undefined && position === undefined) return;
  const rows = messages
    .scan({ order, after: position, type: types.length === 1 ? types[0] : undefined })
    .filter(({ type }) => types.includes(type));
  let length = 0;
  for (const row of rows.take(limit)) {
    yield row;
    length += row.body.length;
    if (length > PAGE_LENGTH) return;
  }
}

/** Corrections first, as they are delivered. One that no agent took waits in the queue. */
function* waiting({ now, log }: Journal): Generator<string> {
  const { current, queue } = now.state.turn;
  const corrections = current?.corrections.filter(({ delivered }) => !delivered) ?? [];
  for (const prompt of [...corrections, ...queue]) {
    const [line] = log.at([prompt.seq]);
    if (!line) throw new TurnlogError("unavailable", "the log was erased; repeat the call");
    const event = JSON.parse(line.json);
    if ("turn_id" in prompt) event.payload.delivery = "queue";
    yield JSON.stringify(event);
  }
}

/** One line of JSON for each item. */
export function selectedLines(journal: Journal, selection: Selection): Iterable<string> {
  const line = ({ body }: StoredMessage): string => `${body}\n`;
  if (selection === "waiting") return waiting(journal).map((json) => `${json}\n`);
  if (selection === "context") return contextMessages(journal).map(line);
  if (selection === "settled") return settledMessages(journal).map(line);
  return page(journal, selection).map(line);
}
