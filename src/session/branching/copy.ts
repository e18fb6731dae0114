import { NEVER } from "../../platform/alarm.ts";
import { perform } from "../../platform/operation.ts";
import type { Task } from "../../platform/task.ts";
import { isClientError, TurnlogError } from "../../protocol/errors.ts";
import type { Message } from "../../protocol/messages.ts";
import { freeze } from "../../transcript/settle.ts";
import { shareFiles } from "../files/sharing.ts";
import type { LiveSession } from "../live-session.ts";
import type { Cut } from "../store/checkpoint.ts";
import type { BranchPage } from "./source.ts";
import { branchPage, branchRange } from "./source.ts";
import { copyPieces } from "./store-pieces.ts";

/** The caller normally sees the copy through; the alarm takes over after this long. */
const TAKEOVER_MS = 2000;
const MAX_RESTARTS = 5;

/** The child's side of a branch: pulls the parent's history in pages, and is absent until the last. */
export class BranchCopy implements Task {
  readonly #child: LiveSession;
  readonly #giveUp: () => Promise<void>;
  #running: Promise<void> | undefined;

  constructor(child: LiveSession, giveUp: () => Promise<void>) {
    this.#child = child;
    this.#giveUp = giveUp;
  }

  get #cut(): Cut | undefined {
    const { stage, origin } = this.#child.journal.current.lifecycle;
    return stage === "filling" && origin.kind === "branch" ? origin.cut : undefined;
  }

  dueAt(): number {
    return this.#cut ? this.#child.state.session.created_at + TAKEOVER_MS : NEVER;
  }

  run(): Promise<void> {
    return this.finish();
  }

  /** Calls that overlap share one copy. */
  finish(): Promise<void> {
    this.#running ??= this.#copy().finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  async #copy(): Promise<void> {
    const cut = this.#cut;
    if (!cut) return;
    try {
      for (let restarts = 0; restarts <= MAX_RESTARTS; restarts++)
        if (await this.#pull(cut)) return;
      throw new TurnlogError("busy", "the parent kept being rewritten while it was copied");
    } catch (error) {
      // The parent, or the place to branch at, is gone: no retry could finish this copy.
      if (isClientError(error)) await this.#giveUp();
      throw error;
    }
  }

  /** False if the parent was rewritten on the way. */
  async #pull(cut: Cut): Promise<boolean> {
    const child = this.#child;
    const parent = child.peer(child.state.session.parent_session_id ?? "");
    const range = await perform(parent, branchRange, cut, child.state.session.profile);
    if (child.journal.current.counters.settled > 0) child.eraseLog();
    for (let after: number | null = 0; after !== null; ) {
      const page: BranchPage | null = await perform(parent, branchPage, range, after);
      if (!page) return false;
      const messages: Message[] = await new Response(page.json).json();
      const isLast = page.next === null;
      if (!(await copyPieces(child, parent, page.pieces))) return false;
      await shareFiles(child, page.files);
      // The parent must have outlasted the new holds. For other pages, reading the next shows that.
      if (isLast && page.files.length > 0) {
        if (!(await perform(parent, branchPage, range, range.staffThrough))) return false;
      }
      child.commit(
        (draft) => {
          for (const message of messages) {
            draft.emit("session.message.appended", {
              message: freeze(message, draft.now),
              copied: true,
            });
          }
          if (isLast && draft.state.session.fork_message_id !== range.lastId) {
            draft.emit("session.updated", { changes: { fork_message_id: range.lastId } });
          }
        },
        isLast ? { lifecycle: { stage: "open" } } : undefined,
      );
      after = page.next;
    }
    return true;
  }
}
