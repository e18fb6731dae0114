import type { SessionStub } from "../../platform/env.ts";
import { type Env, sessionStub } from "../../platform/env.ts";
import { perform } from "../../platform/operation.ts";
import { DEFAULT_NAME } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { REBUILT_PER_CALL } from "../../protocol/methods/record.ts";
import { recordOf } from "../../record/index.ts";
import { rebuildRecord } from "../../session/outbox/operations.ts";
import type { WorkerHandlers } from "./handler.ts";

function stubById({ SESSIONS }: Env, id: string): SessionStub {
  try {
    return SESSIONS.get(SESSIONS.idFromString(id));
  } catch {
    throw new TurnlogError("badParams", `object_ids: ${id} is not the id of a Session object`);
  }
}

export const recordHandlers = {
  "record.status": (_params, { env }) => recordOf(env).status(),

  "record.move": async ({ tenant, profile, to }, { env }) => ({
    done: await recordOf(env).move({ tenant: tenant ?? DEFAULT_NAME, profile }, to),
  }),

  async "record.rebuild"({ tenant, session_id, object_ids, cursor }, { env }) {
    const named = session_id == null ? [] : [{ tenant: tenant ?? DEFAULT_NAME, id: session_id }];
    const isNamed = session_id != null || object_ids;
    if (!isNamed && !cursor) await recordOf(env).keys.restoreRevocations();
    const keys = isNamed
      ? named
      : await recordOf(env).sessionKeys(tenant, cursor, REBUILT_PER_CALL);
    const objects = (object_ids ?? []).map((id) => stubById(env, id));
    const outcomes = await Promise.all([
      ...objects.map((stub) => perform(stub, rebuildRecord)),
      ...keys.map((key) => perform(sessionStub(env, key.tenant, key.id), rebuildRecord, key)),
    ]);
    const counts = { rebuilt: 0, pending: 0, absent: 0 };
    for (const outcome of outcomes) counts[outcome] += 1;
    return { ...counts, next_cursor: keys[REBUILT_PER_CALL - 1] ?? null };
  },
} satisfies WorkerHandlers;
