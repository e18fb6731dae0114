import { z } from "zod";
import type { Principal, Scope } from "./access.ts";
import type { ErrorKind } from "./errors.ts";
import { TurnlogError } from "./errors.ts";
import type { Contract } from "./fields.ts";
import { flag, id } from "./fields.ts";
import type { JsonObject } from "./json.ts";

/** Who may call a method, besides a key without a scope. */
export const MAY = {
  read: ["read", "chat", "agent", "staff"],
  chat: ["chat", "staff"],
  agent: ["agent"],
  chatOrAgent: ["chat", "agent", "staff"],
  staffOrAgent: ["agent", "staff"],
  /** With `isOperating`. */
  operate: ["read", "staff"],
  fullKey: [],
  rootKey: "root",
} as const;

export interface Method<P extends z.ZodObject = z.ZodObject, R extends z.ZodType = z.ZodType> {
  contract: Contract;
  summary: string;
  may: readonly Scope[] | "root";
  params: P;
  result: R;
  /** It shows how the service is run, which no credential with the customer's view may see. */
  isOperating?: true;
  /** A pool's key may call it without naming a tenant. */
  isForPools?: true;
  /** The params that a customer may not give, since only the backend speaks for the backend. */
  notForCustomers?: string[];
  /** Another contract's error code for a param that is missing or blank. */
  blank?: Record<string, number>;
  /** Another contract's codes for the errors that the session gives. Their kinds stay as they are. */
  codes?: Partial<Record<ErrorKind, number>>;
  /** Brings other forms of the params into the declared one, before they are judged. */
  reshape?(params: JsonObject): JsonObject;
  /** Refuses what the credential or the params' combination rules out, before any session is read. */
  check?(params: z.infer<P>, principal: Principal): void;
  /** Whether calls that arrive together may go as one: true for writes that never wait and reply briefly. */
  sharesCommits?(params: z.infer<P>): boolean;
  /** Whether the reply may be far larger than the call. By default, if a `read` credential may call it. */
  readsMuch?(params: z.infer<P>): boolean;
  /** The session that the call is about. Defaults to the `session_id` param. */
  target?(params: z.infer<P>): string;
}

/** Gives the function that declares one contract's methods. */
export function methodsOf(contract: Contract) {
  return <P extends z.ZodObject, R extends z.ZodType>(
    definition: Omit<Method<P, R>, "contract">,
  ): Method<P, R> => ({
    ...definition,
    contract,
    // Compiling makes a check three times as fast, and Workers allow it only while they start.
    params: definition.sharesCommits ? z.compile(definition.params) : definition.params,
  });
}

export const method = methodsOf("core");

/** Refuses a call that gives more than one of these params. */
export function checkOneOf(params: JsonObject, ...names: string[]): void {
  if (names.filter((name) => params[name] != null).length < 2) return;
  const list = names.map((name) => `\`${name}\``).join(", ");
  throw new TurnlogError("badParams", `expected only one of ${list}`);
}

/** Params refuse unknown keys, and take null for an absent value. */
export const anyProfile = z.strictObject({ profile: id.nullish() });
export const inSession = anyProfile.extend({ session_id: id });

export const allTenants = {
  all_tenants: flag.describe("For the root key: every tenant at once"),
};

/** For the lists that an operator pages through. */
export const paged = {
  limit: z.int().min(1).nullish().describe("Default 50; 200 at most"),
  cursor: z.string().max(2000).nullish().describe("The `next_cursor` of the call before"),
};
export const nextCursor = { next_cursor: z.string().nullable() };

export const idempotent = {
  idempotency_key: id.nullish().describe("A repeat with the same key gets the first result"),
};

/** For the two core methods whose reply, in Hermes' contract, holds the whole transcript. */
export const omitMessages = {
  omit_messages: flag.describe("True spares the reply a copy of the transcript in Hermes' format"),
};
