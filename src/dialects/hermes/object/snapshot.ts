import type { Encoded, Reply } from "../../../platform/reply.ts";
import type { Principal } from "../../../protocol/access.ts";
import type { InflightTurn } from "../../../protocol/compat/hermes/session-methods.ts";
import type { TranscriptRow } from "../../../protocol/compat/hermes/shapes.ts";
import { present } from "../../../protocol/json.ts";
import type { Message } from "../../../protocol/messages.ts";
import type { Result } from "../../../protocol/methods/index.ts";
import type { TurnState } from "../../../protocol/state.ts";
import type { SessionView } from "../../../session/reads/view.ts";
import { takeParsed } from "../../../session/store/messages.ts";
import { turnProse } from "../../../transcript/parts.ts";
import type { RowOptions } from "../view/rows.ts";
import { approvalOf, displayKind, failureOf, requestOf, rowsOf, toSeconds } from "../view/rows.ts";
import { rowCount, rowsJson } from "./history.ts";
import { liveInfoOf } from "./live-info.ts";

/** Stands in for a prompt that the reader is not shown. */
const WITHHELD: Message = { id: "", type: "user", time: { created: 0 }, text: "", hidden: true };

/** The messages of the turn in progress, or else of a last turn that failed; its prompt first. */
function inflightMessages(view: SessionView): Message[] {
  const { current, last } = view.current.state.turn;
  const turn = current ?? (last?.outcome === "failed" ? last : null);
  if (!turn) return [];
  const messages: Message[] = [];
  for (const row of view.messages.scan({ after: turn.from_seq - 1 })) {
    if ("seq" in turn && row.position > turn.seq) break;
    messages.push(takeParsed(row));
  }
  return messages[0]?.id === turn.message_id ? messages : [WITHHELD, ...messages];
}

function correctionsOf({ current }: TurnState, messages: Message[]): Partial<InflightTurn> {
  const delivered = new Map(
    messages.flatMap((m) => (m.type === "user" && m.correction ? [[m.id, m.text]] : [])),
  );
  const corrections = current?.corrections.map(
    ({ message_id, text }) => delivered.get(message_id) ?? text,
  ) ?? [...delivered.values()];
  if (corrections.length === 0) return {};
  return present({
    corrections,
    correction_offsets: current?.corrections.map(({ offset }) => offset),
  });
}

function inflightOf(turn: TurnState, messages: Message[]): InflightTurn | null {
  const [prompt] = messages;
  if (prompt?.type !== "user") return null;
  const error = turn.current ? null : turn.last?.error;
  return {
    user: prompt.text,
    assistant: turnProse(messages, "text"),
    streaming: turn.current !== null,
    ...present({
      display_kind: displayKind(prompt),
      display_metadata: prompt.metadata?.display_metadata,
    }),
    ...correctionsOf(turn, messages),
    ...(error && failureOf(error)),
  };
}

function waitingOf({ queue, requests, todos, todo_revision: revision }: TurnState) {
  const approval = requests.find(({ method }) => method === "approval");
  const connection = requests.find(({ method }) => method === "connection");
  return present({
    queued: queue.length > 0 ? { user: queue.map(({ text }) => text).join("\n\n") } : null,
    pending_approval: approval && approvalOf(approval),
    pending_connection: connection && requestOf(connection),
    todo_state: revision > 0 ? { todos, revision } : null,
  });
}

export function openRequestsOf(view: SessionView): Result<"session.activate">["open_requests"] {
  const { session, turn } = view.current.state;
  return turn.requests.map((request) => ({
    id: request.id,
    method: request.method,
    params: { ...requestOf(request), session_id: session.session_id },
  }));
}

export function snapshotOf(
  view: SessionView,
  principal: Principal,
  { withRows, ...options }: RowOptions & { withRows: boolean },
): Exclude<Reply<Result<"session.activate">>, Encoded> {
  const { state, seq } = view.head;
  const { session_id, created_at } = state.session;
  const { current, status } = state.turn;
  const info = liveInfoOf(view, principal);
  const messages = inflightMessages(view);
  // Clients draw `inflight` after the rows, so a running turn's reply must not be in both.
  const isInflight = ({ role, row_id, display_kind }: TranscriptRow): boolean =>
    current !== null &&
    row_id > current.from_seq &&
    (role === "assistant" || display_kind === "steer");
  const inflightRows = messages
    .slice(1)
    .flatMap((m) => rowsOf(m, Number.POSITIVE_INFINITY, { guesses: options.guesses }))
    .filter(isInflight);
  return {
    session_id,
    stored_session_id: session_id,
    session_key: session_id,
    message_count: rowCount(view, options) - inflightRows.length,
    messages: withRows ? rowsJson(view, options, (row) => !isInflight(row)) : [],
    messages_omitted: !withRows,
    info,
    running: info.running,
    status,
    started_at: toSeconds(created_at),
    turn_started_at: info.turn_started_at,
    inflight: inflightOf(state.turn, messages),
    open_requests: openRequestsOf(view),
    ...waitingOf(state.turn),
    seq,
  };
}
