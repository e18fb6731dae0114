import type { Reply } from "../../platform/reply.ts";
import type { Principal } from "../../protocol/access.ts";
import type { MethodName, Params, Result } from "../../protocol/methods/index.ts";
import type { Holder } from "../holder.ts";
import type { LiveSession } from "../live-session.ts";

type Handlers<Subject> = {
  [M in MethodName]?: (
    subject: Subject,
    params: Params<M>,
    principal: Principal,
  ) => Reply<Result<M>> | Promise<Reply<Result<M>>>;
};

/** Run only on a session that exists and is within the caller's reach. */
export type SessionHandlers = Handlers<LiveSession>;

/** Run whether or not the session exists, and so must mind the caller's reach themselves. */
export type HolderHandlers = Handlers<Holder>;
