import type { SessionHeader } from "../../protocol/backup-records.ts";
import type { ExportedSession, ExportInfo } from "../../protocol/methods/sessions.ts";
import type { UsageTotals } from "../../protocol/state.ts";
import type { Head } from "../draft.ts";

/** Where a branch ends; the whole transcript if nothing is set. */
export interface Cut {
  messageId?: string;
  beforeMessageId?: string;
  /** System messages and hidden prompts past the cut are copied too. */
  keepsForStaff?: boolean;
}

export interface ImportOrigin {
  kind: "import";
  key: string | null;
  info: ExportInfo;
  /** Absent unless the file is an export of Turnlog 0.2 or later. */
  session?: ExportedSession;
  /** What the messages that have come used. */
  usage?: UsageTotals;
  /** How many messages have come. */
  received: number;
  throughSeq: number;
}

/** Only while a session is being restored. It then takes the origin that its backup gives. */
export interface RestoreOrigin {
  kind: "restore";
  header: SessionHeader;
  /** Names the text that it is made from. */
  digest: string;
  /** How much of that text has come, in UTF-16 units and in whole lines. */
  received: number;
  lines: number;
}

type Origin = { kind: "new" } | { kind: "branch"; cut: Cut } | ImportOrigin | RestoreOrigin;

/** Whose a session is, where it came from and how far it has got. No event says any of this. */
export interface Lifecycle {
  tenant: string;
  /** A session is absent to callers unless it is `open`. */
  stage: "filling" | "open" | "deleting";
  origin: Origin;
  /** Whether its parent has yet to log `branch.created`. */
  owesParent: boolean;
  /** Set on a subagent that `turn.delegate` made: 1 for the child of any other session. */
  depth?: number;
  /** Keys its entries in the ledger. A later session under the same id has another. */
  ledgerOrigin: string;
  /** When this service made it, whatever its `created_at` says. Version 0.1.0 kept none. */
  madeAt?: number;
  /** When it was deleted, unless it was never open. */
  deletedAt?: number;
  /** Of the params that created it, so that a retry is told from another request. */
  requestDigest?: string;
  restored?: {
    /** Of the backup that it came from. */
    stamp: string;
    at: number;
    /** The spend up to this `seq` is in the ledger that came with it, under an earlier origin. */
    countedThrough: number;
  };
}

/**
 * The position in the log, the lease and the clocks. Nearly every commit moves some of them, and a
 * row of their own would double its billed writes, so each commit's log row carries a copy. Waking
 * takes the copy with the highest `commit`.
 */
export interface Counters extends Pick<Head, "seq" | "lease"> {
  commit: number;
  /** Events in the log, without deltas. */
  settled: number;
  /** Rises with every change that the D1 record must get. */
  version: number;
  changedAt: number;
  /** The `seq` of the last event that a feed or a budget would be told of. */
  notable?: number;
  /** Like `changedAt`, but settings do not count. */
  activeAt: number;
  /** Characters logged since the checkpoint. */
  tail: number;
}

export function headOf({ state, epoch, secrets, counters, lifecycle }: Checkpoint): Head {
  const { seq, lease } = counters;
  return { state, epoch, secrets, seq, lease, restoredAt: lifecycle.restored?.at };
}

/** The session as of one `seq`. Waking replays only what came after it. */
export interface Checkpoint extends Pick<Head, "state" | "epoch" | "secrets"> {
  lifecycle: Lifecycle;
  counters: Counters;
  /** How many of the saved messages lists count. */
  messageCount: number;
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
