import { flushAll } from "./api/current-catalog.ts";
import { eraseIdle } from "./api/purge.ts";
import { hermesFeatures } from "./dialects/hermes/object/features.ts";
import { makaioFeature } from "./dialects/makaio/object-handlers.ts";
import { opencodeFeature } from "./dialects/opencode/object-reads.ts";
import type { Env } from "./platform/env.ts";
import { MoverObject } from "./record/index.ts";
import { CORE_FEATURES } from "./session/core-features.ts";
import { Router } from "./session/router.ts";
import { SessionObject } from "./session/session-object.ts";
import { TenantObject } from "./tenant/tenant.ts";

export { app as default } from "./app.ts";
export { Feed } from "./feed/feed.ts";
export { Inbox } from "./inbox/inbox.ts";

const router = new Router([...CORE_FEATURES, ...hermesFeatures, makaioFeature, opencodeFeature]);

export class Session extends SessionObject {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env, router);
  }
}

export class Tenant extends TenantObject {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env, (tenant, before) => eraseIdle(env, tenant, before));
  }
}

export class Mover extends MoverObject {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env, (keys) => flushAll(env, keys));
  }
}
