import { isIP } from "node:net";
import { Command, InvalidArgumentError } from "commander";
import { EXIT, report } from "../exit.ts";
import { DEFAULT_HOST, DEFAULT_PORT, DEFAULT_STATE } from "../local.ts";
import { shardsOption } from "../shards.ts";
import type { Runtime, Service } from "./service.ts";
import { welcome } from "./welcome.ts";

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Expected a number from 0 to 65535.");
}

function parseHost(text: string): string {
  if (text === "localhost") return DEFAULT_HOST;
  if (isIP(text)) return text;
  throw new InvalidArgumentError("Expected an IP address of this machine, such as 0.0.0.0.");
}

function parseFolder(text: string): string {
  if (text && !text.startsWith("--")) return text;
  throw new InvalidArgumentError("Expected the path of a folder.");
}

/** Leaves no service behind a parent that forked it, or behind npx, whose shell drops signals. */
function endWithParent(): void {
  process.once("disconnect", () => process.exit());
  if (process.env.npm_lifecycle_event !== "npx") return;
  const parent = process.ppid;
  setInterval(() => process.ppid === parent || process.exit(), 100).unref();
}

export function serveCommand(runtime?: Runtime, onReady?: (service: Service) => void): Command {
  return new Command("serve")
    .description("run Turnlog on this machine")
    .option("--port <number>", "port to listen on; 0 takes a free one", parsePort, DEFAULT_PORT)
    .option("--host <address>", "address to listen on; 0.0.0.0 for all", parseHost, DEFAULT_HOST)
    .option(
      "--state <folder>",
      "where the data and the root key are kept",
      parseFolder,
      DEFAULT_STATE,
    )
    .addOption(shardsOption())
    .option("--json", "once ready, print {url, key, state} as one line")
    .action(async (_options, command: Command) => {
      const { host, port, state, shards, json } = command.optsWithGlobals();
      endWithParent();
      try {
        // Loaded late: the runtime is slow to import, and no other command needs it.
        const { addToRunning } = await import("./databases.ts");
        const { runService } = await import("./service.ts");
        if (shards && (await addToRunning(state, shards))) {
          console.log(
            json ? JSON.stringify({ shards }) : `The running service has ${shards} databases.`,
          );
          return;
        }
        const service = await runService({ host, port }, state, runtime, shards);
        onReady?.(service);
        console.log(json ? JSON.stringify(service) : await welcome(service));
      } catch (error) {
        report(error, json === true);
        process.exit(EXIT.failed);
      }
    });
}
