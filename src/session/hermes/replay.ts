import type { Principal } from "../../protocol/access.ts";
import { interpreted } from "../../protocol/event-kinds.ts";
import { REPLAY } from "../../protocol/hermes.ts";
import type { AgentReport } from "../../protocol/report.ts";
import { foldMessages } from "../../transcript/fold-messages.ts";
import { type Measures, measure } from "../../transcript/hermes-info.ts";
import { turnProse } from "../../transcript/parts.ts";
import { MemoryTranscript } from "../../transcript/transcript.ts";
import type { Journal } from "../store/journal.ts";
import { linesOf } from "../store/log.ts";
import { reportOf } from "./live-info.ts";

// What Hermes' replay and its gateway read from the log.

/** The stored events after a cursor, as many as one replay returns. */
export function replayAfter(
  journal: Journal,
  after: number,
): { items: string[]; truncated: boolean } {
  const { tally, erasedThrough } = journal.now;
  const items: string[] = [];
  let length = 0;
  let truncated = after > tally.seq || (after > 0 && after < erasedThrough);
  for (const { seq, json } of journal.log.after(after).flatMap(linesOf)) {
    length += json.length;
    if (items.length >= REPLAY.events || (items.length > 0 && length > REPLAY.length)) {
      return { items, truncated: true };
    }
    // The cursor lies among deltas that have been dropped.
    if (items.length === 0 && after > 0 && seq > after + 1) truncated = true;
    items.push(
      `${json.slice(0, -1)},"session_id":${JSON.stringify(journal.now.state.session.session_id)}}`,
    );
  }
  return { items, truncated };
}

interface TurnReply {
  text: string;
  reasoning: string;
  measures: Measures;
}

const BUILDS_REPLY = /^session\.(step\.|(text|reasoning)\.(started|ended)$|message\.)/;

/** The reply of the turn that ended at `seq`. It comes from the log, so no later rewind changes it. */
function replyEndingAt(journal: Journal, seq: number): TurnReply {
  const lines: string[] = [];
  for (const { type, json } of journal.log.before(seq)) {
    if (type === "turn.started" && JSON.parse(json).managed) break;
    if (BUILDS_REPLY.test(type)) lines.push(json);
  }
  const transcript = new MemoryTranscript();
  for (const json of lines.toReversed()) {
    const event = interpreted(JSON.parse(json));
    if (event) foldMessages(event, journal.now.state.session, transcript);
  }
  const { messages } = transcript;
  return {
    text: turnProse(messages, "text"),
    reasoning: turnProse(messages, "reasoning"),
    measures: measure(messages.toReversed()),
  };
}

/** What Hermes' events say and ours do not, so that no other viewer has to be sent it. */
export interface EventDetail {
  report: AgentReport;
  /** By the `seq` of the turn's ending. */
  replies: Record<number, TurnReply>;
}

export function eventDetail(
  journal: Journal,
  principal: Principal,
  endings: number[],
): EventDetail {
  return {
    report: reportOf(journal, principal),
    replies: Object.fromEntries(endings.map((seq) => [seq, replyEndingAt(journal, seq)])),
  };
}
