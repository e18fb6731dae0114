import type { Message } from "../../protocol/messages.ts";
import { countedContext } from "../../transcript/context-size.ts";
import { estimateContext } from "../../transcript/estimate.ts";
import { isOverflow } from "../../transcript/overflow.ts";
import { shortenContext } from "../../transcript/summary/shorten.ts";
import type { AskModel } from "../../transcript/summary/summariser.ts";
import type { AgentTurn } from "../agent-turn.ts";

// Keeps a turn's model calls within the model's window. Sizes are the library's estimates, which
// fit no tokenizer, so they are scaled by what the provider counted for the call before.

/** The rest is for the reply, and for the estimate's error. */
const USABLE = 0.8;
/** After an overflow that names no limit, the next call is this much of the one that was refused. */
const SHRINK = 0.5;
/** A refusal of less than this is about something else, whatever it says. */
const MIN_TOKENS = 250;
/** A provider's own tools add to its count, and say nothing about the estimate. */
const MAX_SCALE = 2;
const STATED_WINDOW = /maximum context length is (\d+)|> (\d+) maximum|tokens allowed \((\d+)\)/i;

export interface WindowSettings {
  /** The model's context window, in tokens. Without it, compaction waits for the first overflow error. */
  contextWindow?: number | undefined;
  maxOutputTokens?: number | undefined;
  /** Default: the service's own model, or excerpts if it has none. */
  summarise?: AskModel | undefined;
}

/** Estimates a request's tokens. It is called only if that becomes of use. */
type Measure = () => number | Promise<number>;

/** As the provider counted it in an earlier turn; 0 if it has not since the last summary. */
function countedTokens(context: Message[]): number {
  const summary = context.find(
    (message) => message.type === "compaction" && message.status === "completed",
  );
  const summarisedAt = summary?.time.created ?? 0;
  const since = context.filter(
    (message) => message.type !== "assistant" || message.time.created > summarisedAt,
  );
  return countedContext(since.reverse())?.context_used ?? 0;
}

export class ContextWindow {
  readonly #turn: AgentTurn;
  readonly #settings: WindowSettings;
  /** What one call may be sent, in the provider's tokens. */
  #limit = Number.POSITIVE_INFINITY;
  #scale = 1;
  /** Of the newest call. */
  #sent: Measure | undefined;

  constructor(turn: AgentTurn, settings: WindowSettings = {}) {
    const { contextWindow } = settings;
    if (contextWindow !== undefined && !(contextWindow >= 1000)) {
      throw new TypeError("contextWindow: expected a number of tokens, 1000 or more");
    }
    this.#turn = turn;
    this.#settings = settings;
    if (contextWindow) this.#limit = this.#usable(contextWindow);
  }

  /**
   * `turn.context` for the next call, compacted and cut if it is too large. An adapter that measures
   * its own requests calls `isFull`, `makeRoom` and `noteCall` instead.
   */
  async fit(): Promise<Message[]> {
    let { context } = this.#turn;
    if (await this.isFull(() => estimateContext(context))) {
      const room = await this.makeRoom();
      context = shortenContext(this.#turn.context, room);
    }
    this.noteCall(() => estimateContext(context));
    return context;
  }

  /** Whether this call would be too large. `counted` is the provider's count of the call before. */
  async isFull(measure: Measure, counted = 0): Promise<boolean> {
    if (!Number.isFinite(this.#limit)) return false;
    const estimate = await measure();
    const scale = this.#sent
      ? counted / (await this.#sent())
      : countedTokens(this.#turn.context) / estimate;
    if (scale > 0) this.#scale = Math.max(1, Math.min(scale, MAX_SCALE));
    return this.#scale * estimate > this.#limit;
  }

  noteCall(measure: Measure): void {
    this.#sent = measure;
  }

  /**
   * Summarises what is old in `turn.context`, and gives the tokens that the rest is to be cut to.
   * `fixed` are those of the agent's own instructions and tools.
   */
  async makeRoom(fixed = 0, summarise = this.#settings.summarise): Promise<number> {
    const room = Math.max(MIN_TOKENS, this.#limit / this.#scale - fixed);
    await this.#turn.compact({ summarise, window: room / USABLE });
    // Converting adds tags and ids, and the next step adds more.
    return room * USABLE;
  }

  /** True if the error is an overflow, and a smaller call is worth making. */
  async learnFrom(error: unknown): Promise<boolean> {
    if (!isOverflow(error) || !this.#sent) return false;
    const refused = this.#scale * (await this.#sent());
    const stated = STATED_WINDOW.exec(String(Object(error).message))
      ?.slice(1)
      .find(Boolean);
    const usable = this.#usable(Number(stated));
    // A call that was within the stated limit by our estimate shows the estimate to be wrong.
    const limit =
      usable < Math.min(refused, this.#limit) ? usable : Math.min(refused, this.#limit) * SHRINK;
    this.#limit = limit;
    return limit >= MIN_TOKENS;
  }

  #usable(window: number): number {
    const { maxOutputTokens = 0 } = this.#settings;
    return Math.min(window * USABLE, Math.max(window - maxOutputTokens, window / 4));
  }
}
