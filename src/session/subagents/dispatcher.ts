import pLimit from "p-limit";
import { NEVER } from "../../platform/alarm.ts";
import { operation, perform } from "../../platform/operation.ts";
import type { Task } from "../../platform/task.ts";
import type { Principal } from "../../protocol/access.ts";
import { isClientError, TurnlogError } from "../../protocol/errors.ts";
import type { KnownEvent } from "../../protocol/events.ts";
import type { Prompt } from "../../protocol/methods/prompts.ts";
import type { Delegation, SessionInfo } from "../../protocol/state.ts";
import { fitTitle } from "../../transcript/title.ts";
import { inherited, newInfo } from "../creation/new-session.ts";
import { filesNamedIn, shareFiles } from "../files/sharing.ts";
import type { LiveSession } from "../live-session.ts";
import type { SessionSlot } from "../session-slot.ts";
import type { FileRow } from "../store/files.ts";
import { type BusySubagents, busySubagents, SUBAGENTS } from "../turn/busy-subagents.ts";
import { endDelegation } from "../turn/delegations.ts";
import { interrupt } from "../turn/endings.ts";
import { begin } from "../turn/prompts.ts";
import { asParent, type Parent, subagentOf } from "./kinship.ts";
import { sendReport } from "./reports.ts";

export const PEERS_AT_ONCE = 6;

interface Birth {
  tenant: string;
  info: SessionInfo;
  prompt: Prompt;
  files: FileRow[];
  depth: number;
}

/** A token's rights, by which a child that was deleted is not made again. */
const creator = (tenant: string): Principal => ({ kind: "token", tenant, scope: "agent" });

/** The child is absent until it has its files and its prompt. A repeat changes nothing. */
export const startSubagent = operation(
  "startSubagent",
  async (slot: SessionSlot, { tenant, info, prompt, files, depth }: Birth) => {
    const child =
      slot.session ??
      slot.create(creator(tenant), info, { stage: "filling", owesParent: true, depth });
    if (child.journal.current.lifecycle.origin.kind === "restore") {
      throw new TurnlogError("unavailable", "the subagent is being restored");
    }
    if (child.stage === "filling") await shareFiles(child, files);
    // The parent may have missed its report, as when the two were restored from a backup.
    if (child.stage !== "filling") return sendReport(child);
    child.commit((draft) => begin(draft, prompt), { lifecycle: { stage: "open" } });
    await child.awaitVisible();
  },
);

export const stopSubagent = operation(
  "stopSubagent",
  async (slot: SessionSlot, parent: Parent, byCustomer: boolean) => {
    const child = subagentOf(slot, parent);
    await child?.write(
      { ...creator(child.tenant), ...(byCustomer && { scope: "chat" }) },
      interrupt,
    );
  },
);

/** The parent's task: starts the subagents that its turn delegated to, and stops those that it must. */
export class Dispatcher implements Task {
  readonly #parent: LiveSession;
  /** Forgotten on waking, when each is started again to no effect. */
  readonly #started = new Set<string>();

  constructor(parent: LiveSession) {
    this.#parent = parent;
  }

  get #unstarted(): Delegation[] {
    const { delegations = [] } = this.#parent.state.turn.current ?? {};
    return delegations.filter(({ session_id, ended }) => !ended && !this.#started.has(session_id));
  }

  get #stopping(): string[] {
    const kept = this.#parent.journal.receipts.cached.get<BusySubagents>(SUBAGENTS);
    return kept?.stopping ?? [];
  }

  dueAt(): number {
    if (this.#parent.stage !== "open") return NEVER;
    return this.#unstarted.length + this.#stopping.length > 0 ? 0 : NEVER;
  }

  /** One run at a time, so no stop overtakes the start of its child. */
  async run(): Promise<void> {
    const limit = pLimit(PEERS_AT_ONCE);
    while (this.dueAt() === 0) {
      await limit.map(this.#stopping, (id) => this.#stop(id));
      await limit.map(this.#unstarted, (delegation) => this.#start(delegation));
    }
  }

  async #stop(id: string): Promise<void> {
    const { byCustomer = false } = busySubagents(this.#parent.journal.draft());
    await perform(this.#parent.peer(id), stopSubagent, asParent(this.#parent), byCustomer);
    if (this.#parent.stage === "deleting") return;
    this.#parent.commit((draft) => {
      const kept = busySubagents(draft);
      draft.receipts.set(SUBAGENTS, {
        ...kept,
        stopping: kept.stopping.filter((each) => each !== id),
      });
    });
  }

  async #start({ session_id: id, seq }: Delegation): Promise<void> {
    const parent = this.#parent;
    parent.requireStored();
    const { journal, tenant } = parent;
    const json = journal.log.at([seq]).next().value?.json ?? "";
    const { agent, prompt, title }: KnownEvent<"session.subagent.started">["payload"] =
      JSON.parse(json).payload;
    const own = { agent, kind: "subagent", title: fitTitle(title) } as const;
    try {
      await perform(parent.peer(id), startSubagent, {
        tenant,
        info: newInfo(id, creator(tenant), inherited(parent.state.session), own),
        prompt,
        files: filesNamedIn(journal.files, json),
        depth: (journal.current.lifecycle.depth ?? 0) + 1,
      });
    } catch (cause) {
      if (!isClientError(cause)) throw cause;
      const error = { type: cause.kind, message: cause.message };
      parent.commit((draft) => endDelegation(draft, id, { outcome: "failed", text: "", error }));
    }
    this.#started.add(id);
  }
}
