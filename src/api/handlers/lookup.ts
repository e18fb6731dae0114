import type { Encoded } from "../../platform/reply.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { openRecord } from "../../record/database.ts";
import { listSessions } from "../../record/session-lists.ts";
import { sessionsStartingWith } from "../../record/sessions.ts";
import { catchUp, forward, unlessAbsent } from "../forward.ts";
import type { Caller, WorkerHandlers } from "./handler.ts";

// The methods that take something besides a session's whole id.

/** Hermes' clients resume drafts that it never stored, under ids of this form. */
const HERMES_ID = /^\d{8}_\d{6}_[0-9a-f]{6}$/;

async function byIdOrPrefix(
  { env, principal }: Caller,
  method: "session.set_hidden" | "session.archive",
  params: JsonObject,
  name: string,
): Promise<Encoded> {
  const call = { method, params, principal };
  const exact = await unlessAbsent(forward(env, name, call));
  if (exact) return exact;
  await catchUp(env, principal);
  const [only, other] = await sessionsStartingWith(openRecord(env.DB), principal, name);
  if (only !== undefined && other === undefined) return forward(env, only, call);
  throw new TurnlogError(
    "unknownSession",
    only === undefined
      ? `there is no session "${name}"`
      : `several session ids start with "${name}"`,
  );
}

export const lookupHandlers = {
  "session.set_hidden": (params, caller) =>
    byIdOrPrefix(caller, "session.set_hidden", params, params.session_id),
  "session.archive": (params, caller) =>
    byIdOrPrefix(caller, "session.archive", params, params.session_key ?? params.session_id ?? ""),

  async "session.resume"(params, { env, principal }) {
    const { session_id: name } = params;
    const resume = (id: string): Promise<Encoded> =>
      forward(env, id, { method: "session.resume", params, principal });
    const byId = await unlessAbsent(resume(name));
    if (byId) return byId;
    await catchUp(env, principal);
    const { sessions } = await listSessions(openRecord(env.DB), principal, {
      title: name,
      include_archived: true,
    });
    if (sessions[0]) return resume(sessions[0].id);
    if (
      HERMES_ID.test(name) &&
      principal.scope !== "read" &&
      (principal.sessionId ?? name) === name
    ) {
      const create = { method: "session.create", params: { session_id: name }, principal } as const;
      // An id that is taken outside the caller's reach stays absent.
      await forward(env, name, create).catch((error: unknown) => {
        if (!(error instanceof TurnlogError && error.kind === "conflict")) throw error;
      });
    }
    return resume(name);
  },
} satisfies WorkerHandlers;
