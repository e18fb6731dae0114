/** Resolves when `work` settles or after `ms`, whichever comes first. The work goes on. */
export function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const done = (): void => {
      clearTimeout(timer);
      resolve();
    };
    work.then(done, done);
  });
}

/** Long polls that wait for something to change. */
export class Waiters {
  readonly #waiting = new Set<() => void>();

  async wait(ms: number): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#waiting.add(resolve);
    await atMost(ms, promise);
    this.#waiting.delete(resolve);
  }

  /** The newest first: it is the likeliest still to have its caller. */
  wakeAll(): void {
    for (const resolve of [...this.#waiting].toReversed()) resolve();
  }
}
