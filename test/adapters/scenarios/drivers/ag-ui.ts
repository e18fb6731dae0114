import { cli } from "../../../scripts/sandbox.ts";
import { startMastra } from "../../ag-ui/mastra.ts";
import type { Driver } from "../stage.ts";

export default {
  name: "AG-UI bridge",
  infersCalls: true,
  cannot: { steer: "AG-UI has no way to tell a running agent anything." },
  read: (path) => ({ name: "read", input: { path } }),
  write: (path) => ({ name: "write", input: { path } }),
  async start({ modelUrl }) {
    const { url, stop } = await startMastra(modelUrl, "Bearer of-the-endpoint");
    return {
      command: ({ agent, leaseMs, approver = "customer" }) => [
        ...[process.execPath, cli, "bridge", "ag-ui", url],
        ...["--agent", agent, "--lease-ms", `${leaseMs}`, "--approver", approver],
      ],
      env: { AG_UI_HEADERS: "Authorization: Bearer of-the-endpoint\r\nX-Other: a:b\r\n" },
      urls: [url],
      stop,
    };
  },
} satisfies Driver;
