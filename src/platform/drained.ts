/** A sender pauses while this much is unread. */
const UNREAD_BYTES = 1024 * 1024;
const STALL_MS = 30_000;

export function isBackedUp(socket: WebSocket): boolean {
  return socket.readyState === WebSocket.OPEN && socket.bufferedAmount > UNREAD_BYTES;
}

/** False if the reader has stalled. Sockets give no sign when they drain, so this polls. */
export async function drained(socket: WebSocket): Promise<boolean> {
  let [unread, since] = [socket.bufferedAmount, Date.now()];
  for (let pause = 1; isBackedUp(socket); pause = Math.min(2 * pause, 100)) {
    await scheduler.wait(pause);
    if (socket.bufferedAmount < unread) [unread, since] = [socket.bufferedAmount, Date.now()];
    if (Date.now() - since > STALL_MS) return false;
  }
  return true;
}
