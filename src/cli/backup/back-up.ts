import pLimit from "p-limit";
import { hasKind, TurnlogError } from "../../protocol/errors.ts";
import type { Params, Result } from "../../protocol/methods/index.ts";
import type { Context } from "../connect.ts";
import { type Entry, type Folder, fileFor } from "./folder.ts";
import { overlap } from "./overlap.ts";
import { checkSeal, type Sealed } from "./sealed-file.ts";
import { saveUploads } from "./uploads.ts";

/** How often a session is read again because it was erased on the way. */
const MAX_RESTARTS = 5;
const CHECKS_AT_ONCE = 8;

type Listed = Result<"backup.list">["sessions"][number];

export interface BackupTotals {
  sessions: number;
  /** Those that the folder had already. */
  unchanged: number;
  bytes: number;
}

/** One run of `turnlog backup`. */
export class Backup {
  readonly totals: BackupTotals = { sessions: 0, unchanged: 0, bytes: 0 };
  readonly #context: Context;
  readonly #folder: Folder;

  constructor(context: Context, folder: Folder) {
    this.#context = context;
    this.#folder = folder;
  }

  async run(): Promise<void> {
    const { client, profile } = this.#context;
    const started_at = new Date().toISOString();
    const first = await client.call("backup.list", { profile });
    const { tenant } = await client.call("credential.get", {});
    // An earlier backup is still brought up to date, so that a purge reaches it too.
    if (profile !== undefined && !this.#folder.isClaimed() && (await this.#isEmpty(first))) {
      const message = `--profile: the tenant "${tenant}" has nothing of the profile "${profile}"`;
      throw new TurnlogError("notFound", message);
    }
    await this.#folder.claim({ url: client.url, tenant, profile: profile ?? null });
    try {
      await this.#folder.finish({ version: first.version, started_at }, this.#entries(first));
    } finally {
      await this.#folder.release();
    }
  }

  async #isEmpty(first: Result<"backup.list">): Promise<boolean> {
    for await (const _session of this.#listed(first)) return false;
    for (const part of first.parts) {
      for await (const { text } of this.#pages({ part })) if (text !== "") return false;
    }
    return true;
  }

  async *#entries(first: Result<"backup.list">): AsyncGenerator<Entry> {
    const unseen = await this.#earlierSessions();
    const saving = overlap(this.#listed(first), (each) => this.#session(each, first.version));
    for await (const entry of saving) {
      if (!entry) continue;
      if ("session_id" in entry) unseen.delete(entry.session_id);
      this.totals.sessions += 1;
      yield entry;
    }
    await pLimit(CHECKS_AT_ONCE).map(unseen, (id) => this.#checkDeleted(id));
    for (const part of first.parts) {
      const written = await this.#folder.write(this.#text({ part }), ({ sha256 }) =>
        fileFor("parts", part, sha256),
      );
      yield { part, ...written };
    }
  }

  /** Those of the folder's last finished backup. A damaged index has none, and is written again. */
  async #earlierSessions(): Promise<Set<string>> {
    const earlier = await this.#folder.read().catch(() => undefined);
    const ids = new Set<string>();
    for await (const entry of earlier?.entries() ?? []) {
      if ("session_id" in entry) ids.add(entry.session_id);
    }
    return ids;
  }

  /** The folder may have the only copy of a session that the service no longer lists. */
  async #checkDeleted(session_id: string): Promise<void> {
    const { client, profile } = this.#context;
    let advice = "rebuild the record, which has lost its row";
    try {
      await client.call("backup.read", { session_id, profile });
    } catch (error) {
      if (!hasKind(error, "unknownSession")) throw error;
      if (error.data?.deleted) return;
      advice = "restore this backup, or back up into a new folder";
    }
    throw new TurnlogError(
      "conflict",
      `the session "${session_id}" is gone, and was not deleted, so the backup is left as it was: ${advice}`,
    );
  }

  async *#listed(first: Result<"backup.list">): AsyncGenerator<Listed> {
    const { client, profile } = this.#context;
    for (let page = first; ; ) {
      yield* page.sessions;
      if (page.next_cursor === null) return;
      page = await client.call("backup.list", { profile, cursor: page.next_cursor });
    }
  }

  /** Undefined if it has been deleted since it was listed. */
  async #session(listed: Listed, version: number): Promise<Entry | undefined> {
    const { session_id, profile, depth } = listed;
    const item = { session_id, profile, stamp: listed.stamp };
    try {
      const entry = {
        session_id,
        profile,
        ...(depth > 0 && { depth }),
        ...(await this.#records(item, version)),
      };
      if (listed.files === 0 && item.stamp === listed.stamp) return entry;
      const uploads = await saveUploads(this.#context.client, this.#folder, session_id);
      for (const { size } of uploads) this.totals.bytes += size;
      return uploads.length > 0 ? { ...entry, uploads } : entry;
    } catch (error) {
      if (hasKind(error, "unknownSession")) return undefined;
      if (!(error instanceof TurnlogError)) throw error;
      throw new TurnlogError(error.kind, `session "${session_id}": ${error.message}`, error.data);
    }
  }

  /** Moves the item's `stamp` on, if the session has changed since it was listed. */
  async #records(
    item: Pick<Listed, "session_id" | "profile" | "stamp">,
    version: number,
  ): Promise<Sealed & { file: string }> {
    const { session_id, profile } = item;
    const name = (): string => fileFor("sessions", session_id, `${version}:${item.stamp}`);
    const kept = await checkSeal(this.#folder.path(name())).catch(() => undefined);
    if (kept) {
      this.totals.unchanged += 1;
      this.totals.bytes += kept.bytes;
      return { file: name(), ...kept };
    }
    for (let restarts = 0; ; restarts++) {
      try {
        const text = this.#text({ session_id, profile }, ({ stamp = "" }) => {
          item.stamp = stamp;
        });
        return await this.#folder.write(text, name);
      } catch (error) {
        if (!hasKind(error, "conflict") || restarts === MAX_RESTARTS) throw error;
      }
    }
  }

  async *#text(
    item: Params<"backup.read">,
    onPage?: (page: Result<"backup.read">) => void,
  ): AsyncGenerator<string> {
    for await (const page of this.#pages(item)) {
      onPage?.(page);
      this.totals.bytes += Buffer.byteLength(page.text);
      yield page.text;
    }
  }

  async *#pages(item: Params<"backup.read">): AsyncGenerator<Result<"backup.read">> {
    const { client, profile } = this.#context;
    let cursor: string | null = null;
    do {
      const page: Result<"backup.read"> = await client.call("backup.read", {
        profile,
        ...item,
        cursor,
      });
      yield page;
      cursor = page.next_cursor;
    } while (cursor !== null);
  }
}
