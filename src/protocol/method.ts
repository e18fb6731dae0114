import { z } from "zod";
import type { Principal, Scope } from "./access.ts";
import type { ErrorKind } from "./errors.ts";
import { id } from "./fields.ts";
import type { JsonObject } from "./json.ts";

/** Who may call a method, besides a key without a scope. */
export const MAY = {
  read: ["read", "chat", "agent"],
  chat: ["chat"],
  agent: ["agent"],
  chatOrAgent: ["chat", "agent"],
  fullKey: [],
  rootKey: "root",
} as const;

export interface Method<P extends z.ZodObject = z.ZodObject, R extends z.ZodType = z.ZodType> {
  summary: string;
  may: readonly Scope[] | "root";
  params: P;
  result: R;
  /** The error for a param that is missing or blank, where Hermes gives it a code of its own. */
  blank?: Record<string, ErrorKind>;
  /** The error for a session that does not exist or is out of reach. Defaults to `unknownSession`. */
  absent?: ErrorKind;
  /** Brings other forms of the params into the declared one, before they are judged. */
  reshape?(params: JsonObject): JsonObject;
  /** Refuses what the credential or the params' combination rules out, before any session is read. */
  check?(params: z.infer<P>, principal: Principal): void;
  /** Whether calls that arrive together may go as one: true for writes that never wait and reply briefly. */
  sharesCommits?(params: z.infer<P>): boolean;
  /** The session that the call is about. Defaults to the `session_id` param. */
  target?(params: z.infer<P>): string;
}

export function method<P extends z.ZodObject, R extends z.ZodType>(
  definition: Method<P, R>,
): Method<P, R> {
  // Compiling makes a check three times as fast, and Workers allow it only while they start.
  return definition.sharesCommits
    ? { ...definition, params: z.compile(definition.params) }
    : definition;
}

/** Params refuse unknown keys, and take null for an absent value. */
export const anyProfile = z.strictObject({ profile: id.nullish() });
export const inSession = anyProfile.extend({ session_id: id });

export const idempotent = {
  idempotency_key: id.nullish().describe("A repeat with the same key gets the first result"),
};
