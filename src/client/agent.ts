import { hasKind, TurnlogError } from "../protocol/errors.ts";
import { randomHex } from "../protocol/ids.ts";
import { LEASE_MS } from "../protocol/limits.ts";
import type { Turn, WaitingTurn } from "../protocol/methods/turns.ts";
import { backoffMs, pause } from "./backoff.ts";
import { Leads } from "./leads.ts";
import { SHORT_REPLY } from "./omitted.ts";
import { handleUnattended, logError, type TurnHandler, type WorkOptions } from "./run-turn.ts";
import { TurnSocket } from "./turn-socket.ts";
import type { Turnlog } from "./turnlog.ts";

/** Short, because `stop` waits for a poll to end: one that is cut off may still be given a turn. */
const WAIT_MS = 5000;
/** How long past its wait a claim may take before its connection counts as dead. */
const CLAIM_TIMEOUT_MS = 30_000;
/** How long past a poll's wait `stop` waits for a call that may yet be given a turn. */
const STOP_GRACE_MS = 3000;

/** No repeat can mend these. Any other failure may be the service's, a proxy's or one session's. */
const FATAL = ["unauthenticated", "forbidden", "badParams", "unknownKey"] as const;

const isFatal = (error: unknown): boolean => FATAL.some((kind) => hasKind(error, kind));

export interface AgentOptions extends WorkOptions {
  /** Whose turns to claim: the `agent` of `session.create`. */
  agent?: string | undefined;
  /** Claim only this profile's turns. */
  profile?: string | undefined;
  /** How many turns run at once. Default 10. */
  concurrency?: number | undefined;
  /** Without a socket: the length of one long poll, and so the longest that an idle agent takes to stop. Default 5000. */
  waitMs?: number | undefined;
}

export interface Agent {
  /** Settles when the agent has stopped. Rejects if the service refuses its credential or its options. */
  done: Promise<void>;
  /**
   * Claims no more, and resolves once the turns in progress have ended. With `handOver`, each goes
   * to another worker at its next step, with no lease to wait out.
   */
  stop(options?: { handOver?: boolean | undefined }): Promise<void>;
}

/** Claims turns and runs the handler on each, until stopped. It outlasts any outage. */
export function startAgent(
  client: Turnlog,
  handler: TurnHandler,
  options: AgentOptions = {},
): Agent {
  const { agent, profile, leaseMs, context, concurrency = 10, waitMs = WAIT_MS } = options;
  const { onError = logError } = options;
  if (!(concurrency >= 1)) throw new TurnlogError("badParams", "concurrency: expected 1 or more");
  const leaving = new AbortController();
  /** Ends the calls that take turns, once a stopped agent has waited long enough for them. */
  const givingUp = new AbortController();
  const { signal } = givingUp;
  const worker = randomHex(16);
  const terms = { ...SHORT_REPLY, lease_ms: leaseMs, context };
  const params = { ...terms, worker, agent, profile, wait_ms: waitMs };
  const leads = new Leads(client, { agent, profile, worker, lease_ms: leaseMs?.toString() });
  const finished = Promise.withResolvers<void>();
  let refusal: { error: unknown } | undefined;
  let stopping = false;
  let grace: ReturnType<typeof setTimeout> | undefined;
  let loops = 0;
  let claiming = 0;
  /** No claim has succeeded since one failed. An outage is reported once, however many claims it fails. */
  let isFailing = false;

  /** Keeps its key for as long as a lease can last, so a claim whose reply was lost gets the same one. */
  async function claim(): Promise<Turn | null> {
    const call = { idempotencyKey: "", retryMs: 0, timeoutMs: waitMs + CLAIM_TIMEOUT_MS, signal };
    let keptUntil = 0;
    claiming++;
    try {
      for (let failures = 1; !stopping; failures++) {
        if (Date.now() >= keptUntil) {
          call.idempotencyKey = randomHex(32);
          keptUntil = Date.now() + call.timeoutMs + (leaseMs ?? LEASE_MS.default);
        }
        try {
          const taken = await client.call("turn.claim", params, call);
          isFailing = false;
          return taken.turn_id === null ? null : taken;
        } catch (error) {
          if (isFatal(error)) throw error;
          if (!isFailing) onError(error);
          isFailing = true;
          await pause(backoffMs(failures), signal);
        }
      }
      return null;
    } finally {
      claiming--;
    }
  }

  /** Starts a turn that the socket told of, unless another worker was quicker. The session's socket opens meanwhile. */
  async function takeLead({ tenant, session_id }: WaitingTurn): Promise<void> {
    const own = client.forTenant(tenant);
    const socket = new TurnSocket(own, session_id);
    try {
      const taken = await own.call("turn.start", { ...terms, session_id }, { signal });
      if (taken.turn_id !== null)
        await handleUnattended(own, taken, handler, options, { leaving: leaving.signal, socket });
    } catch (error) {
      // The socket took the credential, so `forbidden` is about this session alone.
      if (isFatal(error) && !hasKind(error, "forbidden")) throw error;
      if (!hasKind(error, "busy") && !hasKind(error, "unknownSession")) onError(error);
    } finally {
      socket.close();
    }
  }

  /**
   * Takes and runs one turn at a time. When a loop gets a turn and no other is waiting, it starts
   * another, up to `concurrency`. Of idle loops that have to poll, all but one end.
   */
  async function loop(): Promise<void> {
    while (!stopping) {
      const lead = await leads.next();
      if (lead) {
        if (!leads.isAwaited) startLoop();
        await takeLead(lead);
        continue;
      }
      const taken = await claim();
      if (taken) {
        if (claiming === 0) startLoop();
        await handleUnattended(client, taken, handler, options, { leaving: leaving.signal });
      } else if (claiming > 0) return;
    }
  }

  function startLoop(): void {
    if (loops + 1 > concurrency) return;
    loops++;
    void loop()
      .catch((error: unknown) => {
        refusal ??= { error };
        stopTaking();
      })
      .then(() => {
        if (--loops > 0) return;
        clearTimeout(grace);
        if (refusal) finished.reject(refusal.error);
        else finished.resolve();
      });
  }

  function stopTaking(): void {
    if (stopping) return;
    stopping = true;
    leads.close();
    const reason = new TurnlogError(
      "unavailable",
      "the service did not answer before the agent stopped",
    );
    grace = setTimeout(() => givingUp.abort(reason), waitMs + STOP_GRACE_MS);
  }

  startLoop();
  return {
    done: finished.promise,
    stop({ handOver } = {}) {
      stopTaking();
      if (handOver) leaving.abort();
      return finished.promise;
    },
  };
}
