import { serveCommand } from "../src/cli/serve/command.ts";
import { buildService } from "./build-service.ts";

await serveCommand().name("npm run serve --").hook("preAction", buildService).parseAsync();
