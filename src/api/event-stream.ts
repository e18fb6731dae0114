import { streamOf } from "../platform/reply.ts";
import type { Frame } from "./followed-frame.ts";
import type { Follower } from "./follower.ts";

/** Proxies cut a silent stream, and only a failed write shows that the reader has gone. */
export const HEARTBEAT_MS = 15_000;
export const HEARTBEAT = ": heartbeat\n\n";

/** Serves a subscription as server-sent events. `render` gives a frame's text, whole or in pieces, or null to end. */
export function eventStream(
  follower: Follower,
  signal: AbortSignal,
  render: (frame: Frame) => string | string[] | null,
): Response {
  signal.addEventListener("abort", () => follower.close());
  async function* pieces(): AsyncGenerator<string> {
    for await (const frame of follower.frames(HEARTBEAT_MS)) {
      const text = frame ? render(frame) : HEARTBEAT;
      if (text === null) return;
      if (text) yield* [text].flat();
    }
  }
  return sseResponse(pieces(), follower.tooSlow);
}

export function sseResponse(pieces: AsyncIterable<string>, ended?: Promise<void>): Response {
  return new Response(streamOf(pieces, ended), {
    // A compressing proxy would hold events back.
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "content-encoding": "identity",
    },
  });
}
