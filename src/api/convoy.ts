import { waitUntil } from "cloudflare:workers";
import { type Env, objectName } from "../platform/env.ts";
import type { Outcome } from "../platform/outcome.ts";
import { atMost } from "../platform/waiting.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { sendCalls } from "../session/http-calls.ts";

// Appends that reach this isolate while another to the same session is under way travel together,
// and so share one call to the object, one commit and one frame. A lone writer never waits.

export const GROUP_LENGTH = 1024 * 1024;
/** How long a group waits for the one ahead, which takes longer when the object is far away. */
const AHEAD_MS = 5;
/** How long it then waits for the writers of that one, who are likely to write again at once. */
const REGROUP_MS = 2;
/** Riders wait on another request's work, which the runtime may cancel without telling them. */
const PATIENCE_MS = 30_000;
/** A group that has not left by now has lost its leader. */
const ABANDONED_MS = 1000;
const TRACKED_SESSIONS = 1000;

/** The newest group of each session that has one. */
const groups = new Map<string, Group>();
/** The last group of each session that had several writers just now. */
const crowds = new Map<string, { size: number; endedAt: number }>();

/** The runtime lets only the request that started some I/O go on with it, so the first call leads. */
class Group {
  readonly outcomes: Promise<Outcome<string>[]>;
  readonly #calls: string[];
  readonly #formedAt = Date.now();
  #room: number;
  #expected: { size: number; reached(): void } | undefined;

  constructor(env: Env, name: string, call: string) {
    const ahead = groups.get(name);
    const crowd = crowds.get(name);
    const returning = crowd && this.#formedAt - crowd.endedAt <= REGROUP_MS ? crowd.size : 0;
    const gathers = ahead !== undefined || returning > 0;
    const leave = (): Promise<Outcome<string>[]> => {
      this.#room = 0;
      return sendCalls(env.SESSIONS.getByName(name), this.#calls);
    };
    this.#calls = [call];
    this.#room = GROUP_LENGTH - call.length;
    groups.set(name, this);
    this.outcomes = (gathers ? this.#gather(ahead, returning).then(leave) : leave()).finally(() =>
      this.#end(name),
    );
    // Riders must be answered even if this request's own caller goes away.
    if (gathers) waitUntil(this.outcomes.catch(() => undefined));
  }

  /** The call's place in the group, unless it is full or has left. */
  join(call: string): number | undefined {
    if (call.length > this.#room || Date.now() - this.#formedAt > ABANDONED_MS) return undefined;
    this.#room -= call.length;
    const size = this.#calls.push(call);
    if (size === this.#expected?.size) this.#expected.reached();
    return size - 1;
  }

  async #gather(ahead: Group | undefined, returning: number): Promise<void> {
    if (ahead && !(await atMost(AHEAD_MS, ahead.outcomes))) return;
    const { promise, resolve: reached } = Promise.withResolvers<void>();
    this.#expected = {
      size: ahead ? ahead.#calls.length + this.#calls.length : returning,
      reached,
    };
    await atMost(REGROUP_MS, promise);
  }

  #end(name: string): void {
    if (groups.get(name) === this) groups.delete(name);
    if (crowds.size >= TRACKED_SESSIONS) crowds.clear();
    if (this.#calls.length > 1) crowds.set(name, { size: this.#calls.length, endedAt: Date.now() });
    else crowds.delete(name);
  }
}

/** `call` is the JSON of an admitted call that never waits long, and is within `GROUP_LENGTH`. */
export async function sendInConvoy(
  env: Env,
  tenant: string,
  sessionId: string,
  call: string,
): Promise<Outcome<string>> {
  const name = objectName(tenant, sessionId);
  const open = groups.get(name);
  const seat = open?.join(call);
  const { outcomes } = open && seat !== undefined ? open : new Group(env, name, call);
  if (seat !== undefined && !(await atMost(PATIENCE_MS, outcomes))) {
    throw new TurnlogError("unavailable", "the session did not answer; repeat the call");
  }
  return (await outcomes)[seat ?? 0] as Outcome<string>;
}
