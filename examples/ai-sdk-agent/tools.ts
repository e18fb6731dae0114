import { appendFile, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { tool } from "ai";
import type { AgentTurn } from "turnlog/client";
import { z } from "zod";
import { clock } from "./clock.ts";

const todo = z.object({
  content: z.string(),
  status: z.enum(["pending", "in_progress", "completed"]),
});

export function toolsFor(turn: AgentTurn, notesFolder: string) {
  return {
    get_time: clock,
    set_todos: tool({
      description: "Replace the todo list that the user sees.",
      inputSchema: z.object({ todos: z.array(todo) }),
      async execute({ todos }) {
        await turn.todos(todos.map((item, index) => ({ id: String(index + 1), ...item })));
        return `${todos.filter(({ status }) => status !== "completed").length} left to do`;
      },
    }),
    save_note: tool({
      description: "Add a line to the notes file on the agent's disk.",
      inputSchema: z.object({ text: z.string() }),
      async execute({ text }) {
        const file = join(notesFolder, "notes.md");
        await mkdir(notesFolder, { recursive: true });
        await appendFile(file, `- ${text.replace(/\s+/g, " ")}\n`);
        return { saved: true, file: "notes.md" };
      },
    }),
  };
}
