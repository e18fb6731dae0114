import type { VNode } from "preact";
import { memo } from "preact/compat";
import { useMemo, useState } from "preact/hooks";
import type { SessionEvent } from "../../client/index.ts";
import { isDelta } from "../../protocol/event-kinds.ts";
import { clock, plural } from "../format.ts";
import type { Live } from "../session/live.ts";
import { Json } from "../text/code.tsx";
import { Fold } from "../ui/fold.tsx";
import { Loading, Problem } from "../ui/states.tsx";
import { Windowed } from "../ui/windowed.tsx";
import { useLog } from "./log.ts";

const WINDOW = 180;

/** A payload without the ids that fill most of one. */
function preview({ payload }: SessionEvent): string {
  const told = Object.entries(payload).filter(([key]) => !/I[dD]s?$/.test(key));
  return told.length > 0 ? JSON.stringify(Object.fromEntries(told)).slice(1, -1).slice(0, 200) : "";
}

const EventRow = memo(({ event }: { event: SessionEvent }) => {
  const summary = (
    <>
      <span class="seq">{event.seq}</span>
      <span class="aside time">{clock(event.timestamp)}</span>
      <span class="type clip">{event.type}</span>
      <span class="gist clip">{preview(event)}</span>
    </>
  );
  return (
    <Fold class="event" summary={summary}>
      {() => <Json value={event} />}
    </Fold>
  );
});

export function Events({ live }: { live: Live }): VNode {
  const { events, error } = useLog(live);
  const [filter, setFilter] = useState("");
  const [showsDeltas, setShowsDeltas] = useState(false);
  const shown = useMemo(() => {
    const part = filter.trim().toLowerCase();
    return events?.filter(
      ({ type }) => (showsDeltas || !isDelta(type)) && type.toLowerCase().includes(part),
    );
  }, [events, filter, showsDeltas]);
  if (!shown) return error ? <Problem error={error} /> : <Loading />;
  return (
    <>
      <div class="toolbar">
        <input
          type="search"
          aria-label="Filter by type"
          placeholder="Filter by type"
          value={filter}
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
        <label class="check">
          <input
            type="checkbox"
            checked={showsDeltas}
            onChange={() => setShowsDeltas(!showsDeltas)}
          />{" "}
          Deltas
        </label>
        <span class="spacer" />
        <span class="aside">{plural(shown.length, "event")}</span>
      </div>
      <Windowed
        label="Events"
        class="events"
        items={shown}
        size={WINDOW}
        keyOf={({ seq }) => String(seq)}
        revision={`${showsDeltas} ${filter}`}
      >
        {(event) => <EventRow event={event} />}
      </Windowed>
    </>
  );
}
