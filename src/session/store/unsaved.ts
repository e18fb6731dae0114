import type { Change } from "../draft.ts";

/**
 * The changes to messages since the last checkpoint. Long ones are held weakly: many sessions share
 * an isolate's memory, and what the collector takes is replayed from the log.
 */
export class Unsaved {
  readonly #changes = new Map<string, Change | WeakRef<Change>>();
  readonly #replay: () => Map<string, Change>;

  constructor(replay: () => Map<string, Change>) {
    this.#replay = replay;
  }

  has(id: string): boolean {
    return this.#changes.has(id);
  }

  get(id: string): Change | undefined {
    const held = this.#changes.get(id);
    if (!(held instanceof WeakRef)) return held;
    const change = held.deref() ?? this.#replay().get(id);
    if (change) this.#changes.set(id, new WeakRef(change));
    return change;
  }

  all(): Change[] {
    return [...this.#changes.keys()].flatMap((id) => this.get(id) ?? []);
  }

  hold(changes: Map<string, Change>, isLong: boolean): void {
    for (const [id, change] of changes)
      this.#changes.set(id, isLong ? new WeakRef(change) : change);
  }

  clear(): void {
    this.#changes.clear();
  }
}
