/** Keeps the few stored values that tasks read after each commit. Its store forgets each that it writes. */
export class ReadCache {
  readonly #read: (key: string) => unknown;
  readonly #kept = new Map<string, unknown>();

  constructor(read: (key: string) => unknown) {
    this.#read = read;
  }

  /** Callers share the value, and must not change it. */
  get<T>(key: string): T | undefined {
    if (!this.#kept.has(key)) this.#kept.set(key, this.#read(key));
    return this.#kept.get(key) as T | undefined;
  }

  forget(key: string): void {
    this.#kept.delete(key);
  }

  clear(): void {
    this.#kept.clear();
  }
}
