import { hasKind, TurnlogError } from "../protocol/errors.ts";
import type { StructuredError } from "../protocol/messages.ts";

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

/** Something thrown, in the form that a failed tool call or turn stores. */
export function toStructuredError(error: unknown): StructuredError {
  return { type: error instanceof Error ? error.name : "error", message: messageOf(error) };
}
