import { type Command, InvalidArgumentError } from "commander";
import { forWholeTenant } from "../actions.ts";
import { clientCommand, connectPatiently } from "../connect.ts";
import { badInput } from "../input.ts";
import { localUrl } from "../local.ts";
import { print, printJson } from "../terminal.ts";
import { deployedObjectIds, localObjectIds } from "./object-ids.ts";

function parseId(text: string): string {
  if (/^[0-9a-f]{64}$/.test(text)) return text;
  throw new InvalidArgumentError("Expected the id that a run printed last.");
}

export function rebuildCommand(): Command {
  const description = "write the D1 record again from the sessions' logs; needs the root key";
  return forWholeTenant(clientCommand("rebuild", description))
    .option("--name <name>", "the Worker, if it was deployed under another name")
    .option("--after <id>", "resume a run that was cut short", parseId)
    .action(async ({ state, name, after }, command: Command) => {
      if (command.optsWithGlobals().tenant !== undefined)
        throw badInput("--tenant: this command is about every tenant");
      const { client, json } = await connectPatiently(command);
      // Loaded late: they need zod and the TOML parser, which would slow every command's start.
      const [{ rebuild }, { readSettings }] = await Promise.all([
        import("./rebuild.ts"),
        import("../deploy/settings.ts"),
      ]);
      const isLocal =
        command.getOptionValueSource("state") === "cli" || client.url === localUrl(state);
      const ids = isLocal
        ? localObjectIds(state)
        : await deployedObjectIds(readSettings(undefined, name).name);
      const { rebuilt, pending } = await rebuild(client, ids, after);
      if (json) printJson({ rebuilt, pending });
      else print(`Rebuilt ${rebuilt} sessions; ${pending} more will finish by themselves.\n`);
    });
}
