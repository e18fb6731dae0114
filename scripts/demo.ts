import { join } from "node:path";
import { startAssistant } from "../examples/ai-sdk-agent/agent.ts";
import { serveCommand } from "../src/cli/serve/command.ts";
import { Turnlog } from "../src/client/index.ts";
import { buildService } from "./build-service.ts";

await serveCommand(undefined, ({ url, key, state }) => {
  startAssistant(new Turnlog({ url, key }), join(state, "notes"));
})
  .name("npm run demo --")
  .description("run Turnlog with the example agent, which answers in the console")
  .hook("preAction", buildService)
  .parseAsync();
