import { inboxStub } from "../../platform/env.ts";
import type { Encoded } from "../../platform/reply.ts";
import { DEFAULT_NAME, defaultAgent } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { MAX_WAIT_MS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods/index.ts";
import { forward } from "../forward.ts";
import type { Caller, WorkerHandlers } from "./handler.ts";

const NO_TURN = { turn_id: null };

/** Undefined if the session has nothing to give after all. */
async function take(
  { env, principal }: Caller,
  params: Params<"turn.start">,
): Promise<Encoded | undefined> {
  try {
    const turn = await forward(env, params.session_id, { method: "turn.start", params, principal });
    return turn.body === JSON.stringify(NO_TURN) ? undefined : turn;
  } catch (error) {
    if (error instanceof TurnlogError && (error.kind === "busy" || error.kind === "unknownSession"))
      return undefined;
    throw error;
  }
}

function inboxOf(
  { env, principal }: Caller,
  agent: string | null | undefined,
): ReturnType<typeof inboxStub> {
  return inboxStub(env, principal.tenant, agent ?? DEFAULT_NAME);
}

export const agentHandlers = {
  async "turn.claim"({ agent, wait_ms, lease_ms, context, idempotency_key }, caller) {
    const { principal, signal } = caller;
    const inbox = inboxOf(caller, agent ?? defaultAgent(principal));
    const reach = { profile: principal.profile, sessionId: principal.sessionId };
    const key = idempotency_key == null ? undefined : JSON.stringify([reach, idempotency_key]);
    const deadline = Date.now() + Math.min(wait_ms ?? 0, MAX_WAIT_MS);
    for (let stale: string | undefined; ; ) {
      const lead = await inbox.next({ key, reach, stale, waitMs: deadline - Date.now() });
      if (!lead) return NO_TURN;
      if (signal.aborted) {
        await inbox.release(lead.hintKey);
        return NO_TURN;
      }
      const turn = await take(caller, {
        session_id: lead.sessionId,
        lease_ms,
        context,
        idempotency_key,
      });
      if (turn) return turn;
      stale = lead.hintKey;
    }
  },

  async "webhook.set"({ agent, url, rotate }, caller) {
    if (new URL(url).protocol !== "https:" && caller.env.TURNLOG_LOCAL !== "true") {
      throw new TurnlogError("badParams", "url: expected an https URL");
    }
    const secret = await inboxOf(caller, agent).setWebhook(url, rotate ?? false);
    return { agent: agent ?? DEFAULT_NAME, url, secret };
  },

  "webhook.get": async ({ agent }, caller) => ({ ...(await inboxOf(caller, agent).getWebhook()) }),
  "webhook.delete": async ({ agent }, caller) => ({
    deleted: await inboxOf(caller, agent).deleteWebhook(),
  }),
} satisfies WorkerHandlers;
