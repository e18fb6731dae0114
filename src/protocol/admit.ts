import { z } from "zod";
import { forbidden, hasCustomerView, isCustomer, narrow, POOL, type Principal } from "./access.ts";
import { badParam, TurnlogError } from "./errors.ts";
import type { Contract } from "./fields.ts";
import { KNOWN_TAG } from "./fields.ts";
import { isObject, type JsonObject } from "./json.ts";
import type { Method } from "./method.ts";
import { type MethodName, methods } from "./methods/index.ts";
import { fillTokens } from "./token-defaults.ts";

/** A call that its credential may make, with params that match its method. */
export interface Call {
  method: MethodName;
  params: JsonObject;
  principal: Principal;
  /** Set when it came over a dialect's own socket, where alone that dialect's guesses apply. */
  socketOf?: Contract;
  /** Set in an object, if the request that brought it holds room in memory. */
  room?: { bytes: number; release(): void };
}

type Issue = z.core.$ZodIssue;

const isTagMismatch = (issue: Issue): boolean =>
  issue.message === KNOWN_TAG || (issue.code === "invalid_union" && issue.errors.length === 0);

/** Of a union's branches, the one that the caller meant is the one that matched furthest. */
function likeliest(issue: Issue): Issue {
  if (issue.code !== "invalid_union") return issue;
  const best = issue.errors
    .filter((issues) => !issues.some(isTagMismatch))
    .flatMap((issues) => issues.slice(0, 1).map(likeliest))
    .toSorted((a, b) => b.path.length - a.path.length)[0];
  return best ? { ...best, path: [...issue.path, ...best.path] } : issue;
}

const isBlank = (value: unknown): boolean =>
  value == null ||
  (typeof value === "string" && value.trim() === "") ||
  (Array.isArray(value) && value.length === 0);

function refusal(definition: Method, params: JsonObject, issues: Issue[]): TurnlogError {
  const first = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  if (!first) return new TurnlogError("badParams", "invalid params");
  const issue = likeliest(first);
  const field = z.core.toDotPath(issue.path);
  const message = `${field || "params"}: ${issue.message}`.slice(0, 500);
  if (issue.code === "unrecognized_keys") return new TurnlogError("unknownKey", message);
  if (issue.code === "too_big" && issue.origin === "array") {
    return new TurnlogError("tooLarge", message, { field, max: Number(issue.maximum) });
  }
  const code = isBlank(params[field]) ? definition.blank?.[field] : undefined;
  return new TurnlogError("badParams", message, { field }, code);
}

function issuesOf(schema: z.ZodType, params: unknown): Issue[] | undefined {
  try {
    return z.validate(schema, params) ? undefined : (schema.safeParse(params).error?.issues ?? []);
  } catch (error) {
    // Zod compares the `length` of any value with a bound, which throws for some objects.
    if (!(error instanceof TypeError)) throw error;
    throw new TurnlogError(
      "badParams",
      "params: expected text or an array, but got an object with `length`",
    );
  }
}

/** Undefined if the value matches. `name` is where it lies. */
export function problemWith(schema: z.ZodType, value: unknown, name = ""): string | undefined {
  const issues = issuesOf(schema, value);
  if (!issues) return undefined;
  const { path = [], message = "invalid" } = issues[0] ? likeliest(issues[0]) : {};
  const field = [name, z.core.toDotPath(path)].filter(Boolean).join(".");
  return `${field && `${field}: `}${message}`.slice(0, 500);
}

function checkCustomer({ notForCustomers = [] }: Method, params: JsonObject): void {
  const given = notForCustomers.find(
    (name) => params[name] && !(Array.isArray(params[name]) && isBlank(params[name])),
  );
  if (given === undefined) return;
  const advice = given === "metadata" ? ": a customer's own goes in `user_metadata`" : "";
  throw forbidden(`give \`${given}\`${advice}`);
}

function checkAllTenants(params: JsonObject, { kind }: Principal): void {
  if (kind !== "root") throw forbidden("give `all_tenants`");
  const narrower = ["tenant", "profile", "session_id"].find((name) => params[name] != null);
  if (narrower) throw badParam(narrower, "expected none with `all_tenants`");
}

export const isMethod = (name: string): name is MethodName => Object.hasOwn(methods, name);

/** The gate of every transport. `defaults` fill in params that the method takes and the call lacks. */
export function admit(
  caller: Principal,
  method: string,
  input: unknown,
  defaults: Record<string, string | undefined> = {},
): Call {
  if (!isMethod(method)) {
    throw new TurnlogError("unknownMethod", `unknown method "${method.slice(0, 100)}"`);
  }
  const definition: Method = methods[method];
  const { may } = definition;
  if (may === "root" ? caller.kind !== "root" : caller.scope && !may.includes(caller.scope)) {
    throw forbidden(`call ${method}`);
  }
  if (definition.isOperating && hasCustomerView(caller)) throw forbidden(`call ${method}`);
  if (caller.tenant === POOL && !definition.isForPools) {
    throw forbidden(`call ${method} without the header Turnlog-Tenant`);
  }
  const given = input ?? {};
  if (!isObject(given)) throw new TurnlogError("badParams", "params: expected an object");
  const params = definition.reshape?.(given) ?? given;
  for (const [key, value] of Object.entries(defaults)) {
    if (value !== undefined && key in definition.params.shape) params[key] ??= value;
  }
  const issues = issuesOf(definition.params, params);
  if (issues) throw refusal(definition, params, issues);
  fillTokens(method, params);
  const principal = narrow(caller, typeof params.profile === "string" ? params.profile : null);
  if (isCustomer(principal)) checkCustomer(definition, params);
  if (params.all_tenants) checkAllTenants(params, principal);
  definition.check?.(params, principal);
  return { method, params, principal };
}

/** The session that a call is about, if it names one. */
export function targetOf({ method, params }: Call): string | undefined {
  const definition: Method = methods[method];
  const target = definition.target?.(params) ?? params.session_id;
  return typeof target === "string" ? target : undefined;
}
