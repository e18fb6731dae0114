import { hermesError } from "../../../protocol/compat/hermes/codes.ts";
import { TurnlogError } from "../../../protocol/errors.ts";
import type { Params } from "../../../protocol/methods/index.ts";
import type { SessionView } from "../../../session/reads/view.ts";
import { takeParsed } from "../../../session/store/messages.ts";
import { requireIdle } from "../../../session/turn/current.ts";
import { isPrompt } from "../../../transcript/parts.ts";
import type { RowOptions } from "../view/rows.ts";
import { rowsOf } from "../view/rows.ts";

/** The prompts that people see, without corrections. No reply is loaded. */
function shownPrompts({ messages }: SessionView, options: RowOptions): IteratorObject<string> {
  return messages
    .scan({ type: "user" })
    .map(takeParsed)
    .filter((prompt) => isPrompt(prompt) && rowsOf(prompt, 0, options).length > 0)
    .map(({ id }) => id);
}

function promptAtRow({ messages }: SessionView, row: number): string | undefined {
  const [found] = messages.scan({ after: row - 1 });
  return found?.position === row && found.type === "user" ? found.id : undefined;
}

/** The prompt that a Hermes client rewinds to by number. A number can be stale, so it needs confirming. */
export function numberedPrompt(
  view: SessionView,
  params: Params<"prompt.submit">,
  options: RowOptions,
): string {
  const { truncate_before_row_id: row, truncate_before_user_ordinal: ordinal } = params;
  requireIdle(view.current.state, "rewind");
  if (!params.confirm_truncate) {
    throw hermesError("badValue", "confirm_truncate: expected true, to rewind");
  }
  const [target] =
    row == null ? shownPrompts(view, options).drop(ordinal ?? 0) : [promptAtRow(view, row)];
  if (target === undefined) {
    const field = row == null ? "truncate_before_user_ordinal" : "truncate_before_row_id";
    throw new TurnlogError("notFound", `${field}: the transcript has no such prompt`);
  }
  if (!params.confirm_empty_truncate && shownPrompts(view, options).next().value === target) {
    throw hermesError(
      "badValue",
      "confirm_empty_truncate: expected true, to rewind past the first prompt",
    );
  }
  return target;
}
