import { TurnlogError } from "../../protocol/errors.ts";
import type { CoreParams } from "../../protocol/methods/core.ts";
import type { TurnState } from "../../protocol/state.ts";
import { estimateTokens } from "../../transcript/estimate.ts";
import { isPrompt } from "../../transcript/parts.ts";
import { pinnedIn } from "../../transcript/summary/pinned.ts";
import { isStreaming } from "../../transcript/turn-state.ts";
import { contextMessages } from "../reads/messages.ts";
import type { Journal } from "../store/journal.ts";
import { type StoredMessage, takeParsed } from "../store/messages.ts";

// Where a compaction cuts the context. A tool call and its result are one part of one message, and
// a cut falls between messages, so it cannot part them.

const KEEP_TURNS = 2;
/** The default tail stays under this, so that compacting a few long turns still makes room. */
const TAIL_TOKENS = 20_000;
/** A shorter conversation is left alone. */
const MIN_MESSAGES = 4;

/** A message of the context, without its body. */
export interface Entry {
  id: string;
  type: string;
  position: number;
  tokens: number;
  isSummary: boolean;
  startsTurn: boolean;
  /** A system message that no summary replaces. */
  isPinned?: boolean;
}

/** What a compaction read: the summary at `summaryAt`, and the context up to `through`, as of `seq`. */
export interface Plan {
  epoch: string;
  seq: number;
  summaryAt: number;
  through: number;
}

export const planText = (plan: Plan): string =>
  [plan.epoch, plan.seq, plan.summaryAt, plan.through].join(".");

function parsePlan(text: string): Plan {
  const [epoch = "", ...numbers] = text.split(".");
  const [seq = 0, summaryAt = 0, through = 0] = numbers.map(Number);
  return { epoch, seq, summaryAt, through };
}

export function contextEntries(journal: Journal): Entry[] {
  const entries = contextMessages(journal)
    .map((row): Entry => {
      const message = takeParsed(row);
      const isSummary = message.type === "compaction" && message.status === "completed";
      return {
        id: row.id,
        type: row.type,
        position: row.position,
        tokens: estimateTokens(message),
        isSummary,
        startsTurn: isPrompt(message),
      };
    })
    .toArray();
  const pinned = pinnedIn(entries);
  return entries.map((entry) => ({ ...entry, isPinned: pinned.has(entry.id) }));
}

const totalTokens = (entries: Entry[]): number =>
  entries.reduce((sum, { tokens }) => sum + tokens, 0);

export interface Size {
  /** Those that a model is sent. */
  messages: number;
  tokens: number;
}

export function sizeOf(entries: Entry[]): Size {
  return {
    messages: entries.filter(({ tokens }) => tokens > 0).length,
    tokens: totalTokens(entries),
  };
}

export function isReplaced(
  plan: Plan,
  { position, isPinned }: Pick<Entry, "position" | "isPinned">,
): boolean {
  return !isPinned && (position === plan.summaryAt || position <= plan.through);
}

/** The messages that the summary stands for, an earlier summary first. */
export function replacedMessages(journal: Journal, plan: Plan): IteratorObject<StoredMessage> {
  const replaced = contextEntries(journal).filter((entry) => isReplaced(plan, entry));
  const ids = new Set(replaced.map(({ id }) => id));
  return contextMessages(journal).filter(({ id }) => ids.has(id));
}

/** Where the last `turns` turns start; 0 if there are no more than that. */
function startOfTurns(entries: Entry[], turns: number): number {
  if (turns === 0) return entries.length;
  return entries.flatMap(({ startsTurn }, index) => (startsTurn ? [index] : [])).at(-turns) ?? 0;
}

/** Whole turns if they are small enough, otherwise the latest steps of the last one. */
function defaultCut(entries: Entry[]): number {
  for (let turns = KEEP_TURNS; turns > 0; turns--) {
    const cut = startOfTurns(entries, turns);
    const isWorthIt = entries.slice(0, cut).some(({ type }) => type === "assistant");
    if (isWorthIt && totalTokens(entries.slice(cut)) <= TAIL_TOKENS) return cut;
  }
  let room = Math.min(TAIL_TOKENS, totalTokens(entries) / 2);
  const overflow = entries.findLastIndex(({ tokens }) => {
    room -= tokens;
    return room < 0;
  });
  return overflow + 1;
}

/** A turn keeps what is still being written, and the prompts that no step has answered. */
function firstUnfinished(entries: Entry[], turn: TurnState): number {
  if (!turn.current) return entries.length;
  const { open_tools, from_seq } = turn.current;
  const lastStep = entries.findLastIndex(({ type }) => type === "assistant");
  const first = entries.findIndex(
    ({ id, type, position }, index) =>
      isStreaming(turn, id) ||
      open_tools.some(({ message_id }) => message_id === id) ||
      (type === "user" && index > lastStep && position >= from_seq),
  );
  return first < 0 ? entries.length : first;
}

function chosenCut(entries: Entry[], params: CoreParams<"session.compress">): number | undefined {
  const { keep_turns: turns, keep_from_message_id: keepId } = params;
  if (turns != null) return startOfTurns(entries, turns);
  if (keepId == null) return undefined;
  const cut = entries.findIndex(({ id }) => id === keepId);
  if (cut >= 0) return cut;
  throw new TurnlogError("notFound", `keep_from_message_id: the context has no "${keepId}"`);
}

/** Undefined when there is nothing to summarise. */
export function makePlan(
  journal: Journal,
  params: CoreParams<"session.compress">,
): Plan | undefined {
  const context = contextEntries(journal);
  const start = journal.messages.contextStart().after;
  // What an earlier summary pinned lies ahead of the tail, and no cut can fall there.
  const entries = context.filter(({ isSummary, position }) => !isSummary && position > start);
  const { epoch, seq, state } = journal.head;
  const unfinished = firstUnfinished(entries, state.turn);
  if (params.plan != null) {
    const plan = parsePlan(params.plan);
    if (plan.through < (entries[unfinished]?.position ?? Number.POSITIVE_INFINITY)) return plan;
    throw new TurnlogError("busy", "plan: it covers a message that the turn still needs");
  }
  const chosen = chosenCut(entries, params);
  const { messages, tokens } = sizeOf(context);
  const isShort = messages < MIN_MESSAGES && tokens <= TAIL_TOKENS;
  if (chosen === undefined && isShort) return undefined;
  const older = entries.slice(0, Math.min(chosen ?? defaultCut(entries), unfinished));
  const last = older.at(-1);
  if (!last || totalTokens(older.filter(({ isPinned }) => !isPinned)) === 0) return undefined;
  const summaryAt = context.find(({ isSummary }) => isSummary)?.position ?? 0;
  return { epoch, seq, summaryAt, through: last.position };
}

/** Whether all that the plan read is as it was. A rewind into it takes its last message too. */
export function stillHolds({ current, messages }: Journal, plan: Plan): boolean {
  const [last] = messages.scan({ after: plan.through - 1 });
  return (
    current.epoch === plan.epoch &&
    last?.position === plan.through &&
    (messages.lastSummary()?.position ?? 0) === plan.summaryAt &&
    !messages.changedAfter(plan.seq).some((row) => isReplaced(plan, row))
  );
}
