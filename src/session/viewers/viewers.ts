import { NEVER } from "../../platform/alarm.ts";
import type { Env } from "../../platform/env.ts";
import { lazy } from "../../platform/lazy.ts";
import { objectMemory } from "../../platform/memory.ts";
import { acceptSocket } from "../../platform/object-sockets.ts";
import type { Task } from "../../platform/task.ts";
import type { Principal } from "../../protocol/access.ts";
import { hasCustomerView } from "../../protocol/access.ts";
import { overLimit } from "../../protocol/errors.ts";
import { logTaskFailure } from "../../protocol/failure.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { CLOSE, type Cursor, NUDGE } from "../../protocol/subscription.ts";
import type { SessionView } from "../reads/view.ts";
import { runForCustomer } from "../reads/view.ts";
import type { Journal } from "../store/journal.ts";
import type { Row, Run } from "../store/log.ts";
import { CallBatcher } from "./call-batcher.ts";
import { eventFrames, frame, snapshotFrame } from "./frames.ts";
import { KeyChecks } from "./key-checks.ts";
import { Viewer } from "./viewer.ts";

/**
 * After a frame, commits gather for this long for each viewer, and share the next one. Sending
 * then takes a bounded share of the object's time, and a quiet session never waits.
 */
const GATHER_MS_PER_VIEWER = 0.25;
const MAX_GATHER_MS = 25;
/** Asking a socket for its backlog costs about as much as a small frame. */
const CHECK_EVERY_LENGTH = 128 * 1024;

/** Stands for a long event. Each viewer reads that from the log, in its turn and at its pace. */
const LONG = "";

/** A session's sockets: replay for each, then frames that are serialised once for all. */
export class Viewers implements Task {
  readonly callBatcher = new CallBatcher();
  readonly #ctx: DurableObjectState;
  readonly #env: Env;
  readonly #journal: Journal;
  readonly #keys: KeyChecks;
  readonly #viewOf: (principal: Principal) => SessionView;
  readonly #viewers = new Map<WebSocket, Viewer>();
  readonly #agents = new Map<WebSocket, Viewer>();
  #unsent: Run[] = [];
  /** Characters sent to each viewer since their backlogs were last looked at. */
  #unchecked = 0;
  /** Every live viewer has the log up to here. */
  #sentThrough: number;
  #sentAt = 0;
  /** No open socket's token expires before this. */
  #firstExpiry: number;

  constructor(
    ctx: DurableObjectState,
    env: Env,
    journal: Journal,
    viewOf: (principal: Principal) => SessionView,
  ) {
    this.#viewOf = viewOf;
    this.#ctx = ctx;
    this.#env = env;
    this.#journal = journal;
    this.#keys = new KeyChecks(env);
    this.#sentThrough = journal.current.counters.seq;
    for (const socket of ctx.getWebSockets()) this.#add(socket, Viewer.restore(socket, this.#keys));
    this.#firstExpiry = this.#earliestExpiry();
  }

  get hasAny(): boolean {
    return this.#viewers.values().some(({ isOpen }) => isOpen);
  }

  get(socket: WebSocket): Viewer | undefined {
    return this.#agents.get(socket) ?? this.#viewers.get(socket);
  }

  /** Returns the client's end. Without a cursor, the socket is an agent's. */
  accept(principal: Principal, cursor: Cursor | undefined): WebSocket {
    if (this.#viewers.size + this.#agents.size >= LIMITS.socketsPerSession) {
      throw overLimit(
        "socketsPerSession",
        LIMITS.socketsPerSession,
        "the number of sockets on this session",
      );
    }
    const { client, socket } = acceptSocket(this.#ctx);
    const viewer = Viewer.accept(socket, this.#keys, principal, cursor === undefined);
    this.#add(socket, viewer);
    this.#firstExpiry = Math.min(this.#firstExpiry, principal.expiresAt ?? NEVER);
    if (cursor) this.#catchUp(viewer, cursor, true);
    else viewer.setCaughtUp(true);
    return client;
  }

  remove(socket: WebSocket): void {
    this.#viewers.delete(socket);
    this.#agents.delete(socket);
    if (this.#viewers.size + this.#agents.size === 0) this.#firstExpiry = NEVER;
  }

  nudgeAgents(): void {
    for (const agent of this.#agents.values()) agent.send(NUDGE);
  }

  publish(rows: Row[]): void {
    if (rows.length === 0) return;
    const isScheduled = this.#unsent.length > 0;
    for (const { seq, deltas, body } of rows)
      this.#unsent.push({ seq, deltas, body: typeof body === "string" ? body : LONG });
    if (isScheduled) return;
    const gatherMs = Math.min(Math.floor(this.#viewers.size * GATHER_MS_PER_VIEWER), MAX_GATHER_MS);
    const waitMs = this.#sentAt + gatherMs - Date.now();
    if (waitMs > 0) this.#ctx.waitUntil(scheduler.wait(waitMs).then(() => this.sendUnsent()));
    else queueMicrotask(() => this.sendUnsent());
  }

  sendUnsent(): void {
    const runs = this.#unsent;
    if (runs.length === 0) return;
    const after = this.#sentThrough;
    this.#unsent = [];
    this.#sentThrough = runs.at(-1)?.seq ?? after;
    if (this.#viewers.size === 0) return;
    const whole = lazy(() => [...eventFrames(runs)]);
    const forCustomers = lazy(() => [...eventFrames(runs.map(runForCustomer))]);
    const hasLong = runs.some(({ body }) => body === LONG);
    const now = Date.now();
    this.#sentAt = now;
    const checksBacklogs = this.#unchecked > CHECK_EVERY_LENGTH;
    if (checksBacklogs) this.#unchecked = 0;
    for (const { body } of runs) this.#unchecked += body.length;
    for (const viewer of this.#viewers.values()) {
      if (!viewer.isCaughtUp) continue;
      viewer.closeIfEnded(this.#env, now);
      if (checksBacklogs) viewer.closeIfBehind();
      if (hasLong || !viewer.trustKey()) {
        this.#catchUp(viewer, { after, epoch: this.#journal.current.epoch }, false);
        continue;
      }
      const frames = hasCustomerView(viewer.principal) ? forCustomers() : whole();
      for (const { text } of frames) viewer.send(text);
    }
  }

  /** Call when the log has been erased. A viewer in mid-replay notices by itself. */
  reset(epoch: string): void {
    this.#unsent = [];
    this.#sentThrough = this.#journal.current.counters.seq;
    for (const viewer of this.#viewers.values()) {
      if (viewer.isCaughtUp) this.#catchUp(viewer, { after: 0, epoch }, true);
    }
  }

  closeAll(code: number, reason: string): void {
    this.sendUnsent();
    for (const viewer of this.#all) viewer.close(code, reason);
  }

  dueAt(): number {
    return this.#firstExpiry;
  }

  run(): void {
    for (const viewer of this.#all) viewer.closeIfEnded(this.#env, Date.now());
    this.#firstExpiry = this.#earliestExpiry();
  }

  get #all(): Viewer[] {
    return [...this.#viewers.values(), ...this.#agents.values()];
  }

  #add(socket: WebSocket, viewer: Viewer): void {
    (viewer.isAgent ? this.#agents : this.#viewers).set(socket, viewer);
  }

  #earliestExpiry(): number {
    return this.#all
      .filter(({ isOpen }) => isOpen)
      .reduce((first, { principal }) => Math.min(first, principal.expiresAt ?? NEVER), NEVER);
  }

  #catchUp(viewer: Viewer, cursor: Cursor, announces: boolean): void {
    viewer.setCaughtUp(false);
    viewer.replay = this.#replay(viewer, cursor, announces).catch((error: unknown) => {
      logTaskFailure(error, "replay");
      viewer.close(CLOSE.resume, "resume from your cursor");
    });
    this.#ctx.waitUntil(viewer.replay);
  }

  #resetReason({ after = 0, epoch }: Cursor): "epoch_changed" | "cursor_ahead" | undefined {
    const { epoch: current, counters, erasedThrough } = this.#journal.current;
    if (epoch === undefined ? after > 0 && after < erasedThrough : epoch !== current)
      return "epoch_changed";
    return after > counters.seq ? "cursor_ahead" : undefined;
  }

  /** Sends the log at the reader's pace. Its last step and the switch to live frames are one tick. */
  async #replay(viewer: Viewer, from: Cursor, announces: boolean): Promise<void> {
    for (let cursor: Cursor | undefined = from; cursor; ) {
      const at: Cursor = cursor;
      const sendPage = async (): Promise<Cursor | undefined> => {
        if (!viewer.trustKey()) {
          await viewer.checkCredential(this.#env);
          // Others may have taken the room meanwhile.
          return viewer.isOpen ? at : undefined;
        }
        const next = this.#sendPage(viewer, at, announces);
        await viewer.drained();
        return next;
      };
      cursor = await objectMemory.whenRoom(this.#journal.pageWeight, sendPage, {
        caller: this.#journal,
        isRead: true,
      });
    }
  }

  /** Gives the cursor to go on from, unless the viewer has caught up or gone. */
  #sendPage(viewer: Viewer, cursor: Cursor, announces: boolean): Cursor | undefined {
    const view = this.#viewOf(viewer.principal);
    viewer.closeIfEnded(this.#env, Date.now());
    if (!viewer.isOpen) return undefined;
    this.sendUnsent();
    const { epoch, seq } = this.#journal.head;
    const reason = cursor.after === undefined ? undefined : this.#resetReason(cursor);
    if (reason) viewer.send(frame({ method: "reset", params: { reason } }));
    let { after = seq } = reason ? {} : cursor;
    if (reason || cursor.after === undefined) viewer.send(snapshotFrame(view));
    let isCaughtUp = true;
    for (const { text, through } of after < seq ? eventFrames(view.log.after(after)) : []) {
      viewer.send(text);
      after = through;
      isCaughtUp = through === seq || !viewer.isBackedUp;
      if (!isCaughtUp) break;
    }
    if (isCaughtUp) {
      if (announces || reason) viewer.send(frame({ method: "synced", params: { seq, epoch } }));
      viewer.setCaughtUp(true);
      return undefined;
    }
    return { after, epoch };
  }
}
