import { type Env, sessionStub } from "../platform/env.ts";
import { unwrap } from "../platform/outcome.ts";
import { Encoded, textOf } from "../platform/reply.ts";
import type { Principal } from "../protocol/access.ts";
import type { Call } from "../protocol/admit.ts";
import { TurnlogError } from "../protocol/errors.ts";
import type { Method } from "../protocol/method.ts";
import { methods, type Result } from "../protocol/methods/index.ts";
import { openRecord } from "../record/database.ts";
import { behindSessions } from "../record/sessions.ts";
import { sendCall } from "../session/http-calls.ts";
import { GROUP_LENGTH, sendInConvoy } from "./convoy.ts";

// The Worker's calls to session objects.

/** Keeps a read within a request's allowance of subrequests. */
const MAX_FLUSHES = 900;
const AT_ONCE = 16;

export async function forward(env: Env, sessionId: string, call: Call): Promise<Encoded> {
  const { tenant } = call.principal;
  const definition: Method = methods[call.method];
  const json = JSON.stringify(call);
  return new Encoded(
    definition.sharesCommits?.(call.params) && json.length <= GROUP_LENGTH
      ? unwrap(await sendInConvoy(env, tenant, sessionId, json))
      : await sendCall(sessionStub(env, tenant, sessionId), json),
  );
}

export async function readSession(
  env: Env,
  principal: Principal,
  session_id: string,
): Promise<Result<"session.get">> {
  const { body } = await forward(env, session_id, {
    method: "session.get",
    params: { session_id },
    principal,
  });
  return JSON.parse(await textOf(body));
}

export const isAbsence = (error: unknown): boolean =>
  error instanceof TurnlogError && (error.kind === "unknownSession" || error.kind === "notStored");

/** Undefined if the call's session does not exist for its caller. */
export function unlessAbsent<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (isAbsence(error)) return undefined;
    throw error;
  });
}

export async function forEachSession(
  ids: string[],
  visit: (id: string) => Promise<void>,
): Promise<void> {
  const left = ids.values();
  const worker = async (): Promise<void> => {
    for (const id of left) await visit(id);
  };
  await Promise.all(Array.from({ length: Math.min(AT_ONCE, ids.length) }, worker));
}

/** Brings the record up to date with every acknowledged write that a reader could ask about. */
export async function catchUp(env: Env, principal: Principal, among?: string[]): Promise<void> {
  const behind = await behindSessions(openRecord(env.DB), principal, among, MAX_FLUSHES);
  await forEachSession(behind, async (id) => {
    try {
      unwrap(await sessionStub(env, principal.tenant, id).flush());
    } catch (error) {
      // No retry helps a session that cannot be recorded, and it must not take every list with it.
      const isLasting =
        error instanceof TurnlogError &&
        (error.kind === "internal" || error.data?.reason === "full");
      if (!isLasting) throw error;
    }
  });
}
