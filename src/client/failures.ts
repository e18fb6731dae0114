import { hasKind, TurnlogError } from "../protocol/errors.ts";
import { isObject } from "../protocol/json.ts";
import type { StructuredError } from "../protocol/messages.ts";
import { nameBlob, storedJson } from "./stored-json.ts";

/** The same call may succeed later. */
export function isTransient(error: unknown): error is TurnlogError {
  return hasKind(error, "unavailable") || hasKind(error, "rateLimited");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Node's fetch says only "fetch failed", and keeps the reason in `cause`. */
export function unavailable(what: string, cause: unknown): TurnlogError {
  const detail =
    (cause instanceof Error && cause.cause && messageOf(cause.cause)) || messageOf(cause);
  return Object.assign(new TurnlogError("unavailable", `${what}: ${detail}`), { cause });
}

/** Some libraries throw plain objects, whose text would be "[object Object]". */
function textOf(error: unknown): string {
  if (!isObject(error) || error instanceof Error) return messageOf(error);
  if (typeof error.message === "string") return error.message;
  try {
    return error.toString === Object.prototype.toString ? storedJson(error, nameBlob) : `${error}`;
  } catch {
    return "an object that is not JSON";
  }
}

/** Something thrown, in the form that a failed tool call or turn stores. */
export function toStructuredError(error: unknown): StructuredError {
  return { type: error instanceof Error ? error.name : "error", message: textOf(error) };
}
