import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

export const root = join(import.meta.dirname, "../..");
export const run = promisify(execFile);

/** With a space in its name, as people's folders have. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "turnlog test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
