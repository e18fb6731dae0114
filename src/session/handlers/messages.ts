import { rawArray } from "../../platform/reply.ts";
import { noMessage } from "../../protocol/errors.ts";
import type { Params, Result } from "../../protocol/methods/index.ts";
import { displayKind } from "../../transcript/parts.ts";
import type { Draft } from "../draft.ts";
import { contextJson, messagePage } from "../message-reads.ts";
import { parsed, removedKey } from "../store/messages.ts";
import { updateContent } from "../turn/content.ts";
import { requireIdle } from "../turn/current.ts";
import { requireWriter } from "../turn/lease.ts";
import { entitle } from "../turn/prompts.ts";
import { rewind } from "../turn/user-commands.ts";
import type { SessionHandlers } from "./handler.ts";

export function appendMessage(
  draft: Draft,
  { message, lease }: Pick<Params<"message.append">, "message" | "lease">,
): Result<"message.append"> {
  const stored = draft.find(message.id);
  if (stored) return { message: stored.message, seq: stored.position };
  const undone = draft.recall<number>(removedKey(message.id));
  if (undone !== undefined) return { message, seq: undone };
  requireWriter(draft, lease);
  draft.emit("session.message.appended", { message });
  const { seq } = draft;
  if (message.type === "user") entitle(draft, message);
  return { message, seq };
}

export const messageHandlers = {
  "message.append": (session, params) => session.write((draft) => appendMessage(draft, params)),

  "message.update_content": (session, { message_id, content, lease, idempotency_key }) =>
    session.write((draft) =>
      draft.once("update", idempotency_key, () => {
        requireWriter(draft, lease);
        updateContent(draft, { messageID: message_id, content });
        return { seq: draft.seq };
      }),
    ),

  "message.get"({ journal }, { message_id }) {
    const message = journal.messages.find(message_id)?.message;
    if (!message) throw noMessage(message_id);
    return { message };
  },

  "message.list"({ journal }, params) {
    const { bodies, next_cursor } = messagePage(journal, params);
    return { messages: rawArray(bodies), next_cursor, seq: journal.now.tally.seq };
  },

  "message.context": ({ journal }) => ({ messages: contextJson(journal) }),

  "session.rewind": (session, { message_id, idempotency_key }) =>
    session.write((draft) =>
      draft.once("rewind", idempotency_key, () => ({ removed: rewind(draft, message_id) })),
    ),

  "session.undo": (session, { idempotency_key }) =>
    session.write((draft) =>
      draft.once("undo", idempotency_key, () => {
        requireIdle(draft, "undo");
        const prompt = session.journal.messages
          .scan({ order: "desc", type: "user" })
          .find((row) => displayKind(parsed(row)) !== "steer");
        return { removed: prompt ? rewind(draft, prompt.id) : 0 };
      }),
    ),
} satisfies SessionHandlers;
