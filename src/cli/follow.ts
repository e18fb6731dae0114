import type { Viewer, ViewerState } from "../client/viewer.ts";
import type { Context } from "./connect.ts";
import { Printer } from "./printer.ts";
import { inform, safeLine } from "./terminal.ts";

/** A viewer waits for the service for ever. At the start, an outage or a wrong id is reported. */
export async function checkSession(
  { client, profile }: Context,
  session_id: string,
): Promise<void> {
  await client.call("session.get", { session_id, profile });
}

/** Prints a loaded viewer's newest `count` messages, and all that follows. Returns how to stop. */
export function follow(viewer: Viewer, count: number, full: boolean): () => void {
  const printer = new Printer(full);
  const asked = new Set<string>();
  let previous = viewer.getSnapshot();
  const older = previous.messages.slice(0, Math.max(0, previous.messages.length - count));
  for (const message of older) printer.skip(message);

  const show = (state: ViewerState): void => {
    if (state.connection === "reconnecting" && previous.connection === "live") {
      inform("The connection was lost. Reconnecting...");
    }
    const last = previous.messages.at(-1);
    if (last && !state.messages.findLast(({ id }) => id === last.id)) {
      printer.notice("Earlier messages were taken back.");
    }
    previous = state;
    for (const message of state.messages) printer.message(message);
    for (const { id, method, params } of state.turn.requests) {
      if (asked.has(id)) continue;
      asked.add(id);
      printer.notice(
        safeLine(`Waiting for an answer to ${method} ${id}: ${JSON.stringify(params)}`),
      );
    }
  };
  show(previous);
  const leave = viewer.subscribe(show);
  return () => {
    leave();
    printer.endLine();
  };
}
