import {
  foldSessionSummary,
  type SessionKey,
  type SessionStoreEntry,
} from "@anthropic-ai/claude-agent-sdk";
import { hasKind, type Turnlog } from "../../client/index.ts";
import { DEFAULT_NAME } from "../../protocol/access.ts";
import { unlessAbsent } from "../../protocol/errors.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { BatchChange } from "../../protocol/methods/batch.ts";
import type { Params } from "../../protocol/methods/index.ts";
import { CLAUDE_STORE_KEY } from "../../transcript/customer/metadata.ts";
import { type Bookmark, Mirror } from "../../transcript/foreign/claude-mirror.ts";
import { View } from "../../transcript/foreign/view.ts";
import { fields } from "../../transcript/loose-json.ts";
import { digestOf } from "../store/codec.ts";
import { isPacked, type Packer } from "../store/packer.ts";
import { Unpacker } from "../store/unpacker.ts";
import { type Plan, type Target, write } from "../store/writer.ts";

// The log is the store: an event for each entry, beside the events that show it in the transcript.
// An entry names the long texts of those events, which no later edit of the transcript changes.

const ENTRY_EVENT = "claude.entry";
const SHOWING_EVENTS = [
  "session.message.appended",
  "session.message.content.updated",
  "session.text.ended",
  "session.reasoning.ended",
  "session.tool.called",
  "session.tool.success",
  "session.tool.failed",
];

/** What the next append builds on. */
interface Head {
  seq: number;
  epoch?: string;
  metadata: JsonObject;
  bookmark: Bookmark;
}

/** The entries of one key. Its calls must not overlap. */
export class EntryLog {
  readonly #client: Turnlog;
  readonly #key: SessionKey;
  readonly #target: Target;
  /** A key is taken for new until a write is refused, which saves a new session its read. */
  #head: Head;

  constructor(client: Turnlog, key: SessionKey, target: Target) {
    this.#client = client;
    this.#key = key;
    this.#target = target;
    this.#head = this.#blank();
  }

  async append(entries: SessionStoreEntry[]): Promise<void> {
    const fresh = new Map<string | number, SessionStoreEntry>();
    for (const [index, entry] of entries.entries()) {
      const id = typeof entry.uuid === "string" ? await eventIdOf(entry.uuid) : index;
      if (!fresh.has(id)) fresh.set(id, entry);
    }
    await write(this.#client, this.#target, async (packer, refusal) => {
      const taken = refusal?.data?.taken;
      if (Array.isArray(taken)) for (const id of taken) fresh.delete(id);
      // Someone has taken a message that the bookmark names out of the transcript.
      else if (hasKind(refusal, "notFound"))
        this.#head.bookmark = { ...this.#head.bookmark, reply: undefined, calls: [] };
      else if (refusal) await this.#readHead();
      return fresh.size > 0 ? this.#plan(fresh, packer) : undefined;
    });
  }

  async load(): Promise<SessionStoreEntry[] | null> {
    const [events] = await Promise.all([this.#events(), this.#readHead()]);
    const shown = events.filter(({ type }) => type !== ENTRY_EVENT);
    const packed = events
      .filter(({ type }) => type === ENTRY_EVENT)
      .map(({ payload }) => payload.entry)
      .filter(isPacked);
    const entries = await new Unpacker(this.#client, this.#target.session_id).unpack(packed, shown);
    return entries.length > 0 ? (entries as SessionStoreEntry[]) : null;
  }

  #blank(): Head {
    return { seq: 0, metadata: this.#target.create?.metadata ?? {}, bookmark: { calls: [] } };
  }

  async #events(): Promise<SessionEvent[]> {
    const { session_id, profile } = this.#target;
    const types = [ENTRY_EVENT, ...SHOWING_EVENTS];
    const events: SessionEvent[] = [];
    let cursor: string | null = null;
    do {
      const params: Params<"event.list"> = {
        session_id,
        profile,
        types,
        limit: LIMITS.batchEvents,
        cursor,
      };
      const page = await unlessAbsent(this.#client.call("event.list", params));
      if (!page) return [];
      events.push(...page.events);
      cursor = page.next_cursor;
    } while (cursor !== null);
    return events;
  }

  /** The `seq` is read first, so that a write in between outdates the whole head. */
  async #readHead(): Promise<void> {
    const { session_id, profile } = this.#target;
    const found = await unlessAbsent(this.#client.call("session.get", { session_id, profile }));
    const head = this.#blank();
    if (found) {
      // `event.list` reads only forwards.
      const options = { types: [ENTRY_EVENT], order: "desc" as const, limit: 1 };
      const params = { sessionId: session_id, profile, options };
      const { events } = await this.#client.call("storage:sessionEvent.getEvents", params);
      const { seq, epoch, session } = found;
      const bookmark = events[0]?.payload.bookmark ?? head.bookmark;
      Object.assign(head, { seq, epoch, metadata: session.metadata, bookmark });
    }
    this.#head = head;
  }

  /** A summary too long for the metadata is given up, and the SDK then reads the entries. */
  #summarised(entries: SessionStoreEntry[]): JsonObject {
    const { metadata } = this.#head;
    const key = this.#key;
    const { summary } = fields(metadata[CLAUDE_STORE_KEY]);
    const withSummary = (data: unknown): JsonObject => ({
      ...metadata,
      [CLAUDE_STORE_KEY]: { key, summary: data },
    });
    if (key.subpath !== undefined || summary === null) return metadata;
    const previous = isObject(summary)
      ? { sessionId: key.sessionId, mtime: 0, data: summary }
      : undefined;
    const next = withSummary(foldSessionSummary(previous, key, entries).data);
    return JSON.stringify(next).length <= LIMITS.metadataLength ? next : withSummary(null);
  }

  async #plan(entries: Map<string | number, SessionStoreEntry>, packer: Packer): Promise<Plan> {
    const head = this.#head;
    const agent = this.#target.create?.agent ?? DEFAULT_NAME;
    const mirror = new Mirror(
      head.bookmark,
      new View(packer.limit),
      agent,
      this.#key.subpath !== undefined,
    );
    const events: BatchChange[] = [];
    for (const [id, entry] of entries) {
      const payload: JsonObject = { entry: await packer.pack(entry, mirror.show(entry)) };
      if (events.length === entries.size - 1) payload.bookmark = mirror.bookmark;
      const event_id = typeof id === "string" ? id : undefined;
      events.push({ op: "event", type: ENTRY_EVENT, event_id, payload, hidden: true });
    }
    const metadata = this.#summarised([...entries.values()]);
    const isSame = JSON.stringify(metadata) === JSON.stringify(head.metadata);
    const settings = { op: "set" as const, title: mirror.title, ...(!isSame && { metadata }) };
    const changes = [settings, ...mirror.changes.list, ...events];
    return {
      batch: { changes, expected_seq: head.seq, expected_epoch: head.epoch },
      done: ({ seq, epoch }) => {
        this.#head = { seq, epoch, metadata, bookmark: mirror.bookmark };
      },
    };
  }
}

async function eventIdOf(uuid: string): Promise<string> {
  return `entry:${/^[\w-]{1,100}$/.test(uuid) ? uuid : `#${await digestOf(uuid)}`}`;
}
