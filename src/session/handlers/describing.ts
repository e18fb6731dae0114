import { present } from "../../protocol/json.ts";
import { contextCategory } from "../../protocol/report.ts";
import { conversationTokens, liveInfoOf, liveUsageOf, reportOf } from "../hermes/live-info.ts";
import { rowsJson } from "../message-reads.ts";
import { exportOf } from "../transfer/export.ts";
import type { SessionHandlers } from "./handler.ts";

const CATEGORIES = {
  system_prompt: { label: "System prompt", color: "#8b949e" },
  tool_definitions: { label: "Tool definitions", color: "#a371f7" },
  rules: { label: "Rules", color: "#3fb950" },
  skills: { label: "Skills", color: "#d29922" },
  mcp: { label: "MCP servers", color: "#db61a2" },
  subagent_definitions: { label: "Subagent definitions", color: "#39c5cf" },
  memory: { label: "Memory", color: "#f0883e" },
  conversation: { label: "Conversation", color: "#58a6ff" },
};

export const describingHandlers = {
  "session.history": ({ journal }) => ({ count: journal.rowCount, messages: rowsJson(journal) }),

  "session.export": ({ journal }) => exportOf(journal),

  "session.usage"({ journal }, _params, principal) {
    const { credits_lines, credits_usage_window } = reportOf(journal, principal);
    return {
      ...liveUsageOf(journal, principal),
      ...present({ credits_lines, credits_usage_window }),
    };
  },

  "session.context_breakdown"({ journal }, _params, principal) {
    const { context_categories: reported = {}, context_files = [] } = reportOf(journal, principal);
    const usage = liveUsageOf(journal, principal);
    const categories = [
      ...contextCategory.options
        .map((id) => ({ id, ...CATEGORIES[id], tokens: reported[id] ?? 0 }))
        .filter(({ tokens }) => tokens > 0),
      { id: "conversation", ...CATEGORIES.conversation, tokens: conversationTokens(journal) },
    ];
    return {
      categories,
      context_max: usage.context_max ?? 0,
      context_used: usage.context_used ?? 0,
      context_percent: usage.context_percent ?? 0,
      estimated_total: categories.reduce((sum, { tokens }) => sum + tokens, 0),
      context_estimated: usage.context_estimated ?? true,
      context_source: usage.context_source ?? "local_estimate",
      model: usage.model,
      context_files,
    };
  },

  "session.status"({ journal, state }, _params, principal) {
    const { stored_session_id, cwd, project, title, model, provider, usage, running } = liveInfoOf(
      journal,
      principal,
    );
    const lines = {
      "Session ID": stored_session_id,
      Path: cwd,
      Project: project?.name,
      Title: title,
      Model: model && provider ? `${model} (${provider})` : model,
      Created: new Date(state.session.created_at).toISOString(),
      "Last Activity": new Date(journal.now.tally.activeAt).toISOString(),
      Tokens: usage.total.toLocaleString("en-US"),
      "Agent Running": running ? "Yes" : "No",
    };
    const known = Object.entries(lines).filter(([, value]) => value);
    return { output: known.map(([label, value]) => `${label}: ${value}`).join("\n") };
  },
} satisfies SessionHandlers;
