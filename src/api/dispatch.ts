import { countCall } from "../platform/rate.ts";
import { type Body, encode } from "../platform/reply.ts";
import { admit, targetOf } from "../protocol/admit.ts";
import type { MethodName } from "../protocol/methods/index.ts";
import type { SessionMethod } from "../session/handlers/index.ts";
import { downloadHandlers } from "./downloads.ts";
import { forward } from "./forward.ts";
import { agentHandlers } from "./handlers/agents.ts";
import { catalogHandlers } from "./handlers/catalog.ts";
import { credentialHandlers } from "./handlers/credentials.ts";
import type { Caller } from "./handlers/handler.ts";
import { lookupHandlers } from "./handlers/lookup.ts";
import { oneshotHandlers } from "./handlers/oneshot.ts";
import { overviewHandlers } from "./handlers/overview.ts";
import { recordHandlers } from "./handlers/record.ts";
import { routingHandlers } from "./handlers/routing.ts";
import { spawnTreeHandlers } from "./handlers/spawn-trees.ts";

type Handler = (params: never, caller: Caller) => object | Promise<object>;

/** The type makes a method that neither the Worker nor the session handles a compile error. */
const handlers: Record<Exclude<MethodName, SessionMethod>, Handler> &
  Partial<Record<SessionMethod, Handler>> = {
  ...routingHandlers,
  ...lookupHandlers,
  ...catalogHandlers,
  ...overviewHandlers,
  ...spawnTreeHandlers,
  ...downloadHandlers,
  ...oneshotHandlers,
  ...agentHandlers,
  ...credentialHandlers,
  ...recordHandlers,
};

/** Runs a method for any of the Worker's transports. */
export async function dispatch(
  caller: Caller,
  method: string,
  params: unknown,
  idempotencyKey?: string,
): Promise<Body> {
  countCall(caller.env, caller.principal);
  const call = admit(caller.principal, method, params, { idempotency_key: idempotencyKey });
  const handler = handlers[call.method];
  return encode(
    await (handler?.(call.params as never, { ...caller, principal: call.principal }) ??
      forward(caller.env, targetOf(call) ?? "", call)),
  );
}
