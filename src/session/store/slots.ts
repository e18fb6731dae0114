import type { Spill } from "./spill.ts";

/** Named JSON values of any size, beside the tables. */
export class Slots {
  readonly #kv: SyncKvStorage;
  readonly #spill: Spill;

  constructor(kv: SyncKvStorage, spill: Spill) {
    this.#kv = kv;
    this.#spill = spill;
  }

  get<T>(name: string): T | undefined {
    const cell = this.#kv.get<string>(`slot:${name}`);
    return cell === undefined ? undefined : JSON.parse(this.#spill.load(cell));
  }

  put(name: string, value: unknown): void {
    this.#spill.free(this.#kv.get<string>(`slot:${name}`));
    this.#kv.put(`slot:${name}`, this.#spill.store(JSON.stringify(value)));
  }

  /** Runs `erase`, which drops every spilled piece, and keeps the slots whole. */
  keepAcross(erase: () => void): void {
    const kept = [...this.#kv.list<string>({ prefix: "slot:" })].map(([key, cell]) => ({
      key,
      json: this.#spill.load(cell),
    }));
    erase();
    for (const { key, json } of kept) this.#kv.put(key, this.#spill.store(json));
  }
}
