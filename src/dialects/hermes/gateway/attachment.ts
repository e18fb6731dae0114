import type { Follower } from "../../../api/follower.ts";
import { Waiters } from "../../../platform/waiting.ts";
import { hasKind } from "../../../protocol/errors.ts";
import { interpreted } from "../../../protocol/event-kinds.ts";
import { logTaskFailure } from "../../../protocol/failure.ts";
import type { OpenRequest } from "../../../protocol/state.ts";
import { CLOSE, type Notification } from "../../../protocol/subscription.ts";
import type { Connection } from "./connection.ts";
import { translate } from "./events.ts";
import { detailFor } from "./replay.ts";

/** Every change wakes a wait; this only bounds one that nothing wakes. */
const QUIET_MS = 60_000;

export const SESSIONS_CHANGED = { type: "sessions.changed", session_id: "", payload: {} };

export interface AttachmentHost {
  ask(sessionId: string, request: OpenRequest): void;
  /** The session was deleted or erased, and sends no more. */
  reclaim(sessionId: string, reason: string): void;
}

/** Carries one session's events to one socket, at the socket's pace. */
export class Attachment {
  readonly #id: string;
  readonly #follower: Follower;
  readonly #connection: Connection;
  readonly #host: AttachmentHost;
  readonly #changes = new Waiters();
  /** Every event up to here has been sent. */
  #through: number;
  /** No later event may be sent yet. */
  #ceiling = 0;
  #isClosed = false;

  /** It starts paused. */
  constructor(
    id: string,
    follower: Follower,
    after: number,
    connection: Connection,
    host: AttachmentHost,
  ) {
    this.#id = id;
    this.#follower = follower;
    this.#through = after;
    this.#connection = connection;
    this.#host = host;
    void this.#run();
  }

  pause(): void {
    this.#ceiling = 0;
  }

  resume(ceiling = Number.POSITIVE_INFINITY): void {
    this.#ceiling = ceiling;
    this.#changes.wakeAll();
  }

  /** Sends every event up to `seq`, and holds back the later ones. */
  async advanceTo(seq: number): Promise<void> {
    this.resume(seq);
    while (this.#through < seq && !this.#isClosed) await this.#changes.wait(QUIET_MS);
  }

  close(): void {
    this.#isClosed = true;
    this.#follower.close();
    this.#changes.wakeAll();
  }

  async #run(): Promise<void> {
    let reason: string | undefined;
    try {
      reason = await this.#follow();
    } catch (error) {
      if (hasKind(error, "unknownSession")) reason = "deleted";
      else logTaskFailure(error, "gateway");
    }
    if (this.#isClosed) return;
    if (reason) this.#host.reclaim(this.#id, reason);
    else if (this.#follower.closeCode === CLOSE.credential)
      this.#connection.close(CLOSE.credential, "the credential has ended");
    else this.#connection.renew();
  }

  /** Says why the session has no more to send, unless the subscription merely broke. */
  async #follow(): Promise<string | undefined> {
    for await (const frame of this.#follower.frames(QUIET_MS)) {
      if (!frame) continue;
      if (frame.method === "reset") return "erased";
      await this.#send(frame.takeNotification());
      this.#reach(frame.cursor.after ?? this.#through);
      this.#connection.allowance.countFrame();
      this.#connection.renewIfSpent();
    }
    return this.#follower.closeCode === CLOSE.gone ? "deleted" : undefined;
  }

  async #send({ method, params }: Notification): Promise<void> {
    if (method !== "events") return;
    const { events } = params;
    const connection = this.#connection;
    const detail = await detailFor(connection.caller, events);
    await connection.drained();
    let isListStale = false;
    for (const event of events) {
      if (event.seq > this.#ceiling) this.#reach(event.seq - 1);
      while (event.seq > this.#ceiling && !this.#isClosed) await this.#changes.wait(QUIET_MS);
      if (this.#isClosed) return;
      const known = interpreted(event);
      if (known?.type === "session.request.opened") this.#host.ask(this.#id, known.payload.request);
      for (const translated of translate(event, detail)) connection.emit(translated);
      isListStale ||=
        known?.type === "turn.completed" ||
        (known?.type === "session.updated" && "title" in known.payload.changes);
    }
    if (isListStale) connection.emit(SESSIONS_CHANGED);
  }

  #reach(seq: number): void {
    this.#through = seq;
    this.#changes.wakeAll();
  }
}
