import { globSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

/** The local D1 database's own file, which can be read without making the service catch up. */
export function openRecordFile(state: string, { readOnly = true } = {}): DatabaseSync {
  const file = globSync("v3/d1/*/*.sqlite", { cwd: state }).find(
    (name) => !name.endsWith("metadata.sqlite"),
  );
  return new DatabaseSync(join(state, file ?? ""), { readOnly, timeout: 5000 });
}
