import type { Frame } from "../../api/followed-frame.ts";
import { type Credit, Follower } from "../../api/follower.ts";
import type { Caller } from "../../api/handlers/handler.ts";
import { lengthOf } from "../../platform/long-json.ts";
import { likelyWeight } from "../../platform/memory.ts";
import { Waiters } from "../../platform/waiting.ts";
import { noSession, TurnlogError } from "../../protocol/errors.ts";
import { isDelta } from "../../protocol/event-kinds.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import type { Message } from "../../protocol/messages.ts";
import type { MethodName, Result } from "../../protocol/methods/index.ts";
import type { SessionState, TurnState } from "../../protocol/state.ts";
import { CLOSE, type Snapshot } from "../../protocol/subscription.ts";
import { fold } from "../../transcript/fold.ts";
import { HISTORY_LENGTH, PageTranscript } from "./long-messages.ts";

const PAGE_MESSAGES = 2000;

/** Calls a method on the thread's session, as whoever sent the run. */
export type Call = <M extends MethodName>(method: M, params?: object) => Promise<Result<M>>;

function endingOf(closeCode: number | undefined, sessionId: string): TurnlogError {
  if (closeCode === CLOSE.gone) return noSession(sessionId);
  if (closeCode === CLOSE.credential) {
    return new TurnlogError("unauthenticated", "the credential has expired or was revoked");
  }
  return new TurnlogError("unavailable", "the session could not be followed: run again to rejoin");
}

/** A session's newest messages and its turn, which move on only when the reader asks. */
export class Thread {
  state: SessionState;
  seq: number;
  readonly #follower: Follower;
  readonly #frames: AsyncGenerator<Frame | undefined>;
  readonly #transcript: PageTranscript;
  readonly #arrivals = new Waiters();
  #unread: SessionEvent[] = [];
  #read = 0;
  #isReceiving = false;
  #failure: unknown;

  private constructor(
    follower: Follower,
    frames: AsyncGenerator<Frame | undefined>,
    { session, turn, seq, messages }: Snapshot,
  ) {
    this.state = { session, turn };
    this.seq = seq;
    this.#follower = follower;
    this.#frames = frames;
    this.#transcript = new PageTranscript(messages);
  }

  /** Rejects if the session is absent. */
  static async open(
    { env, principal }: Caller,
    sessionId: string,
    call: Call,
    credit: Credit,
  ): Promise<Thread> {
    const follower = await Follower.open(env, principal, sessionId, {}, { credit });
    try {
      const frames = follower.frames(DAY_MS);
      const first = (await frames.next()).value?.takeNotification();
      if (first?.method !== "snapshot") throw endingOf(follower.closeCode, sessionId);
      const thread = new Thread(follower, frames, first.params);
      let cursor = first.params.next_cursor;
      let length = lengthOf(first.params.messages);
      while (cursor !== null && length < HISTORY_LENGTH) {
        const page: Result<"message.list"> = await call("message.list", {
          cursor,
          limit: PAGE_MESSAGES,
        });
        thread.#transcript.prepend(page.messages.toReversed());
        length += lengthOf(page.messages);
        cursor = page.next_cursor;
      }
      follower.keep(likelyWeight(lengthOf(thread.messages)));
      return thread;
    } catch (error) {
      follower.close();
      throw error;
    }
  }

  get tooSlow(): Promise<void> {
    return this.#follower.tooSlow;
  }

  get turn(): TurnState {
    return this.state.turn;
  }

  get messages(): readonly Message[] {
    return this.#transcript.messages;
  }

  message(id: string): Message | undefined {
    return this.#transcript.get(id);
  }

  isQueued(id: string): boolean {
    return this.turn.queue.some(({ message_id }) => message_id === id);
  }

  /** Takes in the next event, or the next deltas together. False if none has arrived. */
  advance(): boolean {
    const from = this.#read;
    for (let event = this.#unread[from]; event; event = this.#unread[this.#read]) {
      if (!isDelta(event.type) && this.#read > from) break;
      this.state = fold(this.state, event, this.#transcript);
      this.seq = event.seq;
      this.#read += 1;
      if (!isDelta(event.type)) break;
    }
    return this.#read > from;
  }

  /** For when all that has arrived is taken in. False if nothing more came in time. */
  async arrival(waitMs: number): Promise<boolean> {
    const hasUnread = (): boolean => this.#read < this.#unread.length;
    if (!hasUnread() && !this.#failure) {
      if (!this.#isReceiving) void this.#receive();
      await this.#arrivals.wait(waitMs);
    }
    if (this.#failure) throw this.#failure;
    return hasUnread();
  }

  close(): void {
    this.#follower.close();
  }

  async #receive(): Promise<void> {
    [this.#isReceiving, this.#unread, this.#read] = [true, [], 0];
    try {
      this.#unread = await this.#nextEvents();
    } catch (error) {
      this.#failure = error;
    }
    this.#isReceiving = false;
    this.#arrivals.wakeAll();
  }

  async #nextEvents(): Promise<SessionEvent[]> {
    for (;;) {
      const { done, value } = await this.#frames.next();
      if (done || value?.method === "reset") {
        throw endingOf(this.#follower.closeCode, this.state.session.session_id);
      }
      const notification = value?.takeNotification();
      if (notification?.method === "events") return notification.params.events;
    }
  }
}
