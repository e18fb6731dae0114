import { ReceivedFrame } from "../../platform/json-rpc-server.ts";
import { countCall } from "../../platform/rate.ts";
import { admit, targetOf } from "../../protocol/admit.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import type { Router } from "../router.ts";
import type { SessionSlot } from "../session-slot.ts";

/** Answers a JSON-RPC frame on a session's socket. The calls may leave the session's id out. */
export function answerSocket(
  slot: SessionSlot,
  router: Router,
  socket: WebSocket,
  frame: string | ArrayBuffer,
): Promise<void> {
  // An async function would keep the text in memory while it waits.
  const received = new ReceivedFrame(frame);
  return answerReceived(slot, router, socket, received).finally(() => received.drop());
}

async function answerReceived(
  slot: SessionSlot,
  router: Router,
  socket: WebSocket,
  received: ReceivedFrame,
): Promise<void> {
  const { session } = slot;
  const viewer = session?.viewers.get(socket);
  if (!session || !viewer) return;
  await session.viewers.callBatcher.wait(socket);
  await viewer.checkCredential(slot.env);
  if (!viewer.isOpen) return;
  const reply = await received.answer(({ method, params }) => {
    countCall(slot.env, viewer.principal);
    const call = admit(viewer.principal, method, params, {
      session_id: session.id,
      sessionId: session.id,
    });
    if (!router.serves(call.method) || targetOf(call) !== session.id) {
      throw new TurnlogError(
        "badRequest",
        `this socket takes only calls about its own session; POST ${method} instead`,
      );
    }
    return router.handle(slot, { ...call, room: received.room });
  });
  // A caller sees the events of its call before the reply to it.
  if (!viewer.isAgent) session.viewers.sendUnsent();
  await viewer.reply(reply);
}
