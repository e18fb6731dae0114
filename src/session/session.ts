import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import { attempt, type Outcome } from "../platform/outcome.ts";
import { type Body, bodyOf, gathered, streamOf } from "../platform/reply.ts";
import type { Principal, Reach } from "../protocol/access.ts";
import type { CorePayloads } from "../protocol/core-events.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { PAGE_LENGTH } from "../protocol/limits.ts";
import type { Cursor } from "../protocol/subscription.ts";
import type { SessionKey } from "../record/database.ts";
import { logChild, logMerge, type Merge, type Merged } from "./branching/lineage.ts";
import { type BranchPage, type BranchRange, branchPage, branchRange } from "./branching/source.ts";
import { eventLines } from "./event-reads.ts";
import { type BranchOrder, becomeBranch } from "./handlers/branching.ts";
import { type Purged, purge } from "./handlers/deletion.ts";
import { handle } from "./handlers/index.ts";
import { type Activity, activityOf } from "./hermes/activity.ts";
import { eventDetail } from "./hermes/replay.ts";
import { Holder } from "./holder.ts";
import { answerCalls } from "./http-calls.ts";
import type { LiveSession } from "./live-session.ts";
import { introduce } from "./new-session.ts";
import { offerKey } from "./offers.ts";
import { outlineOf, type Selection, selectedLines } from "./outline-reads.ts";
import { type Rebuilt, rebuildRecord } from "./rebuild.ts";
import { answerSocket } from "./socket-calls.ts";
import type { Cut } from "./store/checkpoint.ts";
import { savedFile } from "./transfer/saved-file.ts";
import { closeSession } from "./turn/user-commands.ts";

/** What the Worker puts in the URL of a socket's upgrade, as JSON. */
export interface Subscription {
  principal: Principal;
  cursor: Cursor;
}

/** One session. Only the Worker and other objects can reach it, and they have checked the caller. */
export class Session extends DurableObject<Env> {
  readonly #holder = new Holder(this.ctx, this.env);

  override async fetch(request: Request): Promise<Response> {
    if (request.method === "POST")
      return answerCalls(request, (call) => handle(this.#holder, call));
    const { principal, cursor }: Subscription = JSON.parse(
      new URL(request.url).searchParams.get("for") ?? "",
    );
    const outcome = await attempt("subscribe", async () => {
      const session = this.#require(principal);
      const wasLive = session.viewers.hasAny;
      const socket = session.viewers.accept(principal, cursor);
      session.reschedule();
      if (!wasLive) await this.#livenessChanged(session);
      return socket;
    });
    if ("error" in outcome) return Response.json(outcome.error, { status: 400 });
    return new Response(null, { status: 101, webSocket: outcome.value });
  }

  override webSocketMessage(socket: WebSocket, frame: string | ArrayBuffer): Promise<void> {
    return answerSocket(this.#holder, socket, frame);
  }

  override async webSocketClose(socket: WebSocket): Promise<void> {
    // The runtime does not answer a hibernatable socket's close frame, and the client waits for that.
    socket.close(1000);
    const { session } = this.#holder;
    session?.viewers.remove(socket);
    if (!session || session.viewers.hasAny) return;
    if (session.state.session.close_on_disconnect)
      await this.#holder.visible({})?.write(closeSession);
    await this.#livenessChanged(session);
  }

  override webSocketError(socket: WebSocket): Promise<void> {
    return this.webSocketClose(socket);
  }

  override async alarm(): Promise<void> {
    await this.#holder.session?.ring();
  }

  // For the calls across sessions.

  flush(): Promise<Outcome<void>> {
    return attempt("flush", () => this.#holder.session?.outbox.flush());
  }

  eventsAt(principal: Principal, seqs: number[]): Promise<Outcome<Body>> {
    return attempt("eventsAt", () =>
      bodyOf(eventLines(this.#holder.visible(principal)?.journal, seqs)),
    );
  }

  rebuildRecord(key?: SessionKey): Promise<Outcome<Rebuilt>> {
    return attempt("rebuildRecord", () => rebuildRecord(this.#holder, key));
  }

  purge(principal: Principal, before: number | undefined): Promise<Outcome<Purged>> {
    return attempt("purge", () => purge(this.#holder, principal, before));
  }

  activity(principal: Principal): Promise<Outcome<Activity | null>> {
    return attempt("activity", () => {
      const session = this.#holder.visible(principal);
      return session ? activityOf(session, principal, this.ctx.storage.sql.databaseSize) : null;
    });
  }

  // For Hermes' gateway and downloads.

  /** An `EventDetail` as JSON. */
  eventDetail(principal: Principal, endings: number[]): Promise<Outcome<string>> {
    return attempt("eventDetail", () =>
      JSON.stringify(eventDetail(this.#require(principal).journal, principal, endings)),
    );
  }

  savedFile(epoch: string): Promise<Outcome<Body>> {
    return attempt("savedFile", () => savedFile(this.#require({}), epoch));
  }

  // For translations.

  /** Its `Outline` as JSON. */
  outline(reach: Reach): Promise<Outcome<string>> {
    return attempt("outline", () => JSON.stringify(outlineOf(this.#require(reach).journal)));
  }

  lines(reach: Reach, selection: Selection): Promise<Outcome<ReadableStream<Uint8Array>>> {
    return attempt("lines", () =>
      streamOf(gathered(selectedLines(this.#require(reach).journal, selection), PAGE_LENGTH)),
    );
  }

  // For the inbox.

  isOffering(key: string): boolean {
    const { session } = this.#holder;
    return session !== undefined && offerKey(session.state.turn) === key;
  }

  // Between parents and children.

  /** Its `SessionInfo` as JSON, once its title is settled. */
  describe(principal: Principal): Promise<Outcome<string>> {
    return attempt("describe", async () => {
      const session = this.#require(principal);
      await introduce(session);
      return JSON.stringify(session.state.session);
    });
  }

  becomeBranch(order: BranchOrder): Promise<Outcome<Body>> {
    return attempt("becomeBranch", () => becomeBranch(this.#holder, order));
  }

  branchRange(cut: Cut, profile: string): Promise<Outcome<BranchRange>> {
    return attempt("branchRange", () => branchRange(this.#require({ profile }).journal, cut));
  }

  branchPage(range: BranchRange, after: number): Promise<Outcome<BranchPage | null>> {
    return attempt("branchPage", () => branchPage(this.#require({}).journal, range, after));
  }

  adopt(created: CorePayloads["branch.created"], profile: string): Promise<Outcome<void>> {
    return attempt("adopt", () =>
      this.#holder.visible({ profile })?.write((draft) => logChild(draft, created)),
    );
  }

  takeMerge(principal: Principal, merge: Merge): Promise<Outcome<Merged>> {
    return attempt("takeMerge", () =>
      this.#require(principal).write((draft) => logMerge(draft, merge)),
    );
  }

  #require(reach: Reach): LiveSession {
    const session = this.#holder.visible(reach);
    if (session) return session;
    throw new TurnlogError("unknownSession", "there is no such session");
  }

  /** A session with a turn is live with or without sockets. */
  async #livenessChanged(session: LiveSession): Promise<void> {
    if (session.state.turn.current) return;
    session.touch();
    await session.announced();
  }
}
