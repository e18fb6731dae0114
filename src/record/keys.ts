import { waitUntil } from "cloudflare:workers";
import { eq, sql } from "drizzle-orm";
import { atMost } from "../platform/waiting.ts";
import type { Principal } from "../protocol/access.ts";
import { logFailure } from "../protocol/failure.ts";
import { openRecord, type RecordDatabase } from "./database.ts";
import { apiKeys } from "./schema.ts";

export type ApiKey = typeof apiKeys.$inferSelect;

/** With a socket's own interval, this keeps a revocation within its promised minute. */
const TRUST_MS = 25_000;
const REFRESH_WAIT_MS = 500;
const RETRY_MS = 5000;
export const CACHED_KEYS = 10_000;

const cache = new Map<string, { key: ApiKey; until: number }>();

export async function readKey(db: RecordDatabase, id: string): Promise<ApiKey | undefined> {
  const [key] = await db.select().from(apiKeys).where(eq(apiKeys.id, id));
  return key;
}

/**
 * A key that exists and is not revoked. While D1 is slow or down, a key that this isolate has seen
 * stays as it was last seen, so that the record's trouble fails no append.
 */
export async function activeKey(binding: D1Database, id: string): Promise<ApiKey | undefined> {
  const refresh = async (): Promise<void> => {
    const until = Date.now() + TRUST_MS;
    const key = await readKey(openRecord(binding), id);
    if (cache.size >= CACHED_KEYS) cache.clear();
    if (key) cache.set(id, { key, until });
    else cache.delete(id);
  };
  const known = cache.get(id);
  if (!known) {
    await refresh();
  } else if (known.until <= Date.now()) {
    const refreshing = refresh().catch((error: unknown) => logFailure(error, { chore: "key" }));
    // Dropped with the request, a slow answer would never arrive, nor a revocation with it.
    waitUntil(refreshing);
    await atMost(REFRESH_WAIT_MS, refreshing);
    known.until = Date.now() + RETRY_MS;
  }
  const key = cache.get(id)?.key;
  return key?.revokedAt === null ? key : undefined;
}

/** Whether a credential that was accepted earlier has since expired, or been revoked. */
export async function hasEnded(
  binding: D1Database,
  { keyId, expiresAt = Number.POSITIVE_INFINITY }: Pick<Principal, "keyId" | "expiresAt">,
): Promise<boolean> {
  return expiresAt <= Date.now() || (keyId !== undefined && !(await activeKey(binding, keyId)));
}

export async function storeKey(db: RecordDatabase, key: ApiKey): Promise<void> {
  await db.insert(apiKeys).values(key).onConflictDoNothing();
}

export function listKeys(db: RecordDatabase, tenant: string | null | undefined): Promise<ApiKey[]> {
  return db
    .select()
    .from(apiKeys)
    .where(tenant == null ? undefined : eq(apiKeys.tenant, tenant))
    .orderBy(apiKeys.createdAt);
}

/** False if there is no such key. */
export async function revokeKey(db: RecordDatabase, id: string): Promise<boolean> {
  const [key] = await db
    .update(apiKeys)
    .set({ revokedAt: sql`coalesce(revoked_at, ${Date.now()})` })
    .where(eq(apiKeys.id, id))
    .returning();
  if (key) cache.set(id, { key, until: Number.POSITIVE_INFINITY });
  return key !== undefined;
}
