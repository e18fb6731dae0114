import type { Command } from "commander";
import { listMessages } from "../../client/lists.ts";
import type { Message } from "../../protocol/messages.ts";
import type { SessionState } from "../../protocol/state.ts";
import { tokenCount } from "../../transcript/usage.ts";
import { clientCommand, connect } from "../connect.ts";
import { wholeNumber } from "../input.ts";
import { Printer } from "../printer.ts";
import { print, printJson, safeLine, timeOf } from "../terminal.ts";

function printHeader({ session, turn }: SessionState): void {
  const { cost } = session.usage;
  const tokens = tokenCount(session.usage);
  const facts = [
    ...[session.session_id, turn.status, `agent ${session.agent}`, `profile ${session.profile}`],
    `created ${timeOf(session.created_at)}`,
    ...(tokens > 0 ? [`${tokens} tokens`] : []),
    ...(cost > 0 ? [`$${cost.toFixed(4)}`] : []),
  ];
  print(`${safeLine(session.title ?? "Untitled")}\n`, "bold");
  print(`${safeLine(facts.join(", "))}\n\n`, "dim");
}

async function newest(pages: AsyncIterable<Message>, count: number): Promise<Message[]> {
  const messages: Message[] = [];
  for await (const message of pages) if (messages.push(message) === count) break;
  return messages.reverse();
}

export function showCommand(): Command {
  return clientCommand("show", "print a session's transcript")
    .argument("<session>", "its id")
    .option("-n, --last <count>", "only the newest messages", wholeNumber(1))
    .option("--full", "do not shorten tool calls and their results")
    .action(async (session_id: string, { last, full }, command: Command) => {
      const { client, profile, json } = connect(command);
      const params = { session_id, profile };
      const state = await client.call("session.get", params);
      const messages = last
        ? await newest(listMessages(client, { ...params, order: "desc", limit: last }), last)
        : listMessages(client, params);
      if (json) return printJson({ ...state, messages: await Array.fromAsync(messages) });
      printHeader(state);
      const printer = new Printer(full);
      for await (const message of messages) printer.message(message);
      printer.endLine();
    });
}
