import { type Context, Hono } from "hono";
import { inboxStub } from "../inbox/stub.ts";
import type { WorkerSocket } from "../inbox/worker-sockets.ts";
import { requestSocket, upgraded } from "../platform/object-sockets.ts";
import { defaultAgent, forbidden } from "../protocol/access.ts";
import { admit } from "../protocol/admit.ts";
import { badParam, overLimit, TurnlogError } from "../protocol/errors.ts";
import { randomHex } from "../protocol/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Cursor } from "../protocol/subscription.ts";
import { type AppEnv, callerOf, sessionIdOf } from "./context.ts";
import { eventStream } from "./event-stream.ts";
import type { Frame } from "./followed-frame.ts";
import { Follower, subscribe } from "./follower.ts";

function cursorOf(c: Context<AppEnv>): Cursor {
  const after = c.req.header("last-event-id") || c.req.query("after");
  if (after !== undefined && !/^(0|[1-9]\d{0,14})$/.test(after)) {
    throw badParam("after", "expected a `seq`, which is a whole number");
  }
  return {
    after: after === undefined ? undefined : Number(after),
    epoch: c.req.query("epoch")?.slice(0, 100) || undefined,
  };
}

/** A long frame stays a piece of its own, since joining would copy it. */
function toServerSentEvent(frame: Frame): string | string[] {
  const head = `event: ${frame.method}\nid: ${frame.cursor.after ?? ""}\ndata: `;
  const pieces = [head, frame.takeText(), "\n\n"];
  return frame.isLarge ? pieces : pieces.join("");
}

function requireUpgrade(c: Context<AppEnv>, alternative: string): void {
  if (c.req.header("upgrade")?.toLowerCase() === "websocket") return;
  throw new TurnlogError(
    "badRequest",
    `expected a WebSocket upgrade; ${alternative} serves plain HTTP`,
  );
}

export const subscriptionRoutes = new Hono<AppEnv>()
  .get("/sessions/:id/ws", async (c) => {
    const { env, principal } = await callerOf(c);
    requireUpgrade(c, "/events");
    return upgraded(await subscribe(env, sessionIdOf(c), { principal, cursor: cursorOf(c) }));
  })
  .get("/sessions/:id/agent", async (c) => {
    const { env, principal } = await callerOf(c);
    if ((principal.scope ?? "agent") !== "agent") throw forbidden("open an agent's socket");
    requireUpgrade(c, "turn.append");
    return upgraded(await subscribe(env, sessionIdOf(c), { principal }));
  })
  .get("/turns/ws", async (c) => {
    const caller = await callerOf(c);
    const { agent, profile, worker, lease_ms } = c.req.query();
    // The lease is only checked here, so that a worker learns of a bad one before its first turn.
    const params = { agent, profile, worker, lease_ms: lease_ms && Number(lease_ms) };
    const { principal } = admit(caller.principal, "turn.claim", params);
    requireUpgrade(c, "turn.claim");
    const inbox = inboxStub(caller.env, principal.tenant, agent ?? defaultAgent(principal));
    const waiting: WorkerSocket = { principal, worker: worker ?? randomHex(16) };
    const { webSocket } = await requestSocket(inbox, waiting);
    if (!webSocket)
      throw overLimit(
        "socketsPerAgent",
        LIMITS.socketsPerAgent,
        "the number of this agent's workers",
      );
    return upgraded(webSocket);
  })
  .get("/sessions/:id/events", async (c) => {
    const { env, principal, signal } = await callerOf(c);
    return eventStream(
      await Follower.open(env, principal, sessionIdOf(c), cursorOf(c)),
      signal,
      toServerSentEvent,
    );
  });
