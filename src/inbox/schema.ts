import { index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";

/** Turns that may be waiting, oldest first. Only the session knows for sure. */
export const hints = sqliteTable("hints", {
  order: integer().primaryKey(),
  /** Names one offer of one turn; no later offer has the same key. */
  key: text().notNull().unique(),
  tenant: text().notNull(),
  agent: text().notNull(),
  sessionId: text("session_id").notNull(),
  profile: text().notNull(),
  turnId: text("turn_id").notNull(),
  deliveries: integer().notNull().default(0),
  /** When the webhook is next called; null once it has been given up. */
  deliverAt: integer("deliver_at").default(0),
});

/** Where each recent claim was sent, so that its retry goes to the same session. */
export const claims = sqliteTable(
  "claims",
  {
    key: text().primaryKey(),
    hintKey: text("hint_key").notNull(),
    sessionId: text("session_id").notNull(),
    at: integer().notNull(),
  },
  (table) => [index("claims_at").on(table.at)],
);

export type Hint = typeof hints.$inferSelect;
export type Offer = Pick<Hint, "key" | "tenant" | "agent" | "sessionId" | "profile" | "turnId">;
