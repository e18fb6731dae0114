import { operation } from "../../../platform/operation.ts";
import type { RawJson } from "../../../platform/reply.ts";
import { rawArray } from "../../../platform/reply.ts";
import type { Principal } from "../../../protocol/access.ts";
import type { TranscriptRow } from "../../../protocol/compat/hermes/shapes.ts";
import type { Placed } from "../../../session/draft.ts";
import { steadyMessages } from "../../../session/reads/messages.ts";
import type { SessionView } from "../../../session/reads/view.ts";
import type { SessionSlot } from "../../../session/session-slot.ts";
import { takeParsed } from "../../../session/store/messages.ts";
import type { RowOptions } from "../view/rows.ts";
import { rowsOf } from "../view/rows.ts";

/** The whole transcript as Hermes' rows. */
export function rowsJson(
  view: SessionView,
  options: RowOptions,
  keeps: (row: TranscriptRow) => boolean = () => true,
): RawJson {
  return rawArray(
    steadyMessages(view).flatMap((row) =>
      rowsOf(takeParsed(row), row.position, { inlineImages: true, ...options })
        .filter(keeps)
        .map((shown) => JSON.stringify(shown)),
    ),
  );
}

/** How many rows each message shows as, by position, as of the change at `seq`. */
interface RowCounts {
  rewrites: number;
  seq: number;
  byPosition: Map<number, number>;
  total: number;
}

/** Nothing stored knows Hermes' rows, so they are counted once after waking, and then kept current. */
const counted = {
  plain: new WeakMap<SessionView, RowCounts>(),
  guessed: new WeakMap<SessionView, RowCounts>(),
};

export function rowCount(view: SessionView, { guesses }: RowOptions): number {
  const cache = guesses ? counted.guessed : counted.plain;
  const { rewrites, state } = view.current;
  const known = cache.get(view);
  const counts: RowCounts =
    known?.rewrites === rewrites ? known : { rewrites, seq: 0, byPosition: new Map(), total: 0 };
  const count = ({ position, message }: Placed): void => {
    const rows = rowsOf(message, position, { guesses }).length;
    counts.total += rows - (counts.byPosition.get(position) ?? 0);
    counts.byPosition.set(position, rows);
  };
  for (const row of view.messages.changedAfter(counts.seq)) {
    count({ position: row.position, message: takeParsed(row) });
    counts.seq = row.changed;
  }
  // The step that is being streamed has changes that are not yet saved.
  const step = view.messages.find(state.turn.current?.step?.message_id ?? "");
  if (step) count(step);
  cache.set(view, counts);
  return counts.total;
}

export const countRows = operation(
  "hermes.countRows",
  (slot: SessionSlot, principal: Principal, options: RowOptions) => {
    const session = slot.visible(principal);
    return session ? rowCount(session.view(principal), options) : 0;
  },
);
