import { join } from "node:path";
import { root } from "./output.ts";

/** Run it with this Node: the link in node_modules/.bin carries no IPC channel on Windows. */
export const wranglerBin = join(root, "node_modules/wrangler/bin/wrangler.js");
