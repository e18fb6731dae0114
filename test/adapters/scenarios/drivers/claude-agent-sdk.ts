import { join } from "node:path";
import type { Driver } from "../stage.ts";

export default {
  name: "Claude Agent SDK",
  infersCalls: true,
  read: (file_path) => ({ name: "Read", input: { file_path } }),
  write: (file_path) => ({ name: "Write", input: { file_path, content: "x" } }),
  start: ({ modelUrl }) => ({
    command: () => [process.execPath, join(import.meta.dirname, "../workers/claude-agent-sdk.ts")],
    env: {
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_API_KEY: "test",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
  }),
} satisfies Driver;
