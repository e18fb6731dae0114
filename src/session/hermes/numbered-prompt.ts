import { TurnlogError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/methods/index.ts";
import { rowsOf } from "../../transcript/hermes-view.ts";
import { displayKind } from "../../transcript/parts.ts";
import type { Journal } from "../store/journal.ts";
import { parsed } from "../store/messages.ts";
import { requireIdle } from "../turn/current.ts";

/** The prompts that people see, without corrections. No reply is loaded. */
function shownPrompts({ messages }: Journal): IteratorObject<string> {
  return messages
    .scan({ type: "user" })
    .map(parsed)
    .filter((prompt) => displayKind(prompt) !== "steer" && rowsOf(prompt, 0, false).length > 0)
    .map(({ id }) => id);
}

function promptAtRow({ messages }: Journal, row: number): string | undefined {
  const [found] = messages.scan({ after: row - 1 });
  return found?.position === row && found.type === "user" ? found.id : undefined;
}

/** The prompt that a Hermes client rewinds to by number. A number can be stale, so it needs confirming. */
export function numberedPrompt(
  journal: Journal,
  params: Params<"prompt.submit">,
): string | undefined {
  const { truncate_before_row_id: row, truncate_before_user_ordinal: ordinal } = params;
  if (row == null && ordinal == null) return undefined;
  requireIdle(journal.now.state, "rewind");
  if (!params.confirm_truncate) {
    throw new TurnlogError("badValue", "confirm_truncate: expected true, to rewind");
  }
  const [target] =
    row == null ? shownPrompts(journal).drop(ordinal ?? 0) : [promptAtRow(journal, row)];
  if (target === undefined) {
    const field = row == null ? "truncate_before_user_ordinal" : "truncate_before_row_id";
    throw new TurnlogError("notFound", `${field}: the transcript has no such prompt`);
  }
  if (!params.confirm_empty_truncate && shownPrompts(journal).next().value === target) {
    throw new TurnlogError(
      "badValue",
      "confirm_empty_truncate: expected true, to rewind past the first prompt",
    );
  }
  return target;
}
