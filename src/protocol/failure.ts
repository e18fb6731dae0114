import { TurnlogError } from "./errors.ts";

/** Drizzle's own message quotes the bound values, which may be a user's text. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

function isTransient(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if ("retryable" in error || "overloaded" in error || "durableObjectReset" in error) return true;
  return error.message.startsWith("D1_") || isTransient(error.cause);
}

/** Logs a fault of the service as one JSON line, without any value that a caller sent. */
export function logFailure(error: unknown, context: Record<string, unknown>): void {
  const cause = rootCause(error);
  // A JSON syntax error quotes the text around the fault.
  const detail =
    cause instanceof Error && !(cause instanceof SyntaxError) ? cause.stack : undefined;
  console.error(JSON.stringify({ level: "error", ...context, error: detail ?? "unknown" }));
}

/** The one place where anything thrown becomes an error that a caller may see. */
export function toTurnlogError(error: unknown, context: Record<string, unknown>): TurnlogError {
  if (error instanceof TurnlogError) return error;
  logFailure(error, context);
  return isTransient(error)
    ? new TurnlogError("unavailable", "storage is unavailable for now; repeat the call")
    : new TurnlogError("internal", "the service failed; its log has the cause");
}
