import type {
  AgentInputItem,
  RunContext,
  RunContextAwareSession,
  SessionHistoryRewriteArgs,
  SessionHistoryRewriteAwareSession,
  SessionHistoryTransactionArgs,
  SessionHistoryTransactionAwareSession,
} from "@openai/agents-core";
import pLimit from "p-limit";
import type { Turnlog } from "../../client/index.ts";
import { DEFAULT_NAME } from "../../protocol/access.ts";
import { TurnlogError } from "../../protocol/errors.ts";
import { mintId } from "../../protocol/ids.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { toolPart } from "../../transcript/parts.ts";
import { Unpacker } from "../store/unpacker.ts";
import { type Plan, type Target, write } from "../store/writer.ts";
import { type Author, Edit } from "./edit.ts";
import { itemsOf } from "./stored-items.ts";
import { checkNoTurn, readTail, type Suffix, suffixOf, type Tail } from "./tail.ts";
import { fingerprint, operationOf, stepsOf } from "./transaction.ts";
import { UsageCounter } from "./usage.ts";

const ALL = Number.POSITIVE_INFINITY;

export interface TurnlogSessionOptions {
  client: Turnlog;
  /** Default: a new id. The session is created by its first write. */
  sessionId?: string | undefined;
  /** The end user whose conversation it is. */
  profile?: string | undefined;
  /** For a new session. Default: the start of its first prompt. */
  title?: string | undefined;
  /** For a new session. */
  metadata?: JsonObject | undefined;
  /** Items name no agent and no model, so transcripts and usage reports show these. */
  agent?: string | undefined;
  model?: string | undefined;
}

interface Rewrite {
  /** How many of the newest items the change depends on. With none, it cannot lose a race. */
  reads: number;
  change(edit: Edit, suffix: Suffix): Promise<unknown>;
  context?: RunContext | undefined;
  operation?: () => Promise<Plan["batch"]["operation"]>;
}

/** An OpenAI Agents `Session` whose history is a Turnlog transcript. */
export class TurnlogSession
  implements
    RunContextAwareSession,
    SessionHistoryRewriteAwareSession,
    SessionHistoryTransactionAwareSession
{
  readonly acceptsRunContext = true;
  readonly #client: Turnlog;
  readonly #target: Target;
  readonly #author: Author;
  readonly #usage = new UsageCounter();
  readonly #calls = pLimit(1);
  /** What the last call saw. A write that relies on it says so, and is refused if it is outdated. */
  #tail: Tail | undefined;

  constructor(options: TurnlogSessionOptions) {
    const { client, sessionId = mintId("ses"), profile, title, metadata, agent, model } = options;
    const create = { source: "openai-agents", title, metadata, agent };
    this.#client = client;
    this.#target = { session_id: sessionId, profile, create };
    this.#author = {
      agent: agent ?? DEFAULT_NAME,
      model: { id: model ?? "unknown", providerID: model ? "openai" : "unknown" },
    };
  }

  async getSessionId(): Promise<string> {
    return this.#target.session_id;
  }

  async getItems(limit: number = ALL, context?: RunContext): Promise<AgentInputItem[]> {
    this.#usage.start(context);
    if (!(limit > 0)) return [];
    return this.#calls(async () => {
      this.#tail = undefined;
      const { tail, suffix } = await this.#newest(Math.ceil(limit));
      if (context) await checkNoTurn(this.#client, this.#target, tail);
      return suffix.groups.flat().slice(-limit);
    });
  }

  async addItems(items: AgentInputItem[], context?: RunContext): Promise<void> {
    const added = structuredClone(items);
    if (added.length === 0) return;
    await this.#rewrite({ reads: readsToAdd(added), change: (edit) => edit.add(added), context });
  }

  async popItem(): Promise<AgentInputItem | undefined> {
    let popped: AgentInputItem | undefined;
    const change: Rewrite["change"] = (edit, suffix) => {
      popped = suffix.groups.flat().at(-1);
      return edit.drop(Math.sign(suffix.count), suffix);
    };
    await this.#rewrite({ reads: 1, change });
    return popped;
  }

  async clearSession(): Promise<void> {
    await this.#rewrite({
      reads: 0,
      change: async (edit) => edit.changes.list.push({ op: "clear" }),
    });
  }

  async replaceHistoryWithCompaction(items: AgentInputItem[], context?: RunContext): Promise<void> {
    const history = structuredClone(items);
    await this.#rewrite({ reads: 0, change: (edit) => edit.restart(history), context });
  }

  async applyHistoryMutations(args: SessionHistoryRewriteArgs): Promise<void> {
    const mutations = structuredClone(args.mutations);
    const unpacker = new Unpacker(this.#client, this.#target.session_id);
    const change: Rewrite["change"] = async (edit) => {
      for (const { callId, replacement } of mutations) {
        // The first call with the id is replaced, and any others are removed.
        const unused: AgentInputItem[] = [replacement];
        for (const [index, message] of edit.messages.entries()) {
          if (message.type !== "assistant" || !toolPart(message, callId)) continue;
          const items = (await itemsOf(unpacker, message)).flatMap((item) =>
            item.type === "function_call" && item.callId === callId ? unused.splice(0) : [item],
          );
          await edit.refill(index, items);
        }
      }
    };
    if (mutations.length > 0) await this.#rewrite({ reads: ALL, change });
  }

  async applyHistoryTransaction(
    args: SessionHistoryTransactionArgs,
    context?: RunContext,
  ): Promise<void> {
    const { operationId, expected, added } = stepsOf(args);
    let matches = true;
    const change: Rewrite["change"] = async (edit, suffix) => {
      const actual = suffix.groups.flat().slice(Math.max(0, suffix.count - expected.length));
      matches = (await fingerprint(actual)) === (await fingerprint(expected));
      // A repeat finds its suffix replaced. A batch without changes asks whether this is one.
      if (!matches) return;
      await edit.drop(expected.length, suffix);
      await edit.add(added);
      // Uses up the operation's id even if there are no items.
      edit.changes.list.push({ op: "set" });
    };
    const reads = expected.length || readsToAdd(added);
    const operation = () => operationOf(operationId, args.transaction.type, expected, added);
    const repeated = await this.#rewrite({ reads, change, context, operation });
    if (matches || repeated) return;
    throw new TurnlogError("conflict", "the history does not end with `expectedSuffix`");
  }

  async #newest(count: number): Promise<{ tail: Tail; suffix: Suffix }> {
    const unpacker = new Unpacker(this.#client, this.#target.session_id);
    for (let size = count + 1; ; size *= 4) {
      const tail = this.#tail ?? (await readTail(this.#client, this.#target, size));
      const suffix = await suffixOf(unpacker, tail, count);
      this.#tail = tail.isWhole || suffix.count >= count ? tail : undefined;
      if (this.#tail) return { tail, suffix };
    }
  }

  /** Resolves with whether the operation had been applied before. */
  #rewrite({ reads, change, context, operation: identify }: Rewrite): Promise<boolean> {
    return this.#calls(async () => {
      const operation = await identify?.();
      let isRepeat = false;
      await write(this.#client, this.#target, async (packer, refusal) => {
        if (refusal) this.#tail = undefined;
        const remembered = this.#tail;
        const { tail, suffix } = reads > 0 ? await this.#newest(reads) : UNREAD;
        const edit = new Edit(tail?.messages ?? [], packer, this.#author);
        await change(edit, suffix);
        const { list: changes, replies } = edit.changes;
        // With nothing to change, only a remembered tail or an operation is left to check.
        if (changes.length === 0 && !operation && tail !== remembered) return undefined;
        const charged = this.#usage.charge(context, [...replies.values()]);
        return {
          batch: { changes, expected_seq: tail?.seq, operation },
          done: ({ seq, repeated }) => {
            isRepeat = repeated;
            const isWhole = tail?.isWhole ?? false;
            this.#tail = repeated ? undefined : { seq, messages: edit.messages, isWhole };
            charged();
          },
        };
      });
      return isRepeat;
    });
  }
}

const UNREAD = { tail: undefined, suffix: { from: 0, groups: [], count: 0 } };

/** A prompt starts a message of its own. Anything else may belong to the last one. */
function readsToAdd([first]: AgentInputItem[]): number {
  return !first || ("role" in first && first.role !== "assistant") ? 0 : 1;
}
