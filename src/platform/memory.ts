import type { Call } from "../protocol/admit.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { countValues } from "../protocol/json.ts";
import { LIMITS } from "../protocol/limits.ts";

// An isolate has 128 MB for all the requests and objects in it, and works on a text in up to two and
// a half copies. So whatever keeps a large text across a wait holds room for it, and work that may be
// large waits for room. Small work does neither.
//
// A transfer goes at its reader's or sender's pace. Once it has proved slow it gives up its room to
// others, and its bytes count against what the isolate can spare. When work needs those too, slow
// transfers are ended, largest first, and their clients repeat them.

const MIB = 1024 * 1024;
/** Less than this needs no room. */
export const LARGE_BYTES = 256 * 1024;
/** One of the largest requests, and half as much beside it. */
const ROOM_BYTES = 24 * MIB;
/** For slow transfers and one side's work. The rest is for the code, small work and the other side. */
const SPARE_BYTES = 88 * MIB;
const COPIES = 2.5;
const SLOW_MS = 3000;
/** For this long no read ends the largest slow transfer, or two slow readers could end each other for ever. */
const SPARED_MS = 30_000;
/** Work that takes longer is waiting, or its request was ended unseen. */
const LAPSE_MS = 10_000;
const PATIENCE_MS = 20_000;
/** A request with nothing under way cannot be woken by another, so it looks again. */
const LOOK_MS = 20;
/** A caller that has not looked for this long has lost its place in line. */
const ABSENT_MS = 1000;
const BYTES_PER_VALUE = 32;

/** What one copy takes. A single character past Latin-1 doubles a whole string. */
export function weightOf(text: string): number {
  return text.length >= LARGE_BYTES / 2 && /[^\0-\xff]/.test(text) ? 2 * text.length : text.length;
}

/** The most that one copy takes, of a text that has not been read yet. */
export const likelyWeight = (length: number): number => 2 * Math.min(length, LIMITS.requestBytes);

/** What one copy takes once it is parsed. */
export function parsedWeightOf(json: string): number {
  if (json.length < LARGE_BYTES / 2) return json.length;
  const weight = /\\u(?!00)/.test(json) ? 2 * json.length : weightOf(json);
  return weight + countValues(json) * BYTES_PER_VALUE;
}

/** The engine keeps the text of its last match of a regular expression, however long. */
export function forgetLastMatch(): void {
  /./.test("x");
}

export const noRoom = (): TurnlogError =>
  new TurnlogError("unavailable", "too many large calls are under way; repeat this one", {
    reason: "memory",
    retry_after_ms: 500,
  });

export type Release = () => void;
export type Room = NonNullable<Call["room"]>;

interface Hold {
  side: Memory;
  bytes: number;
  since: number;
  /** Only a transfer has it. Another request calls it, so it may only settle a promise. */
  end: (() => void) | undefined;
}

interface Wish {
  /** Callers take turns, however many calls each has waiting. By default each call is its own. */
  caller?: unknown;
  /** Room that this work holds already, and that these bytes include. */
  replacing?: Release;
  /** It may become a slow transfer itself. */
  isRead?: boolean;
}

const holds = new Map<Release, Hold>();

const age = (since: number): number => Math.abs(Date.now() - since);
const isSlow = ({ end, since }: Hold): boolean => end !== undefined && age(since) >= SLOW_MS;
const hasLapsed = ({ end, since }: Hold): boolean => end === undefined && age(since) >= LAPSE_MS;

export class Memory {
  readonly #line = new Map<unknown, { bytes: number; wish: Wish; seenAt: number }>();

  /** Says whether this much fits now. If only slow transfers are in its way it ends them, and fits once they are gone. */
  makeRoom(bytes: number, wish: Wish = {}): boolean {
    if (bytes < LARGE_BYTES) return true;
    forgetLastMatch();
    for (const [release, hold] of holds) if (hasLapsed(hold)) release();
    const obstacles = this.#obstacles(bytes, wish);
    for (const release of obstacles ?? []) {
      holds.get(release)?.end?.();
      release();
    }
    return obstacles?.length === 0;
  }

  /** For what is in memory already. With `end`, it is a transfer, which may be known to be slow. */
  hold(bytes: number, end?: () => void, { isSlow = false } = {}): Release {
    if (bytes < LARGE_BYTES) return () => undefined;
    const release = (): void => void holds.delete(release);
    holds.set(release, { side: this, bytes, since: Date.now() - (isSlow ? SLOW_MS : 0), end });
    return release;
  }

  /** Calls `begin` as soon as this much fits, which is in the same tick if it does now. */
  async whenRoom<T>(bytes: number, begin: () => T | Promise<T>, wish: Wish = {}): Promise<T> {
    if (bytes < LARGE_BYTES) return begin();
    const { caller = {}, replacing } = wish;
    try {
      for (const giveUpAt = Date.now() + PATIENCE_MS; ; await scheduler.wait(LOOK_MS)) {
        if (Date.now() >= giveUpAt || (replacing && !holds.has(replacing))) throw noRoom();
        this.#line.set(caller, { bytes, wish, seenAt: Date.now() });
        if (!this.#isBehindAnother(caller) && this.makeRoom(bytes, wish)) break;
      }
    } finally {
      this.#line.delete(caller);
    }
    return begin();
  }

  /** Waits for room, and holds it until the work ends. */
  within<T>(bytes: number, work: (room?: Room) => Promise<T>, wish?: Wish): Promise<T> {
    if (bytes < LARGE_BYTES) return work();
    const begin = (): Promise<T> => {
      const release = this.hold(bytes);
      return Promise.try(work, { bytes, release }).finally(release);
    };
    return this.whenRoom(bytes, begin, wish);
  }

  /** Whether one who came earlier could begin now. */
  #isBehindAnother(caller: unknown): boolean {
    for (const [other, { bytes, wish, seenAt }] of this.#line) {
      if (other === caller) break;
      if (age(seenAt) >= ABSENT_MS) this.#line.delete(other);
      else if (this.#obstacles(bytes, wish)) return true;
    }
    return false;
  }

  /** The slow transfers that must end for this much to fit. Undefined if it must wait. Anything fits alone. */
  #obstacles(bytes: number, { replacing, isRead }: Wish): Release[] | undefined {
    const others = [...holds].filter(([own, hold]) => own !== replacing && !hasLapsed(hold));
    const slow = others.filter(([, hold]) => isSlow(hold));
    const held = sum(others.filter(([, hold]) => hold.side === this && !isSlow(hold)));
    if (held > 0 && held + bytes > ROOM_BYTES) return undefined;
    const obstacles: Release[] = [];
    let excess = sum(slow) + held + COPIES * bytes - SPARE_BYTES;
    slow.sort(([, a], [, b]) => b.bytes - a.bytes);
    for (const [index, [release, hold]] of slow.entries()) {
      if (excess <= 0 || (isRead && index === 0 && age(hold.since) < SPARED_MS)) continue;
      obstacles.push(release);
      excess -= hold.bytes;
    }
    return excess <= 0 || obstacles.length === slow.length ? obstacles : undefined;
  }
}

const sum = (some: [Release, Hold][]): number =>
  some.reduce((total, [, { bytes }]) => total + bytes, 0);

/** Apart, since the two may share an isolate, and the Worker holds its room while it waits for an object. */
export const workerMemory = new Memory();
export const objectMemory = new Memory();
