import { digestOf } from "../../platform/digest.ts";
import { openDatabase } from "../../platform/object-database.ts";
import { interpreted } from "../../protocol/event-kinds.ts";
import type { KnownEvent, SessionEvent } from "../../protocol/events.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Message } from "../../protocol/messages.ts";
import { oldFlagsOf } from "../../transcript/old-flags.ts";
import { isCounted } from "../../transcript/parts.ts";
import type { Checkpoint, Counters, Lifecycle } from "./checkpoint.ts";
import { linesOf } from "./log.ts";
import tables from "./migrations/0001_format_2.sql";
import { LASTING_RECEIPT, RECEIPTS_DUE, receiptExpiry } from "./receipts.ts";
import { Spill } from "./spill.ts";
import { Values } from "./values.ts";

// Takes a session that version 0.1.0 stored to format 2. It runs in one transaction when the object
// wakes, so a crash leaves format 1 whole. It names columns in SQL of its own, since later formats
// will change the schema that the rest of the store uses.

const OLD_FLAG = '"display_kind"';

interface Store {
  sql: SqlStorage;
  spill: Spill;
}

/** A table's rows in order, a few at a time. `save` replaces a row's JSON. */
function* rowsOf({ sql, spill }: Store, table: string, key: string) {
  const select = `select ${key} as key, body, body as cell from ${table} where ${key} > ? order by ${key} limit ?`;
  const batch = (after: number, limit: number) =>
    sql.exec<{ key: number; body: string; cell: string }>(select, after, limit).toArray();
  for (const row of spill.scan(0, batch, (each) => each.key)) {
    const save = (json: string): void => {
      spill.free(row.cell);
      sql.exec(`update ${table} set body = ? where ${key} = ?`, spill.store(json), row.key);
    };
    yield { key: row.key, body: row.body, save };
  }
}

/** The agent and model that steps' endings named in place of their starts', by the starts' `seq`. */
function renamedSteps(store: Store): Map<number, object> {
  const renamed = new Map<number, object>();
  let start: KnownEvent<"session.step.started"> | undefined;
  let position = 0;
  for (const { json, type } of rowsOf(store, "log", "seq").flatMap(linesOf)) {
    if (type === "session.step.started") {
      start = JSON.parse(json);
      if (start && !start.payload.firstOrdinal) position = start.seq;
      renamed.delete(position);
    } else if (type === "session.step.ended" || type === "session.step.failed") {
      const { agent, model } = JSON.parse(json).payload;
      const isSame =
        digestOf([agent, model]) === digestOf([start?.payload.agent, start?.payload.model]);
      if (!isSame) renamed.set(position, { agent, model });
    }
  }
  return renamed;
}

/** Gives the events their flags, and returns those by the `seq` of the event. */
function flagEvents(store: Store): Map<number, object> {
  const flagged = new Map<number, object>();
  let typeBefore = "";
  for (const { body, save } of rowsOf(store, "log", "seq")) {
    if (!body.includes(OLD_FLAG)) {
      typeBefore = linesOf({ body }).at(-1)?.type ?? "";
      continue;
    }
    const events: SessionEvent[] = JSON.parse(`[${body}]`);
    for (const stored of events) {
      const event = interpreted(stored);
      const flag = (holder: JsonObject, isCorrection: boolean): void => {
        const flags = oldFlagsOf(holder, isCorrection);
        flagged.set(stored.seq, flags);
        Object.assign(holder, flags);
      };
      if (event?.type === "user_message.sent") flag(event.payload, false);
      if (event?.type === "session.message.appended") flag(event.payload.message, true);
      if (event?.type === "session.prompt.delivered") {
        // A real correction is delivered straight after its agent has acknowledged it.
        flag(event.payload.message, typeBefore === "user_message.acknowledged");
      }
      typeBefore = stored.type;
    }
    save(events.map((event) => JSON.stringify(event)).join(",\n"));
  }
  return flagged;
}

/** Gives messages these fields, by position. Returns how many lists count. */
function updateMessages(store: Store, fields: Map<number, object>): number {
  let total = 0;
  for (const { key, body, save } of rowsOf(store, "messages", "position")) {
    const message: Message = { ...JSON.parse(body), ...fields.get(key) };
    if (fields.has(key)) save(JSON.stringify(message));
    const counted = Number(isCounted(message));
    const update = "update messages set counted = ?1 where position = ?2 and counted != ?1";
    store.sql.exec(update, counted, key);
    total += counted;
  }
  return total;
}

function expireReceipts({ sql }: Store, values: Values): void {
  const expiry = receiptExpiry(Date.now());
  const kinds = sql.exec<{ kind: string }>(
    "select distinct substr(key, 1, instr(key, ':')) as kind from receipts",
  );
  for (const { kind } of kinds.toArray().filter((each) => !LASTING_RECEIPT.test(each.kind))) {
    sql.exec("update receipts set expires_at = ? where instr(key, ?) = 1", expiry, kind);
    values.put(RECEIPTS_DUE, expiry);
  }
}

/** Puts the outbox behind, so that it writes the session's row again, and the turns that the record lacks. */
function recordTurns(values: Values): void {
  const progress = values.get<{ eventSeq: number }>("outbox");
  if (!progress) return;
  values.put("outbox", { ...progress, version: 0, lacksTurnsBefore: progress.eventSeq + 1 });
}

type OldCheckpoint = Omit<Checkpoint, "lifecycle" | "counters" | "messageCount"> & {
  facts: Lifecycle;
  tally: Counters;
  rows: number;
};

export function upgradeToFormat2(storage: DurableObjectStorage): void {
  storage.sql.exec(tables);
  const store = { sql: storage.sql, spill: new Spill(openDatabase(storage)) };
  const values = new Values(storage.kv, store.spill);
  const old = values.get<OldCheckpoint>("checkpoint");
  // A new session passes through here too, before it has anything to upgrade.
  if (!old) return;
  const { facts: lifecycle, tally: counters, rows: _rows, ...kept } = old;
  const flagged = flagEvents(store);
  const { queue, current } = kept.state.turn;
  for (const waiting of [...queue, ...(current?.corrections ?? [])]) {
    Object.assign(waiting, flagged.get(waiting.seq));
  }
  // A cut is now a message. Nobody was told of this branch, and a retry makes it again.
  const { origin, stage } = lifecycle;
  if (stage === "filling" && origin.kind === "branch" && "count" in origin.cut) {
    lifecycle.stage = "deleting";
  }
  const messageCount = updateMessages(store, new Map([...renamedSteps(store), ...flagged]));
  const { session, turn } = kept.state;
  kept.state = {
    session: { ...session, user_metadata: {}, created_by: null },
    turn: { ...turn, waiting_for_staff: 0 },
  };
  // As the D1 record's own migration names it.
  lifecycle.ledgerOrigin = `v1:${session.session_id}`;
  expireReceipts(store, values);
  recordTurns(values);
  values.put("checkpoint", { ...kept, lifecycle, counters, messageCount } satisfies Checkpoint);
  values.put("counters", values.get("tally") ?? counters);
  values.delete("tally");
}
