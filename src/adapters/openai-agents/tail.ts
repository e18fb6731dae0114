import type { AgentInputItem } from "@openai/agents-core";
import { hasKind, type Turnlog } from "../../client/index.ts";
import { unlessAbsent } from "../../protocol/errors.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods/index.ts";
import type { Unpacker } from "../store/unpacker.ts";
import { inTurn, type Target } from "../store/writer.ts";
import { isStart, itemsOf } from "./stored-items.ts";

const MAX_PAGE = 5000;

/** The newest messages of a history, as of one `seq`. */
export interface Tail {
  seq: number;
  /** Oldest first. */
  messages: Message[];
  /** No message of the history is older than these. */
  isWhole: boolean;
}

/** The newest items, from the start of the message at `from` in a tail. */
export interface Suffix {
  from: number;
  /** The items of each message. */
  groups: AgentInputItem[][];
  count: number;
}

/** The fewest messages that hold `wanted` items, or all that the tail has. */
export async function suffixOf(
  unpacker: Unpacker,
  { messages }: Tail,
  wanted: number,
): Promise<Suffix> {
  const groups: AgentInputItem[][] = [];
  let [from, count] = [messages.length, 0];
  while (from > 0 && count < wanted) {
    const items = await itemsOf(unpacker, messages[--from] as Message);
    groups.push(items);
    count += items.length;
  }
  return { from, groups: groups.reverse(), count };
}

/** Reads back from the newest message until it has `size` of them, or the whole history. */
export async function readTail(client: Turnlog, target: Target, size: number): Promise<Tail> {
  const session = { session_id: target.session_id, profile: target.profile };
  const messages: Message[] = [];
  let cursor: string | null = null;
  const seqs: number[] = [];
  do {
    const limit = Math.min(MAX_PAGE, size - messages.length);
    const params: Params<"message.list"> = { ...session, order: "desc", limit, cursor };
    const page = await unlessAbsent(client.call("message.list", params));
    if (!page) return { seq: 0, messages: [], isWhole: true };
    seqs.push(page.seq);
    const start = page.messages.findIndex(isStart);
    messages.push(...(start < 0 ? page.messages : page.messages.slice(0, start + 1)));
    cursor = start < 0 ? page.next_cursor : null;
  } while (cursor !== null && messages.length < size);
  try {
    // Pages agree unless a rewind came between them, and any rewind takes the newest message.
    const message_id = messages[0]?.id;
    if (seqs[0] !== seqs.at(-1) && message_id)
      await client.call("message.get", { ...session, message_id });
  } catch (error) {
    if (hasKind(error, "notFound")) return readTail(client, target, size);
    throw error;
  }
  return { seq: Math.min(...seqs), messages: messages.reverse(), isWhole: cursor === null };
}

/** Refuses a run whose items could not be stored, before its model is paid and its tools have run. */
export async function checkNoTurn(
  client: Turnlog,
  target: Target,
  { messages }: Tail,
): Promise<void> {
  const last = messages.at(-1);
  // A history that ends in a whole reply is the usual case, and costs no request.
  if (!last || last.type === "idle" || (last.type === "assistant" && !last.error)) return;
  const { session_id, profile } = target;
  const { turn } = await client.call("session.get", { session_id, profile });
  if (turn.current?.held) throw inTurn(target);
}
