import { DEFAULT_NAME, type Principal } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { id as sessionId } from "../../protocol/fields.ts";
import { newSessionId } from "../../protocol/ids.ts";
import { openRecord } from "../../record/database.ts";
import { sessionOfRequest } from "../../record/sessions.ts";
import { catchUp, forward } from "../forward.ts";
import type { WorkerHandlers } from "./handler.ts";

// The methods whose session must first be named or found.

function freshId(
  { tenant, profile = DEFAULT_NAME }: Principal,
  key: string | null | undefined,
): Promise<string> {
  return newSessionId(tenant, profile, key);
}

export const routingHandlers = {
  async "session.create"(params, { env, principal }) {
    const session_id = params.session_id ?? (await freshId(principal, params.idempotency_key));
    return forward(env, session_id, {
      method: "session.create",
      params: { ...params, session_id },
      principal,
    });
  },

  async "session.import"(params, { env, principal }) {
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
    return into(await freshId(principal, params.idempotency_key));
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
