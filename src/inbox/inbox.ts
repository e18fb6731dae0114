import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import { migrate, openDatabase } from "../platform/object-database.ts";
import type { Result } from "../protocol/methods/index.ts";
import { type ClaimRequest, Claims, type Lead } from "./claims.ts";
import initial from "./migrations/0000_initial.sql";
import type { Offer } from "./schema.ts";
import { Webhook } from "./webhook.ts";

/** One for each tenant and agent name: tells that agent's workers which sessions wait for them. */
export class Inbox extends DurableObject<Env> {
  readonly #claims: Claims;
  readonly #webhook: Webhook;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, [initial]);
    const db = openDatabase(ctx.storage);
    this.#claims = new Claims(db);
    this.#webhook = new Webhook(db, ctx.storage, env);
  }

  offer(offer: Offer): void {
    this.#claims.add(offer);
    this.#webhook.deliverDue();
  }

  withdraw(key: string): void {
    this.#claims.remove(key);
  }

  next(request: ClaimRequest): Promise<Lead | undefined> {
    return this.#claims.next(request);
  }

  setWebhook(url: string, rotate: boolean): string {
    return this.#webhook.set(url, rotate);
  }

  getWebhook(): Result<"webhook.get"> {
    return this.#webhook.describe();
  }

  deleteWebhook(): boolean {
    return this.#webhook.delete();
  }

  override alarm(): void {
    this.#webhook.ring();
  }
}
