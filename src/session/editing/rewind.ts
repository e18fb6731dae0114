import { forbidden } from "../../protocol/access.ts";
import { noMessage } from "../../protocol/errors.ts";
import type { Message } from "../../protocol/messages.ts";
import { isForStaff } from "../../transcript/customer/messages.ts";
import { isCounted } from "../../transcript/parts.ts";
import type { Draft } from "../draft.ts";
import { requireIdle } from "../turn/current.ts";

const isOpening = (message: Message): boolean => isForStaff(message) || message.opening === true;

/**
 * The last of the messages that the backend opened the session with. A customer's rewind or branch
 * keeps all up to here, so that no agent is reached without them.
 */
export function lastOpeningId(transcript: IteratorObject<Message>): string | undefined {
  const ids = transcript.map((message) => (isOpening(message) ? message.id : undefined));
  let last: string | undefined;
  for (const id of ids) {
    if (id === undefined) break;
    last = id;
  }
  return last;
}

/** Whether it is a summary that says nothing of a message or of what followed. */
function coversOnlyBefore(draft: Draft, summary: Message, position: number): boolean {
  if (summary.type !== "compaction" || summary.status !== "completed" || isForStaff(summary))
    return false;
  const { keepID } = summary.metadata ?? {};
  const firstKept = typeof keepID === "string" ? draft.positionOf(keepID) : undefined;
  return firstKept !== undefined && firstKept <= position;
}

function checkCustomerTarget(draft: Draft, messageId: string, position: number): void {
  if (draft.from(position).take(1).some(isForStaff)) throw noMessage(messageId);
  const opening = lastOpeningId(draft.from(1));
  if (opening !== undefined && position <= (draft.positionOf(opening) ?? 0)) {
    throw forbidden("remove the messages that the session was opened with");
  }
}

/**
 * Takes a message and all that followed out of the transcript, and says how many of them lists
 * counted. A summary of what came before stays. So does what was meant for staff if a customer asks,
 * since it is not theirs to remove. The todo list goes back to what it was.
 */
export function rewind(draft: Draft, messageId: string): number {
  requireIdle(draft, "rewind");
  const position = draft.positionOf(messageId);
  if (position === undefined) throw noMessage(messageId);
  if (draft.isByCustomer) checkCustomerTarget(draft, messageId, position);
  const kept: Message[] = [];
  let removed = 0;
  let firstShownID: string | null = null;
  draft.from(position).forEach((message) => {
    removed += Number(isCounted(message));
    if (!isForStaff(message)) firstShownID ??= message.id;
    else if (draft.isByCustomer) kept.push(message);
    if (message.id !== messageId && coversOnlyBefore(draft, message, position)) kept.push(message);
  });
  draft.emit("session.rewound", {
    messageID: messageId,
    fromSeq: position,
    ...(firstShownID !== messageId && { firstShownID }),
  });
  for (const message of kept) draft.emit("session.message.appended", { message, copied: true });
  const todos = draft.todosBefore(position);
  if (JSON.stringify(todos) !== JSON.stringify(draft.turn.todos))
    draft.emit("session.todo.updated", { todos, revision: draft.turn.todo_revision + 1 });
  return removed;
}
