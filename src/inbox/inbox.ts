import { DurableObject } from "cloudflare:workers";
import { type Endpoint, newSecret } from "../feed/post.ts";
import { NEVER } from "../platform/alarm.ts";
import type { Env } from "../platform/env.ts";
import { nameParts, objectStub, sessionStub } from "../platform/env.ts";
import { migrate, openDatabase } from "../platform/object-database.ts";
import { perform } from "../platform/operation.ts";
import { Tasks } from "../platform/tasks.ts";
import { atMost } from "../platform/waiting.ts";
import { POOL } from "../protocol/access.ts";
import { logTaskFailure } from "../protocol/failure.ts";
import { DAY_MS } from "../protocol/limits.ts";
import type { CoreResult } from "../protocol/methods/core.ts";
import { recordOf } from "../record/index.ts";
import type { ClaimRequest, Lead } from "./claims.ts";
import { Claims } from "./claims.ts";
import initial from "./migrations/0000_initial.sql";
import { isOffering } from "./offer.ts";
import { Presence } from "./presence.ts";
import type { Hint, Offer } from "./schema.ts";
import { Tickets, ticketPrefix } from "./tickets.ts";
import { wakeAgent } from "./wake-up.ts";
import type { WebhookEndpoint } from "./webhook.ts";
import { Webhook } from "./webhook.ts";
import { WorkerSockets } from "./worker-sockets.ts";

/** How long `agent.list` shows an agent after its last worker. */
const LISTED_MS = 8 * DAY_MS;
/** A worker's first claim waits this long for its agent to be listed. */
const LISTING_WAIT_MS = 500;

/** Who makes a claim: a worker of this inbox, or a pool's that follows a ticket. */
export type Claimant = { worker: string } | { ticket: string };

/**
 * One for each tenant and agent name, and one for each name's pool: tells that agent's workers which
 * sessions wait for them.
 */
export class Inbox extends DurableObject<Env> {
  readonly #tenant: string;
  readonly #agent: string;
  readonly #tasks: Tasks;
  readonly #claims: Claims;
  readonly #tickets: Tickets;
  readonly #presence: Presence;
  readonly #webhook: Webhook;
  readonly #sockets: WorkerSockets;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    const { storage } = ctx;
    [this.#tenant, this.#agent] = nameParts(ctx);
    migrate(storage, [initial]);
    const db = openDatabase(storage);
    this.#tasks = new Tasks(storage);
    this.#claims = new Claims(db);
    this.#presence = new Presence(storage.kv);
    this.#tickets = new Tickets(storage.kv, this.#tenant, {
      oldest: (limit) => this.#claims.oldest(limit),
      send: (keys) => this.#peer(POOL).setTickets(this.#tenant, keys),
    });
    this.#webhook = new Webhook(db, storage.kv, {
      isPool: this.#tenant === POOL,
      call: (hint, endpoint) => this.#wake(hint, endpoint),
      onAccepted: () => this.#presence.note(),
      reschedule: () => this.#tasks.reschedule(),
    });
    this.#sockets = new WorkerSockets(ctx, env, this.#claims, (hint, isRepeat) =>
      this.#turnOf(hint, isRepeat),
    );
    this.#tasks.add("deliveries", this.#webhook);
    this.#tasks.add("tickets", this.#tickets, { isUrgent: true });
    this.#tasks.add("listing", {
      dueAt: () => (this.#sockets.hasAny ? this.#presence.nextEntryAt : NEVER),
      run: async () => {
        this.#sockets.evictSilent();
        if (this.#sockets.hasAny) await this.#presence.enterDaily(() => this.#enter());
      },
    });
  }

  override async fetch(request: Request): Promise<Response> {
    await this.#noteWorker();
    const response = this.#sockets.accept(request);
    this.#tasks.reschedule();
    return response;
  }

  override webSocketMessage(socket: WebSocket, frame: string | ArrayBuffer): Promise<void> {
    return this.#sockets.receive(socket, frame);
  }

  override webSocketClose(socket: WebSocket): void {
    this.#sockets.close(socket);
    this.#presence.note();
  }

  override webSocketError(socket: WebSocket): void {
    this.#sockets.close(socket);
  }

  async offer(offer: Offer): Promise<void> {
    this.#claims.add(offer);
    this.#tasks.reschedule();
    await this.#reviewTickets();
  }

  async withdraw(key: string): Promise<void> {
    this.#claims.remove(key);
    this.#tasks.reschedule();
    await this.#reviewTickets(key);
  }

  async next(request: ClaimRequest, by: Claimant): Promise<Lead | undefined> {
    const isWorker = "worker" in by;
    if (isWorker) await this.#noteWorker(by.worker, request.waitMs);
    const lead = await this.#claims.next(request);
    if (this.#tenant === POOL) return lead;
    const removed = request.passOverMs ? undefined : request.stale;
    if (!isWorker) this.#tickets.follow(by.ticket, lead?.hintKey);
    const reviewing = this.#reviewTickets(removed);
    // A claim that found nothing goes back to the pool, which must not offer it the same ticket.
    if (!isWorker && !lead) await reviewing;
    return lead;
  }

  /** For a pool's inbox. A ticket's `sessionId` is its tenant, which a claim goes to next. */
  setTickets(tenant: string, keys: string[]): void {
    const ticket = { tenant, agent: this.#agent, sessionId: tenant, profile: "", turnId: "" };
    this.#claims.replace(
      ticketPrefix(tenant),
      keys.map((key) => ({ key, ...ticket })),
    );
    this.#tasks.reschedule();
  }

  /** For a pool's webhook and sockets: the turn that a ticket stands for. */
  async turnOfTicket(ticket: string, isRepeat: boolean): Promise<Offer | undefined> {
    const hint = this.#tickets.choose(ticket, isRepeat);
    this.#tickets.follow(ticket, hint?.key);
    this.#reviewTicketsLater();
    return hint && this.#ifWaiting(hint, isRepeat);
  }

  describe(): Pick<
    CoreResult<"agent.list">["agents"][number],
    "workers" | "webhook" | "last_seen_at"
  > {
    return {
      ...this.#presence.describe(this.#sockets.present()),
      webhook: this.#webhook.endpoint !== undefined,
    };
  }

  readWebhook(): WebhookEndpoint | undefined {
    return this.#webhook.endpoint;
  }

  /** Gives the secret, which is kept unless another is given. */
  async setWebhook(
    url: string,
    secret = this.#webhook.endpoint?.secret ?? newSecret(),
  ): Promise<string> {
    this.#webhook.set(url, secret);
    this.#tasks.reschedule();
    await this.#enter();
    return secret;
  }

  async deleteWebhook(): Promise<boolean> {
    const deleted = this.#webhook.delete();
    if (deleted) await this.#enter();
    return deleted;
  }

  override alarm(): Promise<void> {
    return this.#tasks.onAlarm();
  }

  #peer(tenant: string): DurableObjectStub<Inbox> {
    return objectStub<Inbox>(this.env.INBOXES, tenant, this.#agent);
  }

  async #noteWorker(worker?: string, waitMs?: number): Promise<void> {
    this.#presence.note(worker, waitMs);
    if (Date.now() < this.#presence.nextEntryAt) return;
    const entering = this.#presence.enterDaily(() => this.#enter());
    await atMost(
      LISTING_WAIT_MS,
      entering.catch((error: unknown) => logTaskFailure(error, "agents")),
    );
  }

  #turnOf(hint: Hint, isRepeat: boolean): Promise<Offer | undefined> {
    return this.#tenant === POOL
      ? this.#peer(hint.tenant).turnOfTicket(hint.key, isRepeat)
      : this.#ifWaiting(hint, isRepeat);
  }

  async #wake(hint: Hint, endpoint: Endpoint): Promise<string | null | undefined> {
    const turn = await this.#turnOf(hint, hint.deliveries > 0);
    if (!turn) return undefined;
    return perform(sessionStub(this.env, turn.tenant, turn.sessionId), wakeAgent, turn, endpoint);
  }

  #enter(): Promise<void> {
    const until = this.#webhook.endpoint ? Number.MAX_SAFE_INTEGER : Date.now() + LISTED_MS;
    return recordOf(this.env).enterAgent(this.#tenant, this.#agent, until);
  }

  /** Never rejects: the alarm sends what this could not. */
  async #reviewTickets(removed?: string): Promise<void> {
    this.#tickets.review(removed);
    if (this.#tickets.dueAt() === NEVER) return;
    this.#tasks.runUrgent();
    await this.#tasks.awaitUrgent();
  }

  /** For a call from the pool: calling it back would lengthen its chain of calls with each stale ticket. */
  #reviewTicketsLater(removed?: string): void {
    this.#tickets.review(removed);
    this.#tasks.reschedule();
  }

  /** An old hint is checked with its session before anybody is woken for it again. */
  async #ifWaiting(hint: Offer, isOld: boolean): Promise<Offer | undefined> {
    const session = sessionStub(this.env, hint.tenant, hint.sessionId);
    if (!isOld || (await perform(session, isOffering, hint.key))) return hint;
    this.#claims.remove(hint.key);
    this.#reviewTicketsLater(hint.key);
    return undefined;
  }
}
