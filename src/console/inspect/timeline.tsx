import { Flag, MessageSquare, Sparkle, Wrench } from "lucide";
import type { VNode } from "preact";
import { duration, moment } from "../format.ts";
import { sessionPath } from "../paths.ts";
import type { Live } from "../session/live.ts";
import { Icon } from "../ui/icon.tsx";
import { useNow } from "../ui/time.ts";
import { Windowed } from "../ui/windowed.tsx";
import { timelineOf } from "./spans.ts";

const WINDOW = 150;
const ICONS = { turn: MessageSquare, step: Sparkle, tool: Wrench, mark: Flag };

/** Each turn's model calls and tools, as bars against the turn's own length. */
export function Timeline({ live: { session, turn, messages, loadOlder } }: { live: Live }): VNode {
  const now = useNow(turn.current ? 500 : undefined);
  const rows = timelineOf(messages, turn.current ? now : undefined);
  if (rows.length === 0 && !loadOlder) return <p class="empty">Nothing has happened yet.</p>;
  return (
    <Windowed
      label="Timeline"
      class="timeline"
      items={rows}
      size={WINDOW}
      keyOf={({ span }) => span.key}
      loadOlder={loadOlder}
    >
      {({ span, scale, end }) => {
        const whole = scale.end - scale.start;
        const share = (ms: number): string => `${(100 * ms) / (whole || 1)}%`;
        return (
          <a
            class="span"
            data-kind={span.kind}
            data-failed={span.hasFailed}
            href={sessionPath(session.session_id, { message: span.messageId })}
          >
            <span class="span-name">
              <Icon of={ICONS[span.kind]} />
              <span class="label clip">{span.label}</span>
              {span.hasFailed && <span class="aside danger">failed</span>}
              <span class="gist clip">{span.detail}</span>
            </span>
            {span.kind === "turn" ? (
              <span class="aside when">{moment(span.start)}</span>
            ) : (
              <span class="track">
                <span
                  class="bar"
                  style={{ left: share(span.start - scale.start), width: share(end - span.start) }}
                />
              </span>
            )}
            <span class="aside">
              {span.kind !== "mark" && duration(span.kind === "turn" ? whole : end - span.start)}
            </span>
          </a>
        );
      }}
    </Windowed>
  );
}
