import type { Message } from "../../protocol/messages.ts";
import type { ContextReport } from "../../protocol/methods/context.ts";
import type { ContextSize } from "../../transcript/context-size.ts";
import { countedContext } from "../../transcript/context-size.ts";
import type { SessionView } from "../reads/view.ts";
import { takeParsed } from "../store/messages.ts";

/** How far back the latest model calls are looked for, so that the cost does not grow with a session. */
const RECENT_MESSAGES = 40;
const RECENT_LENGTH = 1024 * 1024;

/** The last messages, newest first. */
export function recentMessages(view: SessionView): Message[] {
  const recent: Message[] = [];
  let length = 0;
  for (const row of view.messages.scan({ order: "desc" }).take(RECENT_MESSAGES)) {
    length += row.body.length;
    recent.push(takeParsed(row));
    if (length > RECENT_LENGTH) break;
  }
  return recent;
}

/** As the provider last counted it among the `recent` messages, or else all by estimate. */
export function contextSize(
  view: SessionView,
  report: ContextReport,
  recent: Message[],
): ContextSize {
  const counted = countedContext(recent);
  if (counted) return counted;
  const context_used = Object.values(report.context_categories ?? {}).reduce(
    (sum, tokens) => sum + tokens,
    view.conversationTokens,
  );
  return { context_used, context_source: "local_estimate" };
}
