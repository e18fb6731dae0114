#!/usr/bin/env node
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { serveCommand } from "./serve/command.ts";

await new Command("turnlog")
  .description(manifest.description)
  .version(manifest.version)
  .addCommand(serveCommand())
  .parseAsync();
