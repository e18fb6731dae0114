import { type Body, encode } from "../../platform/reply.ts";
import type { Principal } from "../../protocol/access.ts";
import { type Call, targetOf } from "../../protocol/admit.ts";
import { noSession, TurnlogError } from "../../protocol/errors.ts";
import type { Method } from "../../protocol/method.ts";
import { type MethodName, methods } from "../../protocol/methods/index.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";
import { arrangingHandlers } from "./arranging.ts";
import { batchHandlers } from "./batch.ts";
import { branchingHandlers } from "./branching.ts";
import { compressHandlers } from "./compress.ts";
import { creationHandlers } from "./creation.ts";
import { deletionHandlers } from "./deletion.ts";
import { describingHandlers } from "./describing.ts";
import { importHandlers } from "./import.ts";
import { messageHandlers } from "./messages.ts";
import { lenientHandlers, openingHandlers } from "./opening.ts";
import { reportHandlers } from "./report.ts";
import { settingsHandlers } from "./settings.ts";
import { storageHandlers } from "./storage.ts";
import { turnHandlers } from "./turns.ts";

const holderHandlers = {
  ...creationHandlers,
  ...importHandlers,
  ...deletionHandlers,
  ...storageHandlers,
  ...batchHandlers,
  ...lenientHandlers,
};
const sessionHandlers = {
  ...turnHandlers,
  ...messageHandlers,
  ...compressHandlers,
  ...branchingHandlers,
  ...settingsHandlers,
  ...openingHandlers,
  ...describingHandlers,
  ...arrangingHandlers,
  ...reportHandlers,
};

/** The methods that a session's own object answers. */
export type SessionMethod = keyof typeof holderHandlers | keyof typeof sessionHandlers;

/** `admit` has matched the params to the method, which no type can show once the name is a variable. */
type Table<Subject> = Partial<
  Record<
    MethodName,
    (subject: Subject, params: never, principal: Principal) => object | Promise<object>
  >
>;
const onHolder: Table<Holder> = holderHandlers;
const onSession: Table<LiveSession> = sessionHandlers;

export function isSessionMethod(method: MethodName): method is SessionMethod {
  return method in onHolder || method in onSession;
}

export async function handle(holder: Holder, call: Call): Promise<Body> {
  const { method, principal } = call;
  // During a deploy, the Worker can be newer than this object.
  if (!isSessionMethod(method))
    throw new TurnlogError("unavailable", "the service is being updated; repeat the call");
  const params = call.params as never;
  const session = holder.visible(principal);
  const reply =
    onHolder[method]?.(holder, params, principal) ??
    (session && onSession[method]?.(session, params, principal));
  // A read is encoded in the same turn as it was made, so that its parts agree.
  if (reply) return encode(reply instanceof Promise ? await reply : reply);
  const { absent }: Method = methods[method];
  throw noSession(targetOf(call), absent);
}
