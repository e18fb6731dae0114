/** Waits until `work` settles, for `ms` at most, and says whether it did. The work goes on. */
export function atMost(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), ms);
    const done = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(done, done);
  });
}

/** Long polls that wait for something to change. */
export class Waiters {
  readonly #ranks = new Map<() => void, number>();

  async wait(ms: number, rank = 0): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#ranks.set(resolve, rank);
    await atMost(ms, promise);
    this.#ranks.delete(resolve);
  }

  /** The highest rank first. */
  wakeAll(): void {
    for (const [resolve] of [...this.#ranks].sort(([, a], [, b]) => b - a)) resolve();
  }
}
