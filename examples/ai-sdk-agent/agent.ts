import { streamTurn } from "turnlog/ai-sdk";
import { type Agent, startAgent, type Turnlog } from "turnlog/client";
import { chooseModel } from "./model.ts";
import { toolsFor } from "./tools.ts";

/** Answers every prompt of the default agent, until it is stopped. */
export function startAssistant(client: Turnlog, notesFolder: string): Agent {
  const model = chooseModel(process.env);
  return startAgent(client, (turn) =>
    streamTurn(turn, {
      model,
      instructions: "You are a concise assistant. Keep a todo list for work of several steps.",
      tools: toolsFor(turn, notesFolder),
      toolApproval: { save_note: "user-approval" },
    }),
  );
}
