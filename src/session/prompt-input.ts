import { TurnlogError } from "../protocol/errors.ts";
import { present } from "../protocol/json.ts";
import type { Params } from "../protocol/methods/index.ts";
import type { Prompt } from "../protocol/methods/prompts.ts";
import { joinParts } from "../protocol/prompt-parts.ts";
import { rowsOf } from "../transcript/hermes-view.ts";
import { displayKind } from "../transcript/parts.ts";
import type { Draft } from "./draft.ts";
import { requireIdle } from "./turn/current.ts";

// Reads the forms of `prompt.submit` that Hermes' clients send.

type Submission = Params<"prompt.submit">;

/** What a client says about a prompt reaches the agent in the prompt's metadata. */
export function promptOf(params: Submission): Prompt {
  const { interrupted, surface, voice_context, voice_turn, title_preview } = params;
  const display_kind = params.display_kind === "hidden" ? "hidden" : null;
  const said = present({
    display_kind,
    interrupted,
    surface,
    voice_context,
    voice_turn,
    title_preview,
  });
  const metadata = Object.keys(said).length > 0 ? { ...params.metadata, ...said } : params.metadata;
  return { ...params, ...joinParts(params), metadata };
}

/** The prompts that people see, without corrections. */
function shownPrompts(draft: Draft): IteratorObject<string> {
  return Iterator.from(draft.from(0))
    .filter((message) => message.type === "user" && displayKind(message) !== "steer")
    .filter((message) => rowsOf(message, 0, false).length > 0)
    .map(({ id }) => id);
}

function promptAtRow(draft: Draft, row: number): string | undefined {
  const [message] = draft.from(row);
  return message?.type === "user" && draft.find(message.id)?.position === row
    ? message.id
    : undefined;
}

/** The message to rewind to first. A row or an ordinal can be a stale leftover, so it needs confirming. */
export function rewindTarget(draft: Draft, params: Submission): string | undefined {
  const { truncate_before_row_id: row, truncate_before_user_ordinal: ordinal } = params;
  if (params.truncate_before_message_id != null) return params.truncate_before_message_id;
  if (row == null && ordinal == null) return undefined;
  requireIdle(draft, "rewind");
  if (!params.confirm_truncate) {
    throw new TurnlogError("badValue", "confirm_truncate: expected true, to rewind");
  }
  const target =
    row == null
      ? shownPrompts(draft)
          .drop(ordinal ?? 0)
          .next().value
      : promptAtRow(draft, row);
  if (target === undefined) {
    const field = row == null ? "truncate_before_user_ordinal" : "truncate_before_row_id";
    throw new TurnlogError("notFound", `${field}: the transcript has no such prompt`);
  }
  if (!params.confirm_empty_truncate && shownPrompts(draft).next().value === target) {
    throw new TurnlogError(
      "badValue",
      "confirm_empty_truncate: expected true, to rewind past the first prompt",
    );
  }
  return target;
}
