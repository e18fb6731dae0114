import type { SessionEvent } from "./events.ts";
import type { Message } from "./messages.ts";
import type { SessionState } from "./state.ts";

export interface Snapshot extends SessionState {
  /** The newest page, oldest first. */
  messages: Message[];
  /** For `message.list`: the page before this one, newest first. */
  next_cursor: string | null;
  seq: number;
}

/** What a session's socket and its SSE stream send, as JSON-RPC notifications. */
export type Notification =
  | { method: "snapshot"; params: Snapshot }
  | { method: "events"; params: { events: SessionEvent[]; through: number } }
  | { method: "synced"; params: { seq: number; epoch: string } }
  | { method: "reset"; params: { reason: "epoch_changed" | "cursor_ahead" } };

/** Where a subscription starts. Without `after` it starts with a snapshot. */
export interface Cursor {
  after?: number;
  epoch?: string;
}

export const CLOSE = {
  /** The viewer fell too far behind: reconnect with the last cursor. */
  resume: 4408,
  /** The credential expired or was revoked: reconnect with a fresh one. */
  credential: 4401,
  /** The session was deleted. */
  gone: 4404,
} as const;

/**
 * A socket's last notification, which repeats its close frame. The runtime may hold the connection
 * long after that frame, and a WebSocket reports the close only when the connection ends.
 */
export interface Closing {
  method: "closing";
  params: { code: number; reason: string };
}

/** A session's socket answers this exact text with `PONG`, without waking the session. */
export const PING = "ping";
export const PONG = "pong";
