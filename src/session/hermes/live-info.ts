import type { Principal } from "../../protocol/access.ts";
import type { LiveInfo, LiveUsage } from "../../protocol/hermes.ts";
import type { Message } from "../../protocol/messages.ts";
import type { AgentReport } from "../../protocol/report.ts";
import { estimateTokens } from "../../transcript/estimate.ts";
import { fullInfo, infoOf, type Measures, measure } from "../../transcript/hermes-info.ts";
import { contextStart } from "../message-reads.ts";
import type { Journal } from "../store/journal.ts";
import { parsed } from "../store/messages.ts";

/** How far back the latest model calls are looked for, so that the cost does not grow with a session. */
const RECENT_MESSAGES = 40;
const RECENT_LENGTH = 1024 * 1024;

export const REPORT_SLOT = "report";

/** The agent's report. End users get none of what describes its operator's account and host. */
export function reportOf(journal: Journal, { scope }: Pick<Principal, "scope">): AgentReport {
  const report = journal.slots.get<AgentReport>(REPORT_SLOT) ?? {};
  if (scope !== "chat" && scope !== "read") return report;
  const {
    system_prompt: _prompt,
    credential_warning: _warning,
    context_files: _files,
    credits_lines: _lines,
    credits_usage_window: _window,
    dev_credits_spent_micros: _spent,
    mcp_servers: servers = [],
    ...open
  } = report;
  return { ...open, mcp_servers: servers.map(({ error: _error, ...server }) => server) };
}

/** The estimated tokens of the messages that a model would be sent. */
export function conversationTokens(journal: Journal): number {
  const { summary, after } = contextStart(journal);
  if (!summary) return journal.now.tokens;
  return estimateTokens(parsed(summary)) + journal.messages.tokensFrom(after + 1);
}

function measuresOf(journal: Journal, report: AgentReport): Measures {
  const recent: Message[] = [];
  let length = 0;
  for (const row of journal.messages.scan({ order: "desc" }).take(RECENT_MESSAGES)) {
    recent.push(parsed(row));
    length += row.body.length;
    if (length > RECENT_LENGTH) break;
  }
  const measures = measure(recent);
  if (measures.context_source) return measures;
  const context_used = Object.values(report.context_categories ?? {}).reduce(
    (sum, tokens) => sum + tokens,
    conversationTokens(journal),
  );
  return { ...measures, context_used, context_source: "local_estimate" };
}

/** Hermes' `Info`, as this credential may see it. */
export function liveInfoOf(journal: Journal, principal: Pick<Principal, "scope">): LiveInfo {
  const report = reportOf(journal, principal);
  return fullInfo(infoOf(journal.now.state), measuresOf(journal, report), report);
}

/** Hermes' `Usage`, as this credential may see it. */
export function liveUsageOf(journal: Journal, principal: Pick<Principal, "scope">): LiveUsage {
  return liveInfoOf(journal, principal).usage;
}
