import type {
  SessionKey,
  SessionStore,
  SessionStoreEntry,
  SessionSummaryEntry,
} from "@anthropic-ai/claude-agent-sdk";
import pLimit, { type LimitFunction } from "p-limit";
import QuickLRU from "quick-lru";
import { hasKind, listSessions, type Turnlog } from "../../client/index.ts";
import { TurnlogError, unlessAbsent } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/json.ts";
import type { Params } from "../../protocol/methods/index.ts";
import { CLAUDE_STORE_KEY } from "../../transcript/customer/metadata.ts";
import { fields } from "../../transcript/loose-json.ts";
import { digestOf } from "../store/codec.ts";
import type { Target } from "../store/writer.ts";
import { EntryLog } from "./entry-log.ts";

/** Keys past this many may be forgotten, which costs their next append a read. */
const REMEMBERED_KEYS = 1000;

export interface TurnlogSessionStoreOptions {
  client: Turnlog;
  /** The end user whose sessions these are. */
  profile?: string | undefined;
  /** The name that transcripts and usage reports show. */
  agent?: string | undefined;
}

interface Listed {
  key: SessionKey;
  mtime: number;
  summary: unknown;
}

const nameOf = ({ projectKey, sessionId, subpath }: SessionKey): string =>
  JSON.stringify([projectKey, sessionId, subpath]);

const sourceOf = async (projectKey: string): Promise<string> =>
  `claude-agent-sdk:${(await digestOf(projectKey)).slice(0, 12)}`;

/** A Claude Agent SDK `SessionStore`. Each key is a Turnlog session; a subpath is a subagent's. */
export class TurnlogSessionStore implements SessionStore {
  readonly #client: Turnlog;
  readonly #profile: string | undefined;
  readonly #agent: string | undefined;
  /** Only of keys with a call under way. Forgetting one of these would let its calls overlap. */
  readonly #queues = new Map<string, LimitFunction>();
  readonly #logs = new QuickLRU<string, EntryLog>({ maxSize: REMEMBERED_KEYS });

  /** The keys that this store has deleted. No other deleted session comes back with an append. */
  readonly #deleted = new QuickLRU<string, true>({ maxSize: REMEMBERED_KEYS });

  constructor({ client, profile, agent }: TurnlogSessionStoreOptions) {
    this.#client = client;
    this.#profile = profile;
    this.#agent = agent;
  }

  /** The id of the Turnlog session that holds a key, for a viewer or a link. */
  async sessionId({ projectKey, sessionId, subpath }: SessionKey): Promise<string> {
    const digest = await digestOf([this.#profile, projectKey, sessionId, subpath]);
    return `ses_${digest.slice(0, 26)}`;
  }

  async append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    const copies = structuredClone(entries);
    if (copies.length === 0) return;
    await this.#inOrder(key, async (log) => {
      await this.#createIfDeleted(key);
      await log.append(copies);
    });
  }

  async load(key: SessionKey): Promise<SessionStoreEntry[] | null> {
    return this.#inOrder(key, (log) => log.load());
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    const listed = await this.#project(projectKey);
    return listed.map(({ key, mtime }) => ({ sessionId: key.sessionId, mtime }));
  }

  async listSessionSummaries(projectKey: string): Promise<SessionSummaryEntry[]> {
    return (await this.#project(projectKey)).flatMap(({ key, mtime, summary: data }) =>
      isObject(data) ? [{ sessionId: key.sessionId, mtime, data }] : [],
    );
  }

  async listSubkeys({ projectKey, sessionId }: Omit<SessionKey, "subpath">): Promise<string[]> {
    const parent_session_id = await this.sessionId({ projectKey, sessionId });
    return (await this.#list({ parent_session_id })).flatMap(({ key }) => key.subpath ?? []);
  }

  /** Subkeys go first, so that a deletion that fails halfway can be found and repeated. */
  async delete(key: SessionKey): Promise<void> {
    await this.#inOrder(key, async () => {
      if (key.subpath === undefined) {
        for (const subpath of await this.listSubkeys(key)) await this.delete({ ...key, subpath });
      }
      this.#logs.delete(nameOf(key));
      const params = { session_id: await this.sessionId(key), profile: this.#profile };
      const deleted = await unlessAbsent(this.#client.call("session.delete", params));
      if (deleted) this.#deleted.set(nameOf(key), true);
    });
  }

  async #project(projectKey: string): Promise<Listed[]> {
    const listed = await this.#list({ source: await sourceOf(projectKey) });
    return listed.filter(({ key }) => key.projectKey === projectKey && key.subpath === undefined);
  }

  async #list(filter: Params<"session.list">): Promise<Listed[]> {
    const profile = this.#profile;
    const params = { ...filter, profile, include_hidden: true, include_archived: true };
    const listed: Listed[] = [];
    for await (const row of listSessions(this.#client, params)) {
      const metadata =
        row.metadata ??
        (await unlessAbsent(this.#client.call("session.get", { session_id: row.session_id })))
          ?.session.metadata;
      const { key, summary } = fields(metadata?.[CLAUDE_STORE_KEY]) as Partial<Listed>;
      // A branch has its parent's metadata, but none of its entries.
      if (key && row.session_id === (await this.sessionId(key))) {
        listed.push({ key, summary, mtime: row.updated_at });
      }
    }
    return listed;
  }

  /** The SDK's own stores let a key be used again after `delete`. */
  async #createIfDeleted({ projectKey, sessionId, subpath }: SessionKey): Promise<void> {
    const key = { projectKey, sessionId, subpath };
    if (!this.#deleted.has(nameOf(key))) return;
    if (subpath !== undefined) await this.#createIfDeleted({ projectKey, sessionId });
    const { create, ...session } = await this.#target(key);
    await this.#client.call("session.create", { ...session, ...create }).catch((error: unknown) => {
      // One that exists by now takes the append, which also reports any other cause.
      if (!hasKind(error, "conflict")) throw error;
    });
    this.#deleted.delete(nameOf(key));
  }

  async #target(key: SessionKey): Promise<Target> {
    const create = {
      agent: this.#agent,
      source: key.subpath === undefined ? await sourceOf(key.projectKey) : "claude-agent-sdk",
      metadata: { [CLAUDE_STORE_KEY]: { key } },
      parent_session_id: key.subpath && (await this.sessionId({ ...key, subpath: undefined })),
    };
    return { session_id: await this.sessionId(key), profile: this.#profile, create };
  }

  async #inOrder<T>(
    { projectKey, sessionId, subpath }: SessionKey,
    task: (log: EntryLog) => Promise<T>,
  ): Promise<T> {
    if (subpath === "") throw new TurnlogError("badParams", "subpath: expected some text, or none");
    const key = { projectKey, sessionId, subpath };
    const name = nameOf(key);
    const queue = this.#queues.get(name) ?? pLimit(1);
    this.#queues.set(name, queue);
    return queue(async () => {
      try {
        const log =
          this.#logs.get(name) ?? new EntryLog(this.#client, key, await this.#target(key));
        this.#logs.set(name, log);
        return await task(log);
      } finally {
        if (queue.pendingCount === 0) this.#queues.delete(name);
      }
    });
  }
}
