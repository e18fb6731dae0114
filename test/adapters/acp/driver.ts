import { cli } from "../../scripts/sandbox.ts";
import type { Driver } from "../scenarios/stage.ts";

/** `turnlog bridge acp` on an agent that has opencode's `read` and `write`. */
export const acpDriver = (command: string[], settings = (_modelUrl: string) => ({})): Driver => ({
  name: "ACP",
  infersCalls: true,
  cannot: {
    steer: "ACP takes no message while a prompt runs, so a steer becomes the next prompt.",
  },
  read: (path) => ({ name: "read", input: { path } }),
  write: (path) => ({ name: "write", input: { path, content: "x" } }),
  start: ({ modelUrl, folder }) => ({
    env: settings(modelUrl),
    command: ({ agent, leaseMs }) => [
      ...[process.execPath, cli, "bridge", "acp", "--agent", agent, "--cwd", folder],
      ...["--concurrency", "12", "--lease-ms", `${leaseMs}`, "--", ...command],
    ],
  }),
});
