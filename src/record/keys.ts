import { waitUntil } from "cloudflare:workers";
import { eq, sql } from "drizzle-orm";
import QuickLRU from "quick-lru";
import { atMost } from "../platform/waiting.ts";
import type { Principal } from "../protocol/access.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { logTaskFailure } from "../protocol/failure.ts";
import { present } from "../protocol/json.ts";
import type { RecordDatabase } from "./database.ts";
import { apiKeys } from "./schema.ts";

export type ApiKey = typeof apiKeys.$inferSelect;

// A key counts only for a while after D1 or R2 has vouched for it: D1 by its row, and R2 by holding
// no revocation of it. If neither answers in that time, the key and its tokens get a 503.

const CALL_TRUST_MS = 25_000;
/** Within the minute that is promised for a revocation. */
const SOCKET_TRUST_MS = 2 * CALL_TRUST_MS;
/** A key in use is checked again after this long, so that no call or frame waits for that. */
const REFRESH_MS = 10_000;
const RETRY_MS = 5000;
/** After this long without an answer from D1, R2 is asked too. */
const RECORD_WAIT_MS = 500;
const BUCKET_WAIT_MS = 5000;

interface Known {
  /** Absent if this isolate has only been handed a socket of the key. */
  key?: ApiKey;
  hasEnded: boolean;
  vouchedAt: number;
  askedAt: number;
}

const cache = new QuickLRU<string, Known>({ maxSize: 10_000 });

/** Answers may come in any order, and a key that has ended stays so. */
function note(id: string, { key, hasEnded, vouchedAt }: Omit<Known, "askedAt">): void {
  const known = cache.get(id);
  cache.set(id, {
    key: key ?? known?.key,
    hasEnded: hasEnded || (known?.hasEnded ?? false),
    vouchedAt: Math.max(vouchedAt, known?.vouchedAt ?? 0),
    askedAt: known?.askedAt ?? 0,
  });
}

/** A revocation is also an empty object in R2, for the isolates that cannot reach D1. */
const revocationOf = (id: string): string => `revoked-keys/${id}`;

/** The API keys, of which only hashes are stored. */
export class Keys {
  readonly #db: () => RecordDatabase;
  readonly #bucket: R2Bucket;

  constructor(db: () => RecordDatabase, bucket: R2Bucket) {
    this.#db = db;
    this.#bucket = bucket;
  }

  /** Always asks D1. */
  async read(id: string): Promise<ApiKey | undefined> {
    const [key] = await this.#db().select().from(apiKeys).where(eq(apiKeys.id, id));
    return key;
  }

  /** A key that exists and is not revoked. Only D1 can tell of one that this isolate has not seen. */
  async active(id: string): Promise<ApiKey | undefined> {
    await (cache.get(id)?.key ? this.#ensureVouched(id) : this.#askRecord(id));
    const known = cache.get(id);
    return known?.hasEnded ? undefined : known?.key;
  }

  /** Whether a credential that was accepted earlier has since expired, or been revoked. */
  async hasEnded({
    keyId,
    expiresAt = Number.POSITIVE_INFINITY,
  }: Pick<Principal, "keyId" | "expiresAt">): Promise<boolean> {
    if (expiresAt <= Date.now()) return true;
    if (keyId === undefined) return false;
    await (cache.has(keyId) ? this.#ensureVouched(keyId) : this.#askRecord(keyId));
    return cache.get(keyId)?.hasEnded ?? true;
  }

  /** For an object that is handed a socket, whose key another isolate has just accepted. */
  noteAccepted(id: string): void {
    note(id, { hasEnded: false, vouchedAt: Date.now() - CALL_TRUST_MS });
  }

  /** Whether a frame may pass now, without `hasEnded`. If the key will soon need a check, this starts it. */
  trust(id: string, trustMs = SOCKET_TRUST_MS): boolean {
    const known = cache.get(id);
    const now = Date.now();
    if (!known || known.hasEnded || now - known.vouchedAt >= trustMs) return false;
    if (now - known.vouchedAt >= REFRESH_MS && now - known.askedAt >= RETRY_MS) {
      known.askedAt = now;
      waitUntil(this.#askEither(id));
    }
    return true;
  }

  async store(key: ApiKey): Promise<void> {
    await this.#db().insert(apiKeys).values(key).onConflictDoNothing();
  }

  list(tenant: string | null | undefined): Promise<ApiKey[]> {
    return this.#db()
      .select()
      .from(apiKeys)
      .where(tenant == null ? undefined : eq(apiKeys.tenant, tenant))
      .orderBy(apiKeys.createdAt);
  }

  /** False if there is no such key. */
  async revoke(id: string): Promise<boolean> {
    const [key] = await this.#db()
      .update(apiKeys)
      .set({ revokedAt: sql`coalesce(revoked_at, ${Date.now()})` })
      .where(eq(apiKeys.id, id))
      .returning();
    if (!key) return false;
    note(id, { key, hasEnded: true, vouchedAt: Date.now() });
    await this.#bucket.put(revocationOf(id), "");
    return true;
  }

  /** A database that was taken back in time has forgotten the revocations since, and R2 has not. */
  async restoreRevocations(cursor?: string): Promise<void> {
    const prefix = revocationOf("");
    const page = await this.#bucket.list({ prefix, ...present({ cursor }) });
    const ids = JSON.stringify(page.objects.map(({ key }) => key.slice(prefix.length)));
    await this.#db()
      .update(apiKeys)
      .set({ revokedAt: Date.now() })
      .where(sql`revoked_at is null and id in (select value from json_each(${ids}))`);
    if (page.truncated) await this.restoreRevocations(page.cursor);
  }

  async #ensureVouched(id: string): Promise<void> {
    if (cache.get(id)?.hasEnded || this.trust(id, CALL_TRUST_MS)) return;
    if (await this.#askEither(id)) return;
    throw new TurnlogError("unavailable", "the key cannot be checked for now; repeat the call");
  }

  /** Says whether D1 or R2 answered in time. */
  async #askEither(id: string): Promise<boolean> {
    const answers: Promise<void>[] = [];
    let isAnswered = false;
    const ask = (asking: Promise<void>, waitMs: number): Promise<unknown> => {
      // Dropped with the request, a slow answer would never arrive, nor a revocation with it.
      waitUntil(asking.catch((error: unknown) => logTaskFailure(error, "key")));
      answers.push(asking);
      const first = Promise.any(answers).then(() => {
        isAnswered = true;
      });
      return atMost(waitMs, first);
    };
    await ask(this.#askRecord(id), RECORD_WAIT_MS);
    if (!isAnswered) await ask(this.#askBucket(id), BUCKET_WAIT_MS);
    return isAnswered;
  }

  async #askBucket(id: string): Promise<void> {
    const vouchedAt = Date.now();
    const hasEnded = (await this.#bucket.head(revocationOf(id))) !== null;
    if (cache.has(id)) note(id, { hasEnded, vouchedAt });
  }

  async #askRecord(id: string): Promise<void> {
    const vouchedAt = Date.now();
    const key = await this.read(id);
    if (key) note(id, { key, hasEnded: key.revokedAt !== null, vouchedAt });
    // Not kept, or made-up keys would push the real ones out.
    else cache.delete(id);
  }
}
