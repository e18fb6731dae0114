import type { Operation } from "../platform/operation.ts";
import type { Body } from "../platform/reply.ts";
import { encode } from "../platform/reply.ts";
import type { Principal } from "../protocol/access.ts";
import type { Call } from "../protocol/admit.ts";
import { targetOf } from "../protocol/admit.ts";
import { ERRORS, noSession, TurnlogError } from "../protocol/errors.ts";
import type { Method } from "../protocol/method.ts";
import type { MethodName } from "../protocol/methods/index.ts";
import { methods } from "../protocol/methods/index.ts";
import type { DialectFeature, Feature } from "./feature.ts";
import type { LiveSession } from "./live-session.ts";
import type { SessionSlot } from "./session-slot.ts";
import { checkNotDelegated } from "./subagents/customer.ts";

/** `admit` has matched the params to the method, which no type can show once the name is a variable. */
type Handler<Subject> = (
  subject: Subject,
  params: never,
  principal: Principal,
  call: Call,
) => object | Promise<object>;

/** During a deploy, a caller can be newer than this object. */
const outdated = (): TurnlogError =>
  new TurnlogError("unavailable", "the service is being updated; repeat the call");

/** Gives an error the code that its method's contract has for it. */
function recoded(error: unknown, { method }: Call): unknown {
  const { codes }: Method = methods[method];
  if (!(error instanceof TurnlogError) || error.code !== ERRORS[error.kind][0]) return error;
  return new TurnlogError(error.kind, error.message, error.data, codes?.[error.kind]);
}

function isRead({ method, params }: Call): boolean {
  const { may, readsMuch }: Method = methods[method];
  return readsMuch?.(params) ?? may.includes("read");
}

/** Finds the feature that serves a call or an operation. Of two that serve one, the later does. */
export class Router {
  readonly features: (Feature | DialectFeature)[];
  readonly #handlers = new Map<string, Handler<SessionSlot>>();
  readonly #operations = new Map<string, Operation<SessionSlot, never, unknown>>();

  constructor(features: (Feature | DialectFeature)[]) {
    this.features = features;
    for (const { handlers = {}, slotHandlers = {}, operations = [] } of features) {
      for (const [method, handler] of Object.entries<Handler<SessionSlot>>(slotHandlers)) {
        this.#handlers.set(method, handler);
      }
      for (const [method, handler] of Object.entries<Handler<LiveSession>>(handlers)) {
        this.#handlers.set(method, (slot, params, principal, call) => {
          const session = slot.visible(principal);
          if (!session) throw noSession(targetOf(call));
          return handler(session, params, principal, call);
        });
      }
      for (const each of operations) this.#operations.set(each.name, each);
    }
  }

  serves(method: MethodName): boolean {
    return this.#handlers.has(method);
  }

  handle(slot: SessionSlot, call: Call): Promise<Body> {
    const run = () => this.#run(slot, call);
    return this.serves(call.method) && isRead(call) ? slot.reading(run, call) : run();
  }

  async #run(slot: SessionSlot, call: Call): Promise<Body> {
    const handler = this.#handlers.get(call.method);
    if (!handler) throw outdated();
    try {
      checkNotDelegated(slot, call);
      const reply = handler(slot, call.params as never, call.principal, call);
      // A read is encoded in the same tick as it was made, so that its parts agree.
      return encode(reply instanceof Promise ? await reply : reply);
    } catch (error) {
      throw recoded(error, call);
    }
  }

  perform(slot: SessionSlot, name: string, args: unknown[]): unknown {
    const found = this.#operations.get(name);
    if (!found) throw outdated();
    return found.run(slot, ...(args as never));
  }
}
