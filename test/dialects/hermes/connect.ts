import { onTestFinished } from "vitest";
import { request } from "../../worker.ts";
import { HermesClient } from "./client.ts";

export async function upgrade(query = "", headers = {}) {
  const { webSocket } = await request(`/api/ws${query}`, {
    headers: { upgrade: "websocket", ...headers },
  });
  const client = new HermesClient(webSocket);
  webSocket.accept();
  onTestFinished(() => {
    if (webSocket.readyState === WebSocket.OPEN) webSocket.close(1000);
  });
  return client;
}

export async function connect({ credential }: { credential: string }) {
  const client = await upgrade("", { authorization: `Bearer ${credential}` });
  await client.event("gateway.ready");
  return client;
}
