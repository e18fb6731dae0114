import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { backupCommand, restoreCommand } from "./backup/commands.ts";
import { acpBridge } from "./bridge/acp.ts";
import { agUiBridge } from "./bridge/ag-ui.ts";
import { bridgeCommand } from "./bridge/command.ts";
import { budgetCommand } from "./commands/budget.ts";
import { callCommand } from "./commands/call.ts";
import { keyCommand, tokenCommand } from "./commands/credentials.ts";
import { feedCommand } from "./commands/feed.ts";
import { feedbackCommand } from "./commands/feedback.ts";
import { listCommand, searchCommand } from "./commands/list.ts";
import {
  agentsCommand,
  answerCommand,
  requestsCommand,
  turnsCommand,
} from "./commands/operating.ts";
import { retentionCommand } from "./commands/retention.ts";
import { scheduleCommand } from "./commands/schedule.ts";
import { sendCommand } from "./commands/send.ts";
import { showCommand } from "./commands/show.ts";
import { tailCommand } from "./commands/tail.ts";
import { exportCommand, importCommand } from "./commands/transfer.ts";
import { deployCommand } from "./deploy/command.ts";
import { doctorCommand } from "./doctor/command.ts";
import { EXIT, endWithPipe, exitOnceWritten, report } from "./exit.ts";
import { badInput } from "./input.ts";
import { rebuildCommand } from "./rebuild/command.ts";
import { serveCommand } from "./serve/command.ts";

const FOOTER = `
Environment:
  TURNLOG_URL  the service; default: the one that \`turnlog serve\` runs in this folder
  TURNLOG_KEY  a key or a token; that local service needs none

Exit codes:
  1 failed, 2 bad input, 3 not found, 4 credential refused, 5 unreachable,
  6 the awaited turn did not succeed, 7 a budget is used up, 8 restore skipped something`;

const wantsJson = (): boolean => program.opts().json === true;

function configure(command: Command): void {
  command.configureHelp({ showGlobalOptions: !["serve", "deploy"].includes(command.name()) });
  command.configureOutput({
    outputError: (text) => report(badInput(text.replace(/^error: /, "").trim()), wantsJson()),
  });
  command.exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.usage));
  command.commands.forEach(configure);
}

const program = new Command("turnlog")
  .description(manifest.description)
  .version(manifest.version)
  .option("--url <url>", "the service, in place of TURNLOG_URL")
  .option("--tenant <name>", "the tenant to work in, for the root key")
  .option("--profile <name>", "the end user to act for")
  .option("--json", "print JSON, and errors as JSON")
  .addHelpText("after", FOOTER);

for (const command of [
  ...[
    serveCommand,
    deployCommand,
    doctorCommand,
    listCommand,
    showCommand,
    tailCommand,
    sendCommand,
    searchCommand,
  ],
  ...[turnsCommand, requestsCommand, answerCommand, agentsCommand],
  ...[feedCommand, budgetCommand, scheduleCommand, feedbackCommand, retentionCommand],
  ...[exportCommand, importCommand, backupCommand, restoreCommand, rebuildCommand],
  ...[keyCommand, tokenCommand, callCommand],
]) {
  program.addCommand(command());
}
program.addCommand(bridgeCommand([acpBridge, agUiBridge]));
configure(program);
endWithPipe();
await program.parseAsync().catch((error) => {
  report(error, wantsJson());
  exitOnceWritten();
});
