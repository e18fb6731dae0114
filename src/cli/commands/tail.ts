import type { Command } from "commander";
import { subscribe } from "../../client/subscribe.ts";
import type { Turnlog } from "../../client/turnlog.ts";
import { Viewer } from "../../client/viewer.ts";
import { clientCommand, connect } from "../connect.ts";
import { checkSession, follow } from "../follow.ts";
import { badInput, wholeNumber } from "../input.ts";
import { printJsonLine } from "../terminal.ts";

function printEvents(client: Turnlog, sessionId: string, after?: number): Promise<void> {
  return subscribe(client, sessionId, {
    after,
    onNotification({ method, params }) {
      if (method === "snapshot") printJsonLine({ type: "snapshot", ...params });
      if (method === "events") for (const event of params.events) printJsonLine(event);
    },
  });
}

export function tailCommand(): Command {
  return clientCommand("tail", "follow a session live; with --json, as one event a line")
    .argument("<session>", "its id")
    .option("-n, --last <count>", "how many earlier messages to show", wholeNumber(0), 10)
    .option("--full", "do not shorten tool calls and their results")
    .option("--after <seq>", "with --json: replay from here, with no snapshot", wholeNumber(0))
    .action(async (sessionId: string, { last, full, after }, command: Command) => {
      const context = connect(command);
      if (after !== undefined && !context.json) throw badInput("--after needs --json");
      await checkSession(context, sessionId);
      if (context.json) return printEvents(context.client, sessionId, after);
      const viewer = new Viewer(context.client, sessionId);
      const failure = viewer.until(() => false);
      let state = await Promise.race([viewer.until(() => true), failure]);
      while (state.hasOlder && state.messages.length < last) {
        await viewer.loadOlder();
        state = viewer.getSnapshot();
      }
      await failure.finally(follow(viewer, last, full));
    });
}
