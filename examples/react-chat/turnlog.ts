import { TurnlogChatTransport } from "turnlog/ai-sdk";
import { Turnlog } from "turnlog/client";

/** Filled in by the server when it bundles the page. */
declare const TURNLOG_URL: string;

async function fetchToken(): Promise<string> {
  const response = await fetch("/token", { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

export const turnlog = new Turnlog({ url: TURNLOG_URL, token: fetchToken });
export const transport = new TurnlogChatTransport(turnlog);
