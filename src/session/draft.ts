import type { Actor } from "../protocol/access.ts";
import { TurnlogError } from "../protocol/errors.ts";
import type { KnownEvent, KnownType, Payload, SessionEvent } from "../protocol/events.ts";
import { derivedMessageId } from "../protocol/ids.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Message, ModelRef, TokenUsage } from "../protocol/messages.ts";
import type { SessionState, TurnState } from "../protocol/state.ts";
import { estimateTokens } from "../transcript/estimate.ts";
import { fold } from "../transcript/fold.ts";
import { isHidden } from "../transcript/parts.ts";
import type { Transcript } from "../transcript/transcript.ts";

export interface Lease {
  id: string;
  ms: number;
  expiresAt: number;
  /** Events sent under it. */
  offset: number;
  /** Bytes written to the open step. */
  stepLength: number;
  /** By how many those bytes outnumber their characters, if they do. */
  stepExtraBytes?: number;
  /** The open step's usage came in an event of its own, so its ending needs no estimate. */
  isStepCounted?: boolean;
  /** Something was written under it that the next attempt can build on. */
  hasProgress?: true;
  /** What the open step's model call used, if the agent said so ahead of the step's ending. */
  stepSpend?: { cost?: number; tokens?: TokenUsage };
  /** A model call that is under way, and has no step yet because it has said nothing. */
  awaitedStep?: { id: string; model: ModelRef };
}

/** A session as of one commit. The lease and the secrets are in no event. */
export interface Head {
  state: SessionState;
  seq: number;
  epoch: string;
  lease: Lease | null;
  /** Answers to `secret` and `sudo` requests, by request id. */
  secrets: Record<string, JsonObject>;
  /** When it was restored from a backup, if it was. */
  restoredAt?: number;
}

export interface Placed {
  /** The `seq` of the event that added the message. */
  position: number;
  message: Message;
}

export interface Change extends Placed {
  seq: number;
}

/** What earlier commits stored. */
export interface History {
  find(id: string): Placed | undefined;
  positionOf(id: string): number | undefined;
  /** The messages from one position up to another, which is left out. */
  between(from: number, end: number): IteratorObject<Placed>;
  event(seq: number): SessionEvent | undefined;
  /** The events of one type, newest first. */
  latest(type: KnownType): Iterable<SessionEvent>;
  receipt(key: string): unknown;
  hasFile(id: string): boolean;
  /** What a token costs the tenant on average, or 0 if that is not known. */
  tenantTokenPrice(): number;
  /** The estimated tokens of all that a model is sent ahead of a position. */
  tokensBefore(position: number): number;
}

/** The service's event ids spell their `seq`, so they need no index. */
export function eventIdPrefix(epoch: string): string {
  return `evt_${epoch}_`;
}

/**
 * One command's effect, not yet stored. Each event is folded as it is emitted, so the command sees
 * its own work. A command that throws leaves nothing behind. It does no I/O of its own.
 */
export class Draft {
  readonly base: Head;
  readonly now: number;
  /** Who gave the command. Undefined for what the service does by itself. */
  readonly actor: Actor | undefined;
  /** The command took the turn's lease, or showed it. */
  isByAgent = false;
  readonly events: SessionEvent[] = [];
  /** The ids that callers chose for their events. */
  readonly ownIds: [eventId: string, seq: number][] = [];
  readonly changes = new Map<string, Change>();
  readonly receipts = new Map<string, unknown>();
  /** Named values to store with the commit, for what is too large or too private for an event. Undefined deletes. */
  readonly values = new Map<string, unknown>();
  /** Stored messages from this position on were removed. */
  removedFrom = Number.POSITIVE_INFINITY;
  state: SessionState;
  seq: number;
  lease: Head["lease"];
  secrets: Head["secrets"];
  readonly #history: History;
  /** A command asks for one message several times, and each reading parses it. */
  #lastFound: Placed | undefined;

  readonly #transcript: Transcript = {
    get: (id) => this.find(id)?.message,
    add: (message) => {
      const event = this.events.at(-1);
      const isOwn =
        event?.type === "session.prompt.delivered" ||
        message.id === derivedMessageId(event?.eventId ?? "");
      // A rewind may put back what it removed, under an id that only the service can give.
      const isPutBack = event?.payload.copied === true && this.#hasRemoved(message.id);
      if (!isOwn && !isPutBack) this.checkFree(message.id);
      this.changes.set(message.id, { position: this.seq, seq: this.seq, message });
    },
    replace: (message) => {
      const position = this.find(message.id)?.position ?? this.seq;
      if (isHidden(message)) this.withholdLast();
      this.changes.set(message.id, { position, seq: this.seq, message });
    },
    removeFrom: (id) => {
      const from = this.positionOf(id) ?? 0;
      this.removedFrom = Math.min(this.removedFrom, from);
      for (const [key, { position }] of this.changes)
        if (position >= from) this.changes.delete(key);
    },
  };

  constructor(base: Head, history: History, now: number, actor?: Actor) {
    this.actor = actor;
    this.base = base;
    this.#history = history;
    this.now = now;
    this.state = base.state;
    this.seq = base.seq;
    this.lease = base.lease;
    this.secrets = base.secrets;
  }

  get turn(): TurnState {
    return this.state.turn;
  }

  get isByCustomer(): boolean {
    return this.actor?.kind === "customer";
  }

  get sessionId(): string {
    return this.state.session.session_id;
  }

  /** Writes an event that the fold interprets. `extra` holds a caller's own envelope fields. */
  emit<T extends KnownType>(type: T, payload: Payload<T>, extra?: JsonObject): void {
    if (type.startsWith("session."))
      this.mint(type, { ...payload, sessionID: this.sessionId }, extra);
    else this.mint(type, { ...payload }, { managed: true });
  }

  /** Writes an event of any type, under an id and a time of the service's. */
  mint(type: string, payload: JsonObject, extra?: JsonObject): void {
    const seq = this.seq + 1;
    const eventId = eventIdPrefix(this.base.epoch) + seq.toString(36);
    const { sessionId, now: timestamp } = this;
    this.apply({ seq, type, sessionId, eventId, timestamp, payload, ...extra });
  }

  /** Takes a whole event: a new one with the next `seq`, or a stored one on waking. */
  apply(event: SessionEvent): void {
    this.seq = event.seq;
    this.events.push(event);
    this.state = fold(this.state, event, this.#transcript);
  }

  /** Keeps the last event from customers. It names what it is about, and cannot itself show whose that is. */
  withholdLast(): void {
    Object.assign(this.events.at(-1) ?? {}, { withheld: true });
  }

  /** The estimated tokens of all that a model is sent ahead of a position. */
  tokensBefore(position: number): number {
    return this.changes
      .values()
      .filter((change) => change.position > this.base.seq && change.position < position)
      .reduce(
        (sum, { message }) => sum + estimateTokens(message),
        this.#history.tokensBefore(position),
      );
  }

  find(id: string): Placed | undefined {
    const changed = this.changes.get(id);
    if (changed) return changed;
    if (this.#lastFound?.message.id !== id) this.#lastFound = this.#history.find(id);
    const stored = this.#lastFound;
    return stored && stored.position < this.removedFrom ? stored : undefined;
  }

  positionOf(id: string): number | undefined {
    const changed = this.changes.get(id);
    if (changed) return changed.position;
    const stored = this.#history.positionOf(id);
    return stored !== undefined && stored < this.removedFrom ? stored : undefined;
  }

  #hasRemoved(id: string): boolean {
    return Number.isFinite(this.removedFrom) && !this.find(id) && !!this.#history.find(id);
  }

  /** The transcript from a position on, oldest first. A loop over it keeps the last message while it reads the next, and `map` does not. */
  from(position: number): IteratorObject<Message> {
    const stored = this.#history
      .between(position, this.removedFrom)
      .map((placed) => this.changes.get(placed.message.id) ?? placed);
    const added = this.changes
      .values()
      .filter((change) => change.position > this.base.seq && change.position >= position);
    return [stored, added].values().flatMap((some) => some.map(({ message }) => message));
  }

  event(seq: number): SessionEvent | undefined {
    return seq > this.base.seq ? this.events[seq - this.base.seq - 1] : this.#history.event(seq);
  }

  /** The todo list as it stood ahead of a position. */
  todosBefore(position: number): JsonObject[] {
    if (this.base.state.turn.todo_revision === 0) return [];
    for (const stored of this.#history.latest("session.todo.updated")) {
      const { seq, payload } = stored as KnownEvent<"session.todo.updated">;
      if (seq < position) return payload.todos;
      if (payload.revision === 1) break;
    }
    return [];
  }

  /** Whether a message has this id, or will: a waiting prompt, or one that the service derives. */
  isTaken(id: string): boolean {
    const waiting = [...this.turn.queue, ...(this.turn.current?.corrections ?? [])];
    return (
      this.find(id) !== undefined ||
      waiting.some(({ message_id }) => message_id === id) ||
      id.startsWith(derivedMessageId(eventIdPrefix(this.base.epoch)))
    );
  }

  checkFree(id: string): void {
    if (this.isTaken(id)) throw new TurnlogError("conflict", `the message id "${id}" is taken`);
  }

  get tenantTokenPrice(): number {
    return this.#history.tenantTokenPrice();
  }

  hasFile(id: string): boolean {
    return this.#history.hasFile(id);
  }

  recall<T>(key: string): T | undefined {
    return (this.receipts.get(key) ?? this.#history.receipt(key)) as T | undefined;
  }
}
