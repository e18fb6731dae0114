import { hasEnded } from "../../../api/credentials.ts";
import type { Caller } from "../../../api/handlers/handler.ts";
import { drained } from "../../../platform/drained.ts";
import { FRAME_BYTES } from "../../../platform/reply.ts";
import { TurnlogError } from "../../../protocol/errors.ts";
import { notificationFrame } from "../../../protocol/json-rpc.ts";
import { CLOSE } from "../../../protocol/subscription.ts";
import { recordOf } from "../../../record/index.ts";
import { Allowance } from "./allowance.ts";

/** The standard code for "reconnect": clients do so, and replay by cursor. */
const RESTART = 1012;
/** Keeps a revocation within its promised minute. */
const CREDENTIAL_CHECK_MS = 30_000;

/** The gateway's end of a socket. It ends with its credential, its allowance, or a reader that stalls. */
export class Connection {
  /** Its signal is aborted when the socket has ended. */
  readonly caller: Caller;
  readonly allowance: Allowance;
  readonly #socket: WebSocket;
  readonly #ended = new AbortController();
  #timer: number | undefined;
  #calls = 0;
  #hasLostCredential = false;

  constructor(socket: WebSocket, caller: Caller) {
    this.#socket = socket;
    this.allowance = new Allowance(caller.env);
    const { env } = this.allowance;
    this.caller = { ...caller, env, signal: this.#ended.signal, socketOf: "hermes" };
    socket.addEventListener("close", () => this.close(1000, ""));
    socket.addEventListener("error", () => this.close(1011, ""));
    this.#watchCredential();
  }

  get isOpen(): boolean {
    return !this.#ended.signal.aborted;
  }

  /** Calls that have arrived and are not yet answered. */
  get calls(): number {
    return this.#calls;
  }

  /** Senders wait for `drained` first; this bounds those that cannot, such as refusals. */
  send(text: string): void {
    if (this.#socket.bufferedAmount > FRAME_BYTES) this.#closeAsSlow();
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(text);
  }

  emit(event: { type: string; session_id?: string; payload?: object }): void {
    this.send(notificationFrame("event", JSON.stringify(event)));
  }

  async drained(): Promise<void> {
    if (!(await drained(this.#socket))) this.#closeAsSlow();
    this.#closeIfExpired();
  }

  /** Keeps the socket from being renewed until the call has its reply. */
  async during(call: () => Promise<void>): Promise<void> {
    this.#calls += 1;
    try {
      await call();
    } finally {
      this.#calls -= 1;
      this.renewIfSpent();
    }
  }

  renewIfSpent(): void {
    if (this.allowance.isSpent && this.#calls === 0) this.renew();
  }

  renew(): void {
    this.close(RESTART, "reconnect, and replay from your cursors");
  }

  /** Closes the socket, and throws, if its credential has ended. */
  async requireCredential(): Promise<void> {
    const { env, principal } = this.caller;
    this.#closeIfExpired();
    // The root key can make others, so it is checked at each call, and a token by the timer.
    const ended =
      principal.kind === "root" ? hasEnded(env, principal) : recordOf(env).keys.hasEnded(principal);
    if (await ended) this.#closeAsRevoked();
    if (this.#hasLostCredential)
      throw new TurnlogError("unauthenticated", "the credential has ended");
  }

  close(code: number, reason: string): void {
    this.#hasLostCredential ||= code === CLOSE.credential;
    clearTimeout(this.#timer ?? null);
    this.#ended.abort();
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.close(code, reason);
  }

  #closeAsSlow(): void {
    this.close(CLOSE.resume, "too far behind: replay from your cursors");
  }

  #closeAsRevoked(): void {
    this.close(CLOSE.credential, "the credential has ended");
  }

  #closeIfExpired(): void {
    const { expiresAt = Number.POSITIVE_INFINITY } = this.caller.principal;
    if (expiresAt <= Date.now()) this.close(CLOSE.credential, "the token expired");
  }

  #watchCredential(): void {
    const { keyId, expiresAt = Number.POSITIVE_INFINITY } = this.caller.principal;
    const check = async (): Promise<void> => {
      this.#closeIfExpired();
      const { env, principal } = this.caller;
      const noteFailure = (error: unknown): void => {
        this.allowance.noteFailure(error);
        if (this.allowance.isSpent) this.renew();
      };
      // Not from the cache, which would hide that this invocation may no longer ask D1.
      const read = async (): Promise<void> => {
        if (keyId !== undefined && (await recordOf(env).keys.read(keyId))?.revokedAt !== null)
          this.#closeAsRevoked();
      };
      void read().catch(noteFailure);
      try {
        if (await hasEnded(env, principal)) this.#closeAsRevoked();
      } catch (error) {
        noteFailure(error);
        this.close(CLOSE.resume, "the key could not be checked: replay from your cursors");
      }
      this.renewIfSpent();
      if (this.isOpen) this.#watchCredential();
    };
    this.#timer = setTimeout(
      check,
      Math.max(0, Math.min(CREDENTIAL_CHECK_MS, expiresAt - Date.now())),
    );
  }
}
