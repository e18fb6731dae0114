import type { Env } from "../../platform/env.ts";
import { logTaskFailure } from "../../protocol/failure.ts";
import { type Keys, recordOf } from "../../record/index.ts";

type Verdict = "active" | "revoked" | "unknown";

/** Lets all of a session's sockets that have one key share its check, and keeps their frames in order. */
export class KeyChecks {
  readonly #keys: Keys;
  readonly #running = new Map<string, Promise<Verdict>>();

  constructor(env: Env) {
    this.#keys = recordOf(env).keys;
  }

  noteAccepted(keyId: string): void {
    this.#keys.noteAccepted(keyId);
  }

  /** Whether a frame may pass now. None overtakes those that wait for a check. */
  trust(keyId: string): boolean {
    return !this.#running.has(keyId) && this.#keys.trust(keyId);
  }

  /** Never rejects. Callers that wait for one check go on in the order in which they came. */
  check(keyId: string): Promise<Verdict> {
    const running =
      this.#running.get(keyId) ?? this.#ask(keyId).finally(() => this.#running.delete(keyId));
    this.#running.set(keyId, running);
    return running;
  }

  async #ask(keyId: string): Promise<Verdict> {
    try {
      return (await this.#keys.hasEnded({ keyId })) ? "revoked" : "active";
    } catch (error) {
      logTaskFailure(error, "key");
      return "unknown";
    }
  }
}
