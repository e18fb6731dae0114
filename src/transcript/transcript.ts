import type { Message } from "../protocol/messages.ts";

/** Where the fold keeps messages. It never changes a message: it replaces it. */
export interface Transcript {
  /** Undefined for a message that is absent or not loaded; the fold then skips its update. */
  get(id: string): Message | undefined;
  add(message: Message): void;
  replace(message: Message): void;
  /** Removes a message and all later ones. One that is not loaded is older than all that are. */
  removeFrom(id: string): void;
}

/** A transcript, or its newest part, in memory. */
export class MemoryTranscript implements Transcript {
  #messages: Message[] = [];
  #indexes = new Map<string, number>();
  #shared = false;

  constructor(messages: readonly Message[] = []) {
    this.prepend(messages);
  }

  /** The same array until something changes; an array once returned is never changed. */
  get messages(): readonly Message[] {
    this.#shared = true;
    return this.#messages;
  }

  get(id: string): Message | undefined {
    return this.#messages[this.#indexes.get(id) ?? -1];
  }

  add(message: Message): void {
    this.#indexes.set(message.id, this.#own().push(message) - 1);
  }

  replace(message: Message): void {
    const index = this.#indexes.get(message.id);
    if (index !== undefined) this.#own()[index] = message;
  }

  removeFrom(id: string): void {
    for (const removed of this.#own().splice(this.#indexes.get(id) ?? 0)) {
      this.#indexes.delete(removed.id);
    }
  }

  /** Loads older messages, oldest first. */
  prepend(older: readonly Message[]): void {
    this.#messages = [...older.filter(({ id }) => !this.#indexes.has(id)), ...this.#messages];
    this.#indexes = new Map(this.#messages.map(({ id }, index) => [id, index]));
    this.#shared = false;
  }

  #own(): Message[] {
    if (this.#shared) this.#messages = this.#messages.slice();
    this.#shared = false;
    return this.#messages;
  }
}
