import { waitUntil } from "cloudflare:workers";
import { type Env, objectName } from "../platform/env.ts";
import type { Outcome } from "../platform/outcome.ts";
import { atMost } from "../platform/waiting.ts";
import { TurnlogError } from "../protocol/errors.ts";

// Appends that reach this isolate while another to the same session is under way travel together,
// and so share one call to the object, one commit and one frame. A lone append never waits.

/** A group leaves when the one ahead is back, or after this long if the object is far away. */
const GATHER_MS = 5;
export const GROUP_LENGTH = 1024 * 1024;
/** Riders wait on another request's work, which the runtime may cancel without telling them. */
const PATIENCE_MS = 30_000;
/** A group that has not left by now has lost its leader. */
const ABANDONED_MS = 1000;

interface Group {
  /** Each as JSON. */
  calls: string[];
  /** How much more it can take; none once it has left. */
  room: number;
  formedAt: number;
  outcomes: Promise<Outcome<string>[]>;
}

/** The newest group of each session that has one. */
const groups = new Map<string, Group>();

/** The runtime lets only the request that started some I/O go on with it, so each group has a leader. */
function lead(env: Env, name: string, call: string, ahead: Group | undefined): Group {
  const calls = [call];
  const leave = (): Promise<Outcome<string>[]> =>
    env.SESSIONS.getByName(name).callAll(`[${calls.join(",")}]`);
  const gather = async (before: Group): Promise<Outcome<string>[]> => {
    await atMost(GATHER_MS, before.outcomes);
    group.room = 0;
    return leave();
  };
  const outcomes = (ahead ? gather(ahead) : leave()).finally(() => {
    if (groups.get(name) === group) groups.delete(name);
  });
  const group: Group = {
    calls,
    room: ahead ? GROUP_LENGTH - call.length : 0,
    formedAt: Date.now(),
    outcomes,
  };
  groups.set(name, group);
  // Riders must be answered even if this request's own caller goes away.
  if (ahead) waitUntil(outcomes.catch(() => undefined));
  return group;
}

/** `call` is the JSON of an admitted call that never waits long, and is within `GROUP_LENGTH`. */
export async function sendInConvoy(
  env: Env,
  tenant: string,
  sessionId: string,
  call: string,
): Promise<Outcome<string>> {
  const name = objectName(tenant, sessionId);
  let group = groups.get(name);
  let seat = 0;
  if (group && call.length <= group.room && Date.now() - group.formedAt < ABANDONED_MS) {
    seat = group.calls.push(call) - 1;
    group.room -= call.length;
    if (!(await atMost(PATIENCE_MS, group.outcomes))) {
      throw new TurnlogError("unavailable", "the session did not answer; repeat the call");
    }
  } else {
    group = lead(env, name, call, group);
  }
  return (await group.outcomes)[seat] as Outcome<string>;
}
