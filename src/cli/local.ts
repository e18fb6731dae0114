import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

// What `serve` leaves in its state folder, for the other commands to find it by.

export const DEFAULT_PORT = 8787;
export const DEFAULT_STATE = ".turnlog";
export const KEY_FILE = "root-key";
export const URL_FILE = "url";

export function readState(state: string, name: string): string | undefined {
  const file = join(state, name);
  return (existsSync(file) && readFileSync(file, "utf8").trim()) || undefined;
}

/** Only the port is taken from the folder, so that no file can send a key off this machine. */
export function localUrl(state: string): string {
  return `http://127.0.0.1:${URL.parse(readState(state, URL_FILE) ?? "")?.port || DEFAULT_PORT}`;
}
