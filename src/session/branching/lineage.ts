import { NEVER } from "../../platform/alarm.ts";
import { sessionStub } from "../../platform/env.ts";
import { unwrap } from "../../platform/outcome.ts";
import type { CorePayloads } from "../../protocol/core-events.ts";
import { mintId } from "../../protocol/ids.ts";
import { present } from "../../protocol/json.ts";
import type { Duty } from "../chore.ts";
import type { Draft } from "../draft.ts";
import type { LiveSession } from "../live-session.ts";
import { submit } from "../turn/prompts.ts";

// What a child session tells its parent.

/** The child's duty to have `branch.created` logged by its parent. */
export function parentNotice(child: LiveSession): Duty {
  return {
    dueAt() {
      const { stage, owesParent } = child.journal.now.facts;
      return stage === "open" && owesParent ? 0 : NEVER;
    },
    async run() {
      const { parent_session_id, kind, fork_message_id, profile } = child.state.session;
      const parentSessionId = parent_session_id ?? "";
      const created = {
        childSessionId: child.id,
        parentSessionId,
        kind: kind ?? "branch",
        ...present({ forkPointMessageId: fork_message_id }),
      };
      unwrap(await sessionStub(child.env, child.tenant, parentSessionId).adopt(created, profile));
      child.commit(() => undefined, { facts: { owesParent: false } });
    },
  };
}

export function logChild(draft: Draft, created: CorePayloads["branch.created"]): void {
  draft.onlyOnce("child", created.childSessionId, () => draft.emit("branch.created", created));
}

export interface Merge {
  childSessionId: string;
  /** Tells a retry from a later merge of the same child. */
  identity: string;
  text: string;
  resultJson: string;
  deliver: boolean;
}

export interface Merged {
  text: string;
  message_id: string | null;
  seq: number;
}

/** During a turn the result is a steer, so the agent gets it now, or else as its next prompt. */
export function logMerge(
  draft: Draft,
  { childSessionId, identity, text, resultJson, deliver }: Merge,
): Merged {
  return draft.once("merge", JSON.stringify([childSessionId, identity]), () => {
    const id = deliver && text.trim() ? mintId("msg") : null;
    const metadata = { source: "subagent", childSessionId };
    if (id && draft.turn.current) {
      submit(draft, { text, metadata, message_id: id }, "steer");
    } else if (id) {
      const message = {
        id,
        time: { created: draft.now },
        text,
        description: "Subagent result",
        metadata,
      };
      draft.emit("session.message.appended", { message: { ...message, type: "synthetic" } });
    }
    const parentSessionId = draft.sessionId;
    draft.emit("branch.merged", {
      childSessionId,
      parentSessionId,
      resultJson,
      ...present({ resultMessageId: id }),
    });
    return { text, message_id: id, seq: draft.seq };
  });
}
