import { counted, countingQueries } from "../../../platform/counting.ts";
import type { Env } from "../../../platform/env.ts";
import { platformFaultOf } from "../../../protocol/platform-faults.ts";

/** Under the 1,000 that Cloudflare allows one invocation, with room for the call that passes it. */
const SUBREQUESTS = 800;
/** Translating frames uses the invocation's CPU time, which is limited too. */
const FRAMES_PER_SUBREQUEST = 100;

/** A socket is one invocation of the Worker for as long as it lasts. This counts what it has used. */
export class Allowance {
  /** The environment, with each use of a binding counted. */
  readonly env: Env;
  #left: number;

  constructor(env: Env) {
    const usual = env.TURNLOG_LOCAL === "true" ? Number.POSITIVE_INFINITY : SUBREQUESTS;
    this.#left = Number(env.TURNLOG_GATEWAY_SUBREQUESTS) || usual;
    const use = (subrequests: number): void => {
      this.#left -= subrequests;
    };
    const useOne = (): void => use(1);
    this.env = {
      ...countingQueries(env, use),
      SESSIONS: counted(env.SESSIONS, useOne),
      INBOXES: counted(env.INBOXES, useOne),
      TENANTS: counted(env.TENANTS, useOne),
      FEEDS: counted(env.FEEDS, useOne),
    };
  }

  get isSpent(): boolean {
    return this.#left <= 0;
  }

  countFrame(): void {
    this.#left -= 1 / FRAMES_PER_SUBREQUEST;
  }

  /** A plan's limit may be lower than the one that is counted. */
  noteFailure(error: unknown): void {
    if (platformFaultOf(error)?.reason === "invocation_limit") this.#left = 0;
  }
}
