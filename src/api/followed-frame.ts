import { LARGE_BYTES } from "../platform/memory.ts";
import type { Cursor, Notification } from "../protocol/subscription.ts";
import { throughOf } from "../session/viewers/frames.ts";

function cursorAt({ method, params }: Notification): Cursor {
  if (method === "snapshot") return { after: params.seq };
  return method === "synced" ? { after: params.seq, epoch: params.epoch } : {};
}

/** A frame of a subscription. Its room is for one copy, so its reader takes it once, as text or parsed. */
export class Frame {
  readonly method: Notification["method"];
  /** The cursor after it. */
  readonly cursor: Cursor;
  readonly isLarge: boolean;
  #text: string;

  constructor(text: string, before: Cursor) {
    const through = throughOf(text);
    const notification: Notification | undefined =
      through === undefined ? JSON.parse(text) : undefined;
    this.method = notification?.method ?? "events";
    this.cursor = notification ? cursorAt(notification) : { ...before, after: through };
    this.isLarge = text.length >= LARGE_BYTES / 2;
    this.#text = text;
  }

  takeText(): string {
    const text = this.#text;
    this.#text = "";
    return text;
  }

  takeNotification(): Notification {
    return JSON.parse(this.takeText());
  }
}
