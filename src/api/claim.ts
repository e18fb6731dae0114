import type { Lead } from "../inbox/claims.ts";
import { RESERVATION_MS } from "../inbox/claims.ts";
import type { Claimant } from "../inbox/inbox.ts";
import type { InboxStub } from "../inbox/stub.ts";
import { inboxStub } from "../inbox/stub.ts";
import { credentialId } from "../platform/rate.ts";
import { type Body, Encoded, streamOf } from "../platform/reply.ts";
import { atMost } from "../platform/waiting.ts";
import { defaultAgent, inTenant, POOL } from "../protocol/access.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { MAX_WAIT_MS } from "../protocol/limits.ts";
import type { Params } from "../protocol/methods/index.ts";
import { recordOf } from "../record/index.ts";
import { callSession } from "./forward.ts";
import type { Caller } from "./handlers/handler.ts";

const NO_TURN = JSON.stringify({ turn_id: null });
const HEARTBEAT_MS = 1000;
const PROBES = 3;
/** A session that fails for reasons of its own must not hold up those behind it. */
const BROKEN_MS = 30_000;

/** One `turn.claim`: follows the inbox's leads until a session grants a lease. A pool's leads go to tenants' inboxes. */
class Claim {
  readonly #caller: Caller;
  readonly #params: Params<"turn.claim">;
  readonly #inbox: InboxStub;
  #stale: string | undefined;
  readonly #by: Claimant;
  #passOverMs: number | undefined;

  constructor(caller: Caller, params: Params<"turn.claim">, by: Claimant) {
    const { env, principal } = caller;
    this.#by = by;
    this.#caller = caller;
    this.#params = params;
    this.#inbox = inboxStub(env, principal.tenant, params.agent ?? defaultAgent(principal));
  }

  async now(): Promise<Body | undefined> {
    for (let lead = await this.#next(0); lead; lead = await this.#next(0)) {
      const turn = await this.#take(lead);
      if (turn) return turn;
    }
    return undefined;
  }

  /**
   * The reply of a claim that waits. Only a failed write shows that a caller has gone, so it sends
   * spaces, which JSON allows: a turn given to nobody would sit out a whole lease.
   */
  async *until(deadline: number): AsyncGenerator<string | Uint8Array> {
    for (;;) {
      const waiting = this.#next(deadline - Date.now());
      while (!(await atMost(HEARTBEAT_MS, waiting))) {
        if (!this.#trustKey()) {
          yield NO_TURN;
          return;
        }
        yield " ";
      }
      const lead = await waiting;
      // A write to a closed connection succeeds once. The second fails, which only the third is told of.
      for (let probes = 0; lead && probes < PROBES; probes++) {
        yield " ";
        await scheduler.wait(1);
      }
      const mayTake = !this.#caller.signal.aborted && this.#trustKey();
      const turn = lead && mayTake ? await this.#take(lead) : NO_TURN;
      if (turn === undefined) continue;
      yield* typeof turn === "string" ? [turn] : turn;
      return;
    }
  }

  /** A wait can outlast a key. Its caller's next claim is then told why. */
  #trustKey(): boolean {
    const { env, principal } = this.#caller;
    return principal.keyId === undefined || recordOf(env).keys.trust(principal.keyId);
  }

  async #next(waitMs: number): Promise<Lead | undefined> {
    const { profile, sessionId } = this.#caller.principal;
    const { idempotency_key } = this.#params;
    const key =
      idempotency_key == null ? undefined : JSON.stringify([profile, sessionId, idempotency_key]);
    const tried = { stale: this.#stale, passOverMs: this.#passOverMs };
    return this.#inbox.next({ key, reach: { profile, sessionId }, ...tried, waitMs }, this.#by);
  }

  /** Undefined if there is nothing to take after all. */
  #take(lead: Lead): Promise<Body | undefined> {
    this.#stale = lead.hintKey;
    return this.#caller.principal.tenant === POOL ? this.#followTicket(lead) : this.#start(lead);
  }

  /** Only its tenant's inbox withdraws a ticket. */
  #followTicket({ sessionId: tenant, hintKey: ticket }: Lead): Promise<Body | undefined> {
    this.#passOverMs = RESERVATION_MS;
    const principal = inTenant(this.#caller.principal, tenant);
    return new Claim({ ...this.#caller, principal }, this.#params, { ticket }).now();
  }

  async #start({ sessionId }: Lead): Promise<Body | undefined> {
    const { lease_ms, context, max_length, idempotency_key } = this.#params;
    const params = { session_id: sessionId, lease_ms, context, max_length, idempotency_key };
    this.#passOverMs = undefined;
    try {
      const { body } = await callSession(this.#caller, sessionId, "turn.start", params);
      return body === NO_TURN ? undefined : body;
    } catch (error) {
      const kind = error instanceof TurnlogError ? error.kind : undefined;
      if (kind === "internal") this.#passOverMs = BROKEN_MS;
      if (kind === "busy" || kind === "unknownSession" || kind === "internal") return undefined;
      throw error;
    }
  }
}

export async function claim(params: Params<"turn.claim">, caller: Caller): Promise<Encoded> {
  const deadline = Date.now() + Math.min(params.wait_ms ?? 0, MAX_WAIT_MS);
  const worker = params.worker ?? credentialId(caller.principal);
  const attempt = new Claim(caller, params, { worker });
  const turn = await attempt.now();
  return new Encoded(turn ?? (params.wait_ms ? streamOf(attempt.until(deadline)) : NO_TURN));
}
