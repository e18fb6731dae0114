import { Turnlog } from "turnlog/client";
import { startAssistant } from "./agent.ts";

const { TURNLOG_URL: url = "http://127.0.0.1:8787", TURNLOG_KEY: key } = process.env;
if (!key) throw new Error("Set TURNLOG_KEY to the key that `turnlog serve` printed.");

const agent = startAssistant(new Turnlog({ url, key }), process.env.NOTES_DIR ?? ".turnlog/notes");
console.log(`Waiting for prompts at ${url}`);
await agent.done;
