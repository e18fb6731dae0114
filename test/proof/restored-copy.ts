import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { cli, run } from "../scripts/sandbox.ts";
import { startStrictService } from "./strict/service.ts";

/** Runs the command line against a service. */
export const turnlog = ({ url, key }, ...args) =>
  run(process.execPath, [cli, ...args], {
    env: { NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE, TURNLOG_URL: url, TURNLOG_KEY: key },
  });

/** Backs a service up, and restores that to a new one, which lasts as long as the test. */
export async function restoredCopy(service, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "turnlog-backup-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await turnlog(service, "backup", folder);
  const target = await startStrictService(options);
  onTestFinished(target.stop);
  await turnlog(target, "restore", folder);
  return target;
}
