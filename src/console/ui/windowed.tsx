import { ArrowDown } from "lucide";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "./icon.tsx";
import { attempt } from "./toasts.tsx";

/** The window moves once its edge is this close to the view. */
const EDGE_PX = 600;
const BOTTOM_PX = 8;

interface Props<T> {
  label: string;
  class: string;
  items: readonly T[];
  /** How many items are in the page at once. */
  size: number;
  keyOf(item: T): string;
  children(item: T, index: number): ComponentChildren;
  /** Given while there are items before the first. */
  loadOlder?: (() => Promise<void>) | undefined;
  /** The item to scroll to and mark, once it is there. */
  target?: string | undefined;
  /** A change returns to the newest item. */
  revision?: unknown;
  footer?: ComponentChildren;
}

/**
 * A list of any length that draws a sliding window of its items, so that its cost depends neither
 * on how many are loaded nor on where the reader is. At the bottom it follows what is added.
 */
export function Windowed<T>(props: Props<T>): VNode {
  const { items, size, keyOf, loadOlder, target, revision } = props;
  const scroller = useRef<HTMLElement>(null);
  const list = useRef<HTMLDivElement>(null);
  /** The key of the window's first item; null while it follows the end. */
  const [first, setFirst] = useState<string | null>(null);
  const lastStart = Math.max(0, items.length - size);
  const found = first === null ? -1 : items.findIndex((item) => keyOf(item) === first);
  const start = found < 0 ? lastStart : Math.min(found, lastStart);
  const hasLater = start < lastStart;
  const step = Math.ceil(size / 3);

  const now = useRef({ items, start, hasLater, follows: true });
  now.current = { items, start, hasLater, follows: found < 0 };
  const scrolled = useRef(0);
  const anchor = useRef<{ row: Element; top: number } | null>(null);
  const reached = useRef<string | undefined>(undefined);

  const drawn = items.slice(start, start + size);
  const keys = drawn.map(keyOf);
  const keysBefore = useRef(keys);
  // Rows are about to come or go at the top. One that stays is put back where it is now.
  if (found >= 0 && keys[0] !== keysBefore.current[0]) {
    const index = keysBefore.current.findIndex((key) => keys.includes(key));
    const row = list.current?.querySelectorAll(":scope > .row")[index];
    anchor.current = row ? { row, top: row.getBoundingClientRect().top } : null;
  }
  keysBefore.current = keys;

  const gap = (view: HTMLElement): number => view.scrollHeight - view.scrollTop - view.clientHeight;

  function moveTo(index: number): void {
    const item = now.current.items[Math.max(0, Math.min(index, now.current.items.length - 1))];
    if (item === undefined) return;
    now.current.follows = false;
    setFirst(keyOf(item));
  }

  const slide = (by: number): void => moveTo(now.current.start + by);

  async function earlier(): Promise<void> {
    slide(-step);
    if (loadOlder && now.current.start <= step) await attempt(loadOlder);
  }

  function onScroll(view: HTMLElement): void {
    const moved = view.scrollTop - scrolled.current;
    scrolled.current = view.scrollTop;
    const { follows, hasLater, start } = now.current;
    if (gap(view) <= BOTTOM_PX && !hasLater) setFirst(null);
    else if (moved < 0 && view.scrollTop < EDGE_PX) void earlier();
    else if (moved < 0 && follows) moveTo(start);
    else if (moved > 0 && hasLater && gap(view) < EDGE_PX) slide(step);
  }

  function settle(): void {
    const view = scroller.current;
    if (!view) return;
    const held = anchor.current;
    anchor.current = null;
    if (now.current.follows) view.scrollTop = view.scrollHeight;
    else if (held?.row.isConnected)
      view.scrollTop += held.row.getBoundingClientRect().top - held.top;
    else return;
    scrolled.current = view.scrollTop;
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: it is there to hear of the change
  useLayoutEffect(() => setFirst(null), [revision]);

  useLayoutEffect(() => {
    settle();
    const view = scroller.current;
    // Older items arrived while the reader waited at the top.
    if (view?.scrollTop === 0 && start > 0 && found >= 0 && target === reached.current)
      slide(-step);
    if (target === reached.current) return;
    const index = items.findIndex((item) => keyOf(item) === target);
    const row = list.current?.querySelector(".row[data-target]");
    if (target === undefined) reached.current = undefined;
    else if (row && found >= 0) {
      reached.current = target;
      row.scrollIntoView({ block: "start" });
      scrolled.current = view?.scrollTop ?? 0;
    } else if (index >= 0) moveTo(index - step);
  });

  // biome-ignore lint/correctness/useExhaustiveDependencies: these functions read only refs
  useEffect(() => {
    const [view, rows] = [scroller.current, list.current];
    if (!view || !rows) return;
    const observer = new ResizeObserver(() => {
      if (now.current.follows) settle();
      else if (gap(view) <= BOTTOM_PX && !now.current.hasLater) setFirst(null);
    });
    observer.observe(view);
    observer.observe(rows);
    // What the reader unfolds must not be scrolled away from them.
    rows.addEventListener("click", (event) => {
      if (event.target instanceof Element && event.target.closest("summary"))
        moveTo(now.current.start);
    });
    return () => observer.disconnect();
  }, []);

  return (
    <div class="windowed">
      <section
        ref={scroller}
        class="scroller"
        aria-label={props.label}
        tabIndex={0}
        onScroll={(event) => onScroll(event.currentTarget)}
      >
        <div ref={list} class={props.class}>
          {(start > 0 || loadOlder) && (
            <button type="button" class="button quiet more" onClick={earlier}>
              Show earlier
            </button>
          )}
          {drawn.map((item, offset) => (
            <div key={keyOf(item)} class="row" data-target={keyOf(item) === target || undefined}>
              {props.children(item, start + offset)}
            </div>
          ))}
          {hasLater ? (
            <button type="button" class="button quiet more" onClick={() => slide(step)}>
              Show later
            </button>
          ) : (
            props.footer
          )}
        </div>
      </section>
      {found >= 0 && (
        <button type="button" class="button latest" onClick={() => setFirst(null)}>
          <Icon of={ArrowDown} /> Latest
        </button>
      )}
    </div>
  );
}
