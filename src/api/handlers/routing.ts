import { DEFAULT_NAME } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { id as sessionId } from "../../protocol/fields.ts";
import { newSessionId } from "../../protocol/ids.ts";
import { openRecord } from "../../record/database.ts";
import { sessionOfRequest } from "../../record/sessions.ts";
import { catchUp, forward, readSession } from "../forward.ts";
import type { Caller, WorkerHandlers } from "./handler.ts";

// The methods whose session must first be named or found.

/** A key belongs to the new session's profile, which for a child is its parent's. */
async function freshId(
  { env, principal }: Caller,
  key: string | null | undefined,
  parentId?: string | null,
): Promise<string> {
  const asksParent = key != null && parentId != null && principal.profile === undefined;
  const owner = asksParent ? (await readSession(env, principal, parentId)).session : principal;
  return newSessionId(principal.tenant, owner.profile ?? DEFAULT_NAME, key);
}

export const routingHandlers = {
  async "session.create"(params, caller) {
    const { env, principal } = caller;
    const session_id =
      params.session_id ??
      (await freshId(caller, params.idempotency_key, params.parent_session_id));
    return forward(env, session_id, {
      method: "session.create",
      params: { ...params, session_id },
      principal,
    });
  },

  async "session.import"(params, caller) {
    const { env, principal } = caller;
    const into = (session_id: string): ReturnType<typeof forward> =>
      forward(env, session_id, {
        method: "session.import",
        params: { ...params, session_id },
        principal,
      });
    if (params.session_id != null) return into(params.session_id);
    const original = sessionId.safeParse(params.info?.id).data;
    try {
      if (original !== undefined) return await into(original);
    } catch (error) {
      if (!(error instanceof TurnlogError && error.kind === "conflict")) throw error;
    }
    return into(await freshId(caller, params.idempotency_key));
  },

  async "request.answer"(params, { env, principal }) {
    const find = (): Promise<string | undefined> =>
      sessionOfRequest(openRecord(env.DB), principal, params.id);
    const session_id =
      params.session_id ??
      principal.sessionId ??
      (await find()) ??
      (await catchUp(env, principal).then(find));
    if (session_id === undefined) return { status: "expired" };
    return forward(env, session_id, {
      method: "request.answer",
      params: { ...params, session_id },
      principal,
    });
  },
} satisfies WorkerHandlers;
