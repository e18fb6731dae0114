import type { SessionEvent } from "../protocol/events.ts";
import type { Message } from "../protocol/messages.ts";
import type { SessionInfo, SessionState, TurnState } from "../protocol/state.ts";
import type { Notification } from "../protocol/subscription.ts";
import { fold } from "../transcript/fold.ts";
import { IDLE_TURN } from "../transcript/fold-turn.ts";
import { MemoryTranscript, type Transcript } from "../transcript/transcript.ts";
import { subscribe } from "./subscribe.ts";
import type { Turnlog } from "./turnlog.ts";

/** `closed`: it was connected, and nobody listens now. `failed`: see `error`. */
export type Connection = "connecting" | "live" | "reconnecting" | "closed" | "failed";

export interface ViewerState {
  /** Oldest first. A message that did not change is the same object as before. */
  messages: readonly Message[];
  /** Null until the first snapshot. */
  session: SessionInfo | null;
  turn: TurnState;
  connection: Connection;
  /** What ended the subscription: an unknown or deleted session, or a refused credential. */
  error: Error | null;
  hasOlder: boolean;
  loadingOlder: boolean;
  /** The state shows every event up to here. */
  seq: number;
  /** Changes when the session's log is erased. */
  epoch: string | null;
}

export interface ViewerOptions {
  heartbeatMs?: number | undefined;
  /** How many messages `loadOlder` asks for. Default 100. */
  pageSize?: number | undefined;
}

const INITIAL: ViewerState = {
  messages: [],
  session: null,
  turn: IDLE_TURN,
  connection: "connecting",
  error: null,
  hasOlder: false,
  loadingOlder: false,
  seq: 0,
  epoch: null,
};

/** A listener's fault is reported as uncaught, and stops neither the store nor other listeners. */
function notify<T>(listeners: Set<(value: T) => void>, value: T): void {
  for (const listener of listeners) {
    try {
      listener(value);
    } catch (error) {
      queueMicrotask(() => {
        throw error;
      });
    }
  }
}

/** A page of older messages, with the changes that later events made to them. */
function caughtUp(
  page: Message[],
  events: SessionEvent[],
  state: SessionState,
): readonly Message[] {
  const older = new MemoryTranscript(page);
  const changesOnly: Transcript = {
    get: (id) => older.get(id),
    replace: (message) => older.replace(message),
    add() {},
    removeFrom() {},
  };
  for (const event of events) fold(state, event, changesOnly);
  return older.messages;
}

const isRewind = ({ type }: SessionEvent): boolean => type === "session.rewound";

/**
 * A session's transcript and turn, kept current: `useSyncExternalStore(viewer.subscribe,
 * viewer.getSnapshot)`. It is connected while anyone listens, and resumes where it left off.
 */
export class Viewer {
  readonly client: Turnlog;
  readonly sessionId: string;
  readonly #options: ViewerOptions;
  readonly #listeners = new Set<(state: ViewerState) => void>();
  readonly #eventListeners = new Set<(event: SessionEvent) => void>();
  #state = INITIAL;
  #transcript = new MemoryTranscript();
  #olderCursor: string | null = null;
  #loading: Promise<void> | undefined;
  #connection: AbortController | undefined;

  constructor(client: Turnlog, sessionId: string, options: ViewerOptions = {}) {
    this.client = client;
    this.sessionId = sessionId;
    this.#options = options;
  }

  /** The same object until something changes. */
  readonly getSnapshot = (): ViewerState => this.#state;

  /** Calls the listener after each change. Returns the function that removes it. */
  readonly subscribe = (listener: (state: ViewerState) => void): (() => void) =>
    this.#listen(this.#listeners, listener);

  /** Calls the listener with each event after the snapshot, once the state includes it. */
  readonly onEvent = (listener: (event: SessionEvent) => void): (() => void) =>
    this.#listen(this.#eventListeners, listener);

  /** Prepends the next older page, if there is one. */
  readonly loadOlder = (): Promise<void> => {
    this.#loading ??= this.#loadPage().finally(() => {
      this.#loading = undefined;
      this.#publish({ loadingOlder: false });
    });
    return this.#loading;
  };

  /** The first loaded state that passes a test. Rejects if the viewer fails or is closed first. */
  until(test: (state: ViewerState) => unknown, signal?: AbortSignal): Promise<ViewerState> {
    const { promise, resolve, reject } = Promise.withResolvers<ViewerState>();
    const abort = (): void => reject(signal?.reason);
    const check = (state: ViewerState): void => {
      try {
        if (state.session && test(state)) resolve(state);
        else if (state.error) reject(state.error);
        else if (state.connection === "closed") reject(new Error("the viewer was closed"));
      } catch (error) {
        reject(error);
      }
    };
    const leave = this.subscribe(check);
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
    check(this.#state);
    return promise.finally(() => {
      leave();
      signal?.removeEventListener("abort", abort);
    });
  }

  /** Disconnects and removes every listener. A new listener connects it again. */
  close(): void {
    this.#connection?.abort();
    this.#connection = undefined;
    if (!this.#state.error) this.#publish({ connection: "closed" });
    this.#listeners.clear();
    this.#eventListeners.clear();
  }

  #listen<T>(listeners: Set<(value: T) => void>, listener: (value: T) => void): () => void {
    const entry = (value: T): void => listener(value);
    if (!this.#connection) this.#connect();
    listeners.add(entry);
    return () => {
      listeners.delete(entry);
      // A component that subscribes again at once keeps its connection.
      setTimeout(() => {
        if (this.#listeners.size + this.#eventListeners.size === 0) this.close();
      });
    };
  }

  #connect(): void {
    this.#connection = new AbortController();
    const { signal } = this.#connection;
    const { seq, epoch } = this.#state;
    this.#publish({ connection: "connecting", error: null });
    subscribe(this.client, this.sessionId, {
      ...this.#options,
      ...(epoch !== null && { after: seq, epoch }),
      signal,
      onNotification: (notification) => this.#receive(notification),
      onDisconnect: () => this.#publish({ connection: "reconnecting" }),
    }).catch((error: Error) => {
      if (!signal.aborted) this.#publish({ connection: "failed", error });
    });
  }

  #receive({ method, params }: Notification): void {
    if (method === "snapshot") {
      const { session, turn, seq } = params;
      this.#transcript = new MemoryTranscript(params.messages);
      this.#olderCursor = params.next_cursor;
      this.#publish({ session, turn, seq, epoch: null });
    } else if (method === "synced") {
      this.#publish({ connection: "live", seq: params.seq, epoch: params.epoch });
    } else if (method === "events") {
      this.#fold(params.events, params.through);
    }
  }

  #fold(events: SessionEvent[], seq: number): void {
    const { session, turn } = this.#state;
    if (!session) return;
    let state: SessionState = { session, turn };
    let emptied = false;
    for (const event of events) {
      state = fold(state, event, this.#transcript);
      emptied ||= isRewind(event) && this.#transcript.messages.length === 0;
    }
    this.#publish({ ...state, seq });
    for (const event of events) notify(this.#eventListeners, event);
    // A rewind took all that was loaded. If loading fails, `hasOlder` still offers the rest.
    if (emptied) this.loadOlder().catch(() => {});
  }

  /** A page shows the log up to its own `seq`, which may lie before or after the viewer's. */
  async #loadPage(): Promise<void> {
    const meanwhile: SessionEvent[] = [];
    const leave = this.onEvent((event) => meanwhile.push(event));
    try {
      while (this.#olderCursor !== null) {
        this.#publish({ loadingOlder: true });
        const transcript = this.#transcript;
        const limit = this.#options.pageSize;
        const params = { session_id: this.sessionId, cursor: this.#olderCursor, limit };
        const page = await this.client.call("message.list", params);
        await this.until(({ seq }) => seq >= page.seq || this.#transcript !== transcript);
        const later = meanwhile.filter(({ seq }) => seq > page.seq);
        const { session, turn } = this.#state;
        if (!session || this.#transcript !== transcript) return;
        if (later.some(isRewind)) continue;
        transcript.prepend(caughtUp(page.messages.toReversed(), later, { session, turn }));
        this.#olderCursor = page.next_cursor;
        return this.#publish({});
      }
    } finally {
      leave();
    }
  }

  #publish(changes: Partial<ViewerState>): void {
    const { messages } = this.#transcript;
    const next = { ...this.#state, ...changes, messages, hasOlder: this.#olderCursor !== null };
    const keys = Object.keys(next) as (keyof ViewerState)[];
    if (keys.every((key) => next[key] === this.#state[key])) return;
    this.#state = next;
    notify(this.#listeners, next);
  }
}
