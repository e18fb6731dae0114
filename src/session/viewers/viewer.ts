import { drained, isBackedUp } from "../../platform/drained.ts";
import type { Env } from "../../platform/env.ts";
import { objectMemory } from "../../platform/memory.ts";
import { rootIdOf } from "../../platform/root-key.ts";
import type { Principal } from "../../protocol/access.ts";
import { CLOSE } from "../../protocol/subscription.ts";
import { frame } from "./frames.ts";
import type { KeyChecks } from "./key-checks.ts";

/** A viewer with this much unread is closed, to resume by cursor: it must never slow the writer. */
const LAG_BYTES = 4 * 1024 * 1024;

interface Attachment {
  principal: Principal;
  /** Stored so that an object that wakes knows that this socket missed part of its replay. */
  isReplaying: boolean;
  isAgent?: boolean;
}

/** One socket on a session. It keeps nothing that hibernation could lose. */
export class Viewer {
  readonly principal: Principal;
  /** An agent's socket is for its calls. It is sent no events, and does not make the session watched. */
  readonly isAgent: boolean;
  readonly #socket: WebSocket;
  /** Whether it gets the shared frames. */
  isCaughtUp: boolean;
  /** Its latest replay. */
  replay: Promise<void> | undefined;
  readonly #keys: KeyChecks;
  /** Whether it has ever caught up. From then on no reply overtakes an event. */
  #hasSynced: boolean;
  /** Of the replies that wait for a replay. */
  #waitingLength = 0;

  private constructor(socket: WebSocket, keys: KeyChecks, attachment: Attachment) {
    this.#socket = socket;
    this.#keys = keys;
    this.principal = attachment.principal;
    this.isAgent = attachment.isAgent ?? false;
    this.isCaughtUp = !attachment.isReplaying;
    this.#hasSynced = this.isCaughtUp;
  }

  static accept(
    socket: WebSocket,
    keys: KeyChecks,
    principal: Principal,
    isAgent: boolean,
  ): Viewer {
    if (principal.keyId !== undefined) keys.noteAccepted(principal.keyId);
    return new Viewer(socket, keys, { principal, isReplaying: true, isAgent });
  }

  static restore(socket: WebSocket, keys: KeyChecks): Viewer {
    const viewer = new Viewer(socket, keys, socket.deserializeAttachment());
    if (!viewer.isCaughtUp) viewer.close(CLOSE.resume, "resume from your cursor");
    return viewer;
  }

  get isOpen(): boolean {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  /** False if a frame must wait for `checkCredential`. */
  trustKey(): boolean {
    const { keyId } = this.principal;
    return keyId === undefined || this.#keys.trust(keyId);
  }

  setCaughtUp(isCaughtUp: boolean): void {
    this.isCaughtUp = isCaughtUp;
    this.#hasSynced ||= isCaughtUp;
    this.#socket.serializeAttachment({
      principal: this.principal,
      isReplaying: !isCaughtUp,
      isAgent: this.isAgent,
    } satisfies Attachment);
  }

  /** The checks that need no I/O. */
  closeIfEnded(env: Env, now: number): void {
    const { expiresAt = now + 1, rootId } = this.principal;
    if (expiresAt <= now) this.close(CLOSE.credential, "the token expired");
    if (rootId && rootId !== rootIdOf(env))
      this.close(CLOSE.credential, "the root key was rotated");
  }

  /** Closes the socket if its credential has ended. */
  async checkCredential(env: Env): Promise<void> {
    const { keyId } = this.principal;
    if (keyId !== undefined && !this.trustKey()) {
      const verdict = await this.#keys.check(keyId);
      if (verdict === "revoked") this.close(CLOSE.credential, "the key was revoked");
      if (verdict === "unknown")
        this.close(CLOSE.resume, "the key could not be checked: resume from your cursor");
    }
    this.closeIfEnded(env, Date.now());
  }

  closeIfBehind(unread = this.#socket.bufferedAmount): void {
    if (unread > LAG_BYTES) this.close(CLOSE.resume, "too far behind: resume from your cursor");
  }

  send(text: string): void {
    if (this.isOpen) this.#socket.send(text);
  }

  /** Sends a call's reply, if it has one, after any events that are being replayed. */
  async reply(text: string | undefined): Promise<void> {
    if (text !== undefined && this.#hasSynced && this.replay) {
      this.closeIfBehind(this.#waitingLength);
      this.#waitingLength += text.length;
      await this.replay;
      this.#waitingLength -= text.length;
    }
    this.closeIfBehind();
    if (text !== undefined) this.send(text);
  }

  get isBackedUp(): boolean {
    return isBackedUp(this.#socket);
  }

  /** Holds room in memory for what is unread meanwhile. */
  async drained(): Promise<void> {
    const tooSlow = Promise.withResolvers<boolean>();
    const release = objectMemory.hold(this.#socket.bufferedAmount, () => tooSlow.resolve(false));
    if (!(await Promise.race([drained(this.#socket), tooSlow.promise]).finally(release)))
      this.close(CLOSE.resume, "stalled: resume from your cursor");
  }

  close(code: number, reason: string): void {
    if (!this.isOpen) return;
    this.#socket.send(frame({ method: "closing", params: { code, reason } }));
    this.#socket.close(code, reason);
  }
}
