import pLimit from "p-limit";
import type { Env } from "../platform/env.ts";
import { sessionStub } from "../platform/env.ts";
import { perform } from "../platform/operation.ts";
import type { SessionKey } from "../record/index.ts";
import { type Catalog, recordOf } from "../record/index.ts";
import { flush, ignoreIfLasting } from "../session/outbox/operations.ts";
import { AT_ONCE } from "./forward.ts";
import type { Caller } from "./handlers/handler.ts";

/** Keeps a read within a request's allowance of subrequests. */
const MAX_FLUSHES = 900;

type Reader = Pick<Caller, "env" | "principal">;

export async function flushAll(env: Env, behind: SessionKey[]): Promise<void> {
  await pLimit(AT_ONCE).map(behind, ({ tenant, id }) =>
    perform(sessionStub(env, tenant, id), flush).catch(ignoreIfLasting),
  );
}

/** The record as the caller may see it, once it has every acknowledged write of these sessions, or of all. */
export async function currentCatalog(
  { env, principal }: Reader,
  among?: string[],
): Promise<Catalog> {
  const catalog = recordOf(env).catalog(principal);
  const behind = await catalog.behind(among, MAX_FLUSHES);
  await flushAll(
    env,
    behind.map((id) => ({ tenant: principal.tenant, id })),
  );
  return catalog;
}

/** `currentCatalog`, for a call whose params may name one session, or every tenant. */
export async function catalogFor(
  caller: Reader,
  { session_id, all_tenants }: { session_id?: string | null; all_tenants?: boolean | null },
): Promise<Catalog> {
  if (!all_tenants) return currentCatalog(caller, session_id == null ? undefined : [session_id]);
  const catalog = recordOf(caller.env).catalog(caller.principal, true);
  await flushAll(caller.env, await catalog.behindEverywhere(MAX_FLUSHES));
  return catalog;
}
