import { NEVER } from "../../platform/alarm.ts";
import { digestOf } from "../../platform/digest.ts";
import { operation, perform } from "../../platform/operation.ts";
import type { Task } from "../../platform/task.ts";
import { present } from "../../protocol/json.ts";
import type { OpenRequest, SubagentResult } from "../../protocol/state.ts";
import { spokenText } from "../../transcript/parts.ts";
import type { Draft } from "../draft.ts";
import type { LiveSession } from "../live-session.ts";
import type { SessionSlot } from "../session-slot.ts";
import { takeParsed } from "../store/messages.ts";
import {
  type BusySubagents,
  busySubagents,
  SUBAGENTS,
  subagentKey,
} from "../turn/busy-subagents.ts";
import { endDelegation } from "../turn/delegations.ts";
import { parentIdOf } from "./kinship.ts";

// A subagent keeps its parent told of how it stands. Each report is whole, so a lost one costs nothing.

const REPORTED = "reported";
/** A parent's turn state holds these beside its own, and each of its snapshots carries them. */
const SHOWN_LENGTH = 64 * 1024;
const RESULT_LENGTH = 1_000_000;

interface Report {
  childId: string;
  profile: string;
  /** Orders reports, which a retry can swap. */
  commit: number;
  isBusy: boolean;
  requests: OpenRequest[];
  result?: SubagentResult;
}

/** The receipt that says which child an answer to a request goes to. */
export const routeKey = (requestId: string): string => `route:${requestId}`;

/** Stops showing a subagent's request, unless that has been done. */
export function closeMirror(draft: Draft, id: string): void {
  const { method, approver, via } = draft.turn.requests.find((open) => open.id === id) ?? {};
  if (method === undefined) return;
  draft.emit("session.request.closed", {
    id,
    method,
    reason: "subagent",
    ...present({ approver }),
  });
  draft.receipts.set(routeKey(id), via);
}

function mirrorRequests(draft: Draft, { childId, requests }: Report): void {
  const shown = draft.turn.requests.filter(({ via }) => via === childId);
  for (const { id } of shown) if (!requests.some((open) => open.id === id)) closeMirror(draft, id);
  for (const request of requests) {
    const { id, params, session_id = childId } = request;
    const known = draft.turn.requests.find((open) => open.id === id);
    // An import can make a session its own ancestor.
    if (session_id === draft.sessionId) continue;
    if (!known) {
      const mirrored = { ...request, session_id, via: childId, tool_call_id: null };
      draft.emit("session.request.opened", { request: mirrored });
    } else if (digestOf(known.params) !== digestOf(params)) {
      draft.emit("session.request.updated", { id, params });
      if (known.approver) draft.withholdLast();
    }
  }
}

function takeReport(draft: Draft, report: Report): void {
  const { childId, commit, result } = report;
  if (commit < (draft.recall<number>(subagentKey(childId)) ?? 0)) return;
  draft.receipts.set(subagentKey(childId), commit);
  const kept = busySubagents(draft);
  const others = kept.busy.filter((id) => id !== childId);
  draft.receipts.set(SUBAGENTS, { ...kept, busy: report.isBusy ? [...others, childId] : others });
  mirrorRequests(draft, report);
  if (result) endDelegation(draft, childId, result);
}

/** It waits for nothing: the parent's own tasks may be waiting for this child. */
export const receiveReport = operation("subagentReport", (slot: SessionSlot, report: Report) =>
  slot.visible({ profile: report.profile })?.commit((draft) => takeReport(draft, report)),
);

function resultOf({ journal, state }: LiveSession): SubagentResult {
  const { outcome = "interrupted", error = null, from_seq = 0 } = state.turn.last ?? {};
  let text = "";
  for (const row of journal.messages.scan({ order: "desc", type: "assistant" })) {
    if (row.position < from_seq || text.trim() !== "") break;
    text = spokenText(takeParsed(row));
  }
  return { outcome, text: text.slice(0, RESULT_LENGTH), error };
}

function shownRequest(request: OpenRequest): OpenRequest {
  if (JSON.stringify(request.params).length <= SHOWN_LENGTH) return request;
  // Nobody should approve what they were not shown.
  const params = { description: "This request is too large to show here: open its subagent." };
  return { ...request, method: "subagent", params };
}

function isBusy({ journal, state }: LiveSession): boolean {
  const below = journal.receipts.cached.get<BusySubagents>(SUBAGENTS);
  return state.turn.current !== null || Boolean(below?.busy.length);
}

export class Reporter implements Task {
  readonly #child: LiveSession;
  readonly #parentId: string | undefined;
  /** What the parent is known to have been told. Empty for an idle session. */
  #told: string;

  constructor(child: LiveSession) {
    this.#child = child;
    this.#parentId = parentIdOf(child);
    const isAwaited = child.journal.current.lifecycle.depth !== undefined;
    const told = this.#parentId && child.journal.values.get<string>(REPORTED);
    this.#told = told ?? (isAwaited ? "unknown" : "");
  }

  get #news(): string {
    const { current, requests } = this.#child.state.turn;
    return isBusy(this.#child) || requests.length > 0 ? digestOf([current?.turn_id, requests]) : "";
  }

  dueAt(): number {
    const isOpen = this.#parentId !== undefined && this.#child.stage === "open";
    return isOpen && this.#news !== this.#told ? 0 : NEVER;
  }

  async run(): Promise<void> {
    while (this.dueAt() === 0) {
      const news = this.#news;
      // If this object dies now, the parent may or may not have heard.
      this.#note("unknown");
      await sendReport(this.#child);
      if (this.#child.stage === "open") this.#note(news);
    }
  }

  #note(told: string): void {
    this.#child.journal.values.put(REPORTED, told);
    this.#told = told;
  }
}

export async function sendReport(child: LiveSession): Promise<void> {
  const parentId = parentIdOf(child);
  if (parentId === undefined) return;
  const { lifecycle, counters, state } = child.journal.current;
  const isOpen = lifecycle.stage === "open";
  const hasResult = lifecycle.depth !== undefined && state.turn.current === null;
  await perform(child.peer(parentId), receiveReport, {
    childId: child.id,
    profile: state.session.profile,
    commit: counters.commit,
    isBusy: isOpen && isBusy(child),
    requests: isOpen ? state.turn.requests.map(shownRequest) : [],
    ...(hasResult && { result: resultOf(child) }),
  });
}
