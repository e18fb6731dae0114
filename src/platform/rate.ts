import QuickLRU from "quick-lru";
import type { Principal } from "../protocol/access.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Env } from "./env.ts";

/** A credential that has been quiet may make this long's worth of calls at once. */
const BURST_MS = 10_000;
/** A token serves one person, and a key a whole backend. */
const TOKENS_PER_KEY = 10;

/** For each credential, when its calls so far would have ended had they come at the allowed rate. */
const busyUntil = new QuickLRU<string, number>({ maxSize: 10_000 });

/** Zero for no limit. A local service is one isolate, which carries what Cloudflare would spread. */
function keyRate({ TURNLOG_RATE_LIMIT, TURNLOG_LOCAL }: Env): number {
  const rate = Number(TURNLOG_RATE_LIMIT || Number.NaN);
  if (rate >= 0) return rate;
  return TURNLOG_LOCAL === "true" ? 0 : LIMITS.callsPerSecond;
}

export const credentialId = ({ kind, keyId, tokenId }: Principal): string =>
  tokenId ?? keyId ?? kind;

/** Counts a call in this isolate's memory, so it costs no I/O, and refuses one past the rate. */
export function countCall(env: Env, principal: Principal): void {
  const max = keyRate(env) / (principal.kind === "token" ? TOKENS_PER_KEY : 1);
  if (max === 0) return;
  const credential = credentialId(principal);
  const now = Date.now();
  const until = busyUntil.get(credential) ?? 0;
  // No call takes it this far ahead, so the clock has been set back.
  const from = until > now + BURST_MS + 1000 / max ? now : Math.max(until, now);
  if (from - now >= BURST_MS) {
    throw new TurnlogError(
      "rateLimited",
      `this credential is over the limit of ${max} calls a second (callsPerSecond)`,
      { limit: "callsPerSecond", max, retry_after_ms: Math.floor(from - now - BURST_MS) + 1 },
    );
  }
  busyUntil.set(credential, from + 1000 / max);
}
