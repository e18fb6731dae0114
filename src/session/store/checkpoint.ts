import type { ExportInfo } from "../../protocol/methods/sessions.ts";
import type { Head } from "../draft.ts";

/** Where a branch ends; the whole transcript if nothing is set. */
export interface Cut {
  messageId?: string;
  beforeMessageId?: string;
  count?: number;
}

type Origin =
  | { kind: "new" }
  | { kind: "branch"; cut: Cut }
  | { kind: "import"; key: string | null; info: ExportInfo; received: number; throughSeq: number };

/** What no event says about a session. */
export interface Facts {
  tenant: string;
  /** A session is absent to callers unless it is `open`. */
  stage: "filling" | "open" | "deleting";
  origin: Origin;
  /** Whether its parent has yet to log `branch.created`. */
  owesParent: boolean;
}

/** The numbers that any commit may move. They ride on the commit's log row, and so cost no write. */
export interface Tally extends Pick<Head, "seq" | "lease"> {
  commit: number;
  /** Events in the log, without deltas. */
  settled: number;
  /** Rises with every change that the D1 record must get. */
  version: number;
  changedAt: number;
  /** Like `changedAt`, but settings do not count. */
  activeAt: number;
  /** Characters logged since the checkpoint. */
  tail: number;
}

/** The session as of one `seq`. Waking replays only what came after it. */
export interface Checkpoint extends Pick<Head, "state" | "epoch" | "secrets"> {
  facts: Facts;
  tally: Tally;
  /** How many of Hermes' rows the saved messages show as. */
  rows: number;
  /** The estimated tokens of the saved messages. */
  tokens: number;
  preview: { text: string; position: number } | null;
  /** Rises whenever a settled message is changed or removed, which spoils a read in progress. */
  rewrites: number;
  /** The size of the message being streamed when the checkpoint was made. */
  heldLength: number;
  /** The log was erased up to this `seq`. */
  erasedThrough: number;
  /** The end of the last turn, after which its deltas may be dropped. */
  lastEnding: { seq: number; at: number } | null;
}
