import { ReadCache } from "./read-cache.ts";
import type { Spill } from "./spill.ts";

const PREFIX = "slot:";

/** Named JSON values of any size, beside the tables. */
export class Values {
  readonly cached = new ReadCache((name) => this.get(name));
  readonly #kv: SyncKvStorage;
  readonly #spill: Spill;

  constructor(kv: SyncKvStorage, spill: Spill) {
    this.#kv = kv;
    this.#spill = spill;
  }

  get<T>(name: string): T | undefined {
    const cell = this.#kv.get<string>(PREFIX + name);
    return cell === undefined ? undefined : JSON.parse(this.#spill.load(cell));
  }

  put(name: string, value: unknown): void {
    this.cached.forget(name);
    this.#spill.free(this.#kv.get<string>(PREFIX + name));
    this.#kv.put(PREFIX + name, this.#spill.store(JSON.stringify(value)));
  }

  delete(name: string): void {
    this.cached.forget(name);
    this.#spill.free(this.#kv.get<string>(PREFIX + name));
    this.#kv.delete(PREFIX + name);
  }

  /** Runs `erase`, which drops every spilled piece, and keeps the values whole. */
  keepAcross(erase: () => void): void {
    const kept = [...this.#kv.list<string>({ prefix: PREFIX })].map(([key, cell]) => ({
      key,
      json: this.#spill.load(cell),
    }));
    erase();
    for (const { key, json } of kept) this.#kv.put(key, this.#spill.store(json));
  }
}
