import { type Env, sessionStub } from "../platform/env.ts";
import { weightOf, workerMemory } from "../platform/memory.ts";
import { requestSocket } from "../platform/object-sockets.ts";
import { Waiters } from "../platform/waiting.ts";
import type { Principal } from "../protocol/access.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { CLOSE, type Cursor } from "../protocol/subscription.ts";
import { isClosingFrame } from "../session/viewers/frames.ts";
import type { Subscription } from "../session/viewers/sockets.ts";
import { hasEnded } from "./credentials.ts";
import { Frame } from "./followed-frame.ts";

// The Worker's end of a subscription.

/** Past this much unread, the socket is dropped, and opened again once the reader has caught up. */
const QUEUE_LENGTH = 4 * 1024 * 1024;
/** How many times in a row a socket may close without bringing anything. */
const MAX_EMPTY_SOCKETS = 3;

const READ = { isRead: true };

/** Opens a socket on a session, and gives the client's end. */
export async function subscribe(
  env: Env,
  sessionId: string,
  subscription: Subscription,
): Promise<WebSocket> {
  const stub = sessionStub(env, subscription.principal.tenant, sessionId);
  const response = await requestSocket(stub, subscription);
  if (!response.webSocket) throw TurnlogError.fromWire(await response.json());
  return response.webSocket;
}

interface Source {
  env: Env;
  principal: Principal;
  sessionId: string;
}

/** Room that a follower's request holds. Frames up to this weight wait for none, or requests would wait for each other. */
export interface Credit {
  bytes: number;
}

interface Options {
  queueLength?: number;
  credit?: Credit;
}

/**
 * A subscription for code in the Worker to read at its own pace, while the session hibernates. It
 * resumes by itself, so `synced` may come more than once. It ends with the session or the credential.
 */
export class Follower {
  /** Set when the subscription has ended for good. */
  closeCode: number | undefined;
  readonly #source: Source;
  readonly #tooSlow = Promise.withResolvers<void>();
  readonly #arrivals = new Waiters();
  readonly #queue: string[] = [];
  /** Of the room that each queued frame holds, and the one that is being read. */
  readonly #releases: (() => void)[] = [];
  #releaseKept: (() => void) | undefined;
  /** The weight of a frame that found no room. */
  #wanted = 0;
  readonly #queueLength: number;
  readonly #credit: Credit;
  #queued = 0;
  #cursor: Cursor;
  #socket: WebSocket | undefined;
  #isClosed = false;
  #emptySockets = 0;

  private constructor(source: Source, cursor: Cursor, options: Options) {
    this.#source = source;
    this.#queueLength = options.queueLength ?? QUEUE_LENGTH;
    this.#credit = options.credit ?? { bytes: 0 };
    this.#cursor = cursor;
    void this.tooSlow.then(() => this.close());
  }

  /** Settles if it is closed because others need the memory that its reader holds. */
  get tooSlow(): Promise<void> {
    return this.#tooSlow.promise;
  }

  /** Rejects if the session is absent. */
  static async open(
    env: Env,
    principal: Principal,
    sessionId: string,
    cursor: Cursor,
    options: Options = {},
  ): Promise<Follower> {
    const follower = new Follower({ env, principal, sessionId }, cursor, options);
    await follower.#connect();
    return follower;
  }

  /**
   * Gives `undefined` after each `quietMs` of silence, so that the reader can send a heartbeat. It also
   * does after a large frame: a loop that waits keeps its last values, which would outlast their room.
   */
  async *frames(quietMs: number): AsyncGenerator<Frame | undefined> {
    try {
      for (;;) {
        const frame = this.#advance();
        if (frame) {
          yield frame;
          if (frame.isLarge) yield undefined;
          this.#releases.shift()?.();
        } else if (this.#isClosed) {
          return;
        } else if (this.#socket) {
          await this.#arrivals.wait(quietMs);
          if (this.#socket && this.#queue.length === 0) yield undefined;
        } else if (++this.#emptySockets <= MAX_EMPTY_SOCKETS) {
          await this.#reconnect();
        } else {
          return;
        }
      }
    } finally {
      this.close();
    }
  }

  /** Counts what its reader keeps of the session for as long as it follows. */
  keep(bytes: number): void {
    this.#releaseKept = workerMemory.hold(bytes, this.#tooSlow.resolve, { isSlow: true });
  }

  close(): void {
    this.#isClosed = true;
    this.#releaseKept?.();
    this.#queue.length = 0;
    for (const release of this.#releases.splice(0)) release();
    this.#drop();
  }

  /** The session trusts that the credential was just checked, but a reader can stall for any time. */
  async #reconnect(): Promise<void> {
    const { env, principal } = this.#source;
    await workerMemory.whenRoom(
      this.#wanted,
      () => {
        this.#wanted = 0;
      },
      READ,
    );
    if (await hasEnded(env, principal)) this.#end(CLOSE.credential);
    else await this.#connect();
  }

  async #connect(): Promise<void> {
    const { env, principal, sessionId } = this.#source;
    const socket = await subscribe(env, sessionId, { principal, cursor: this.#cursor });
    this.#socket = socket;
    socket.addEventListener("message", ({ data }) => {
      if (this.#socket !== socket || isClosingFrame(String(data))) return;
      this.#emptySockets = 0;
      const weight = weightOf(String(data));
      if (weight <= this.#credit.bytes) {
        this.#credit.bytes -= weight;
      } else if (!workerMemory.makeRoom(weight, READ)) {
        this.#wanted = weight;
        return this.#drop();
      }
      this.#releases.push(workerMemory.hold(weight, this.#tooSlow.resolve));
      this.#queue.push(String(data));
      this.#queued += String(data).length;
      if (this.#queued > this.#queueLength) this.#drop();
      this.#arrivals.wakeAll();
    });
    const ended = (code?: number): void => {
      if (this.#socket !== socket) return;
      if (code === CLOSE.credential || code === CLOSE.gone) this.#end(code);
      this.#drop();
    };
    socket.addEventListener("close", ({ code }) => ended(code));
    socket.addEventListener("error", () => ended());
    socket.accept();
    if (this.#isClosed) this.#drop();
  }

  /** What is queued may still be read. */
  #end(code: number): void {
    this.closeCode = code;
    this.#isClosed = true;
  }

  #drop(): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.close(1000);
    this.#socket = undefined;
    this.#arrivals.wakeAll();
  }

  /** Moves the cursor past the next frame, if one has come. */
  #advance(): Frame | undefined {
    const text = this.#queue.shift();
    if (text === undefined) return undefined;
    this.#queued -= text.length;
    const frame = new Frame(text, this.#cursor);
    this.#cursor = frame.cursor;
    return frame;
  }
}
