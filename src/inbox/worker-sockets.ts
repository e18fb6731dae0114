import QuickLRU from "quick-lru";
import type { Env } from "../platform/env.ts";
import { acceptSocket, socketDetails, upgraded } from "../platform/object-sockets.ts";
import { rootIdOf } from "../platform/root-key.ts";
import type { Principal, Reach } from "../protocol/access.ts";
import { logTaskFailure } from "../protocol/failure.ts";
import { notificationFrame } from "../protocol/json-rpc.ts";
import { LIMITS } from "../protocol/limits.ts";
import { CLOSE, READY } from "../protocol/subscription.ts";
import { recordOf } from "../record/index.ts";
import type { Claims, Waiter } from "./claims.ts";
import { waitingTurn } from "./offer.ts";
import type { Hint, Offer } from "./schema.ts";

// Workers that wait on sockets, which hibernate with the inbox, so that an idle worker costs nothing.
// A worker says `ready`, and is told of one waiting turn, which it starts at the session itself. The
// hint is kept for it for a moment. If the session has not withdrawn it by then, another worker is told:
// alternately the one that has waited least and the one that has waited longest, since workers that
// died unnoticed gather at the front of the line.

/** How long a hint is kept for the worker that was told of it. */
const LEAD_MS = 1000;
/** A hint that several workers have failed to take waits longer each time, up to this. */
const MAX_LEAD_MS = 30_000;
/** The library pings more often than this. */
const SILENCE_MS = 100_000;

/** What the Worker says of a socket that it asks for. */
export interface WorkerSocket {
  principal: Principal;
  worker: string;
}

interface Attachment extends WorkerSocket {
  isReady: boolean;
  heardAt: number;
}

/** The waiting turn that a hint leads to, if any still does. */
type TurnOf = (hint: Hint, isRepeat: boolean) => Promise<Offer | undefined>;

export class WorkerSockets {
  readonly #ctx: DurableObjectState;
  readonly #env: Env;
  readonly #claims: Claims;
  readonly #turnOf: TurnOf;
  readonly #waiters = new Map<WebSocket, Waiter>();
  readonly #lastLeads = new Map<WebSocket, string>();
  readonly #timesLed = new QuickLRU<string, number>({ maxSize: 10_000 });

  constructor(ctx: DurableObjectState, env: Env, claims: Claims, turnOf: TurnOf) {
    this.#ctx = ctx;
    this.#env = env;
    this.#claims = claims;
    this.#turnOf = turnOf;
    const ready = ctx
      .getWebSockets()
      .map((socket) => ({ socket, ...attachmentOf(socket) }))
      .filter(({ isReady }) => isReady);
    for (const { socket, principal } of ready.toSorted((a, b) => a.heardAt - b.heardAt))
      this.#wait(socket, principal);
  }

  get hasAny(): boolean {
    return this.#ctx.getWebSockets().some(isOpen);
  }

  /** When each connected worker was last heard from. */
  present(): [worker: string, heardAt: number][] {
    return this.#open()
      .filter((socket) => !this.#isSilent(socket))
      .map((socket) => [attachmentOf(socket).worker, this.#heardAt(socket)]);
  }

  /** Closes the sockets of workers that died unnoticed. It runs only when the inbox is awake anyway. */
  evictSilent(): void {
    for (const socket of this.#ctx.getWebSockets()) {
      if (isOpen(socket) && this.#isSilent(socket))
        this.close(socket, CLOSE.resume, "no ping was heard");
    }
  }

  accept(request: Request): Response {
    if (this.#isFull) this.evictSilent();
    if (this.#isFull) return new Response(null, { status: 413 });
    const given = socketDetails<WorkerSocket>(request);
    const { client, socket } = acceptSocket(this.#ctx);
    socket.serializeAttachment({
      ...given,
      isReady: false,
      heardAt: Date.now(),
    } satisfies Attachment);
    return upgraded(client);
  }

  async receive(socket: WebSocket, frame: string | ArrayBuffer): Promise<void> {
    if (frame !== READY) return this.close(socket, 1003, `expected "${READY}"`);
    const attachment = attachmentOf(socket);
    if (attachment.isReady) return;
    socket.serializeAttachment({ ...attachment, isReady: true, heardAt: Date.now() });
    await this.#serve(socket);
  }

  /** What it was last told of is offered to the others at once. */
  close(socket: WebSocket, code = 1000, reason = ""): void {
    if (isOpen(socket) && code !== 1000)
      socket.send(notificationFrame("closing", JSON.stringify({ code, reason })));
    socket.close(code, reason);
    socket.serializeAttachment({ ...attachmentOf(socket), isReady: false });
    const [waiter, lead] = [this.#waiters.get(socket), this.#lastLeads.get(socket)];
    this.#waiters.delete(socket);
    this.#lastLeads.delete(socket);
    if (waiter) this.#claims.stopWaiting(waiter);
    if (lead !== undefined) this.#claims.release(lead);
  }

  get #isFull(): boolean {
    return this.#open().length >= LIMITS.socketsPerAgent;
  }

  #open(): WebSocket[] {
    return this.#ctx.getWebSockets().filter(isOpen);
  }

  #heardAt(socket: WebSocket): number {
    const pingedAt = this.#ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? 0;
    return Math.max(attachmentOf(socket).heardAt, pingedAt);
  }

  #isSilent(socket: WebSocket): boolean {
    return Date.now() - this.#heardAt(socket) >= SILENCE_MS;
  }

  #wait(socket: WebSocket, reach: Reach): void {
    const waiter = { reach, wake: () => this.#ctx.waitUntil(this.#serve(socket)) };
    this.#waiters.set(socket, waiter);
    this.#claims.wait(waiter);
  }

  /** Never rejects. */
  async #serve(socket: WebSocket): Promise<void> {
    const { principal } = attachmentOf(socket);
    for (let hint = this.#claims.free(principal); hint; hint = this.#claims.free(principal)) {
      if (this.#isSilent(socket)) {
        // Workers die together, so all go at once. Meanwhile no other is told of this hint.
        this.#claims.reserve(hint.key, LEAD_MS);
        this.evictSilent();
        return this.#claims.release(hint.key);
      }
      const times = this.#timesLed.get(hint.key) ?? 0;
      this.#timesLed.set(hint.key, times + 1);
      this.#claims.reserve(
        hint.key,
        Math.min(LEAD_MS * 2 ** Math.max(0, times - 2), MAX_LEAD_MS),
        times % 2 === 0 ? "last" : "first",
      );
      this.#lastLeads.set(socket, hint.key);
      const [turn, mayHear] = await Promise.all([
        this.#turnOf(hint, times > 0).catch((error: unknown) => logTaskFailure(error, "lead")),
        this.#checkCredential(socket, principal),
      ]);
      if (!mayHear || !isOpen(socket)) return this.#claims.release(hint.key);
      if (!turn) continue;
      socket.serializeAttachment({ ...attachmentOf(socket), isReady: false });
      return socket.send(notificationFrame("turn.waiting", JSON.stringify(waitingTurn(turn))));
    }
    this.#wait(socket, principal);
  }

  /** Closes the socket unless its credential still holds. */
  async #checkCredential(socket: WebSocket, principal: Principal): Promise<boolean> {
    const isRotated = principal.rootId !== undefined && principal.rootId !== rootIdOf(this.#env);
    const hasEnded =
      isRotated ||
      (await recordOf(this.#env)
        .keys.hasEnded(principal)
        .catch(() => undefined));
    if (hasEnded) this.close(socket, CLOSE.credential, "the credential has ended");
    else if (hasEnded === undefined)
      this.close(socket, CLOSE.resume, "the key could not be checked");
    return hasEnded === false;
  }
}

/** The runtime lists a closed socket until its peer answers, which a dead one never does. */
function isOpen(socket: WebSocket): boolean {
  return socket.readyState === WebSocket.OPEN;
}

function attachmentOf(socket: WebSocket): Attachment {
  return socket.deserializeAttachment();
}
