import type { Context } from "hono";
import { z } from "zod";
import { type AppEnv, jsonResponse } from "../../api/context.ts";
import { TurnlogError } from "../../protocol/errors.ts";

const TAGS: Record<number, string> = {
  400: "InvalidRequestError",
  401: "UnauthorizedError",
  403: "ForbiddenError",
  409: "ConflictError",
  503: "ServiceUnavailableError",
};

export function badCursor(message: string): TurnlogError {
  return new TurnlogError("badParams", `cursor: ${message}`, { field: "cursor" });
}

export function parseQuery<T extends z.ZodType>(c: Context<AppEnv>, schema: T): z.output<T> {
  const result = schema.safeParse(c.req.query());
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const field = z.core.toDotPath(issue?.path ?? []);
  throw new TurnlogError("badParams", `${field}: ${issue?.message}`, { field });
}

/** A failure as the tagged error that opencode's clients decode. */
export function taggedError(refusal: TurnlogError, c: Context<AppEnv>): Response {
  const { kind, message, data } = refusal;
  // opencode has no 413, and its client drops the message of a status that it does not expect.
  const status = refusal.status === 413 ? 400 : refusal.status;
  const { sessionID, messageID } = c.req.param();
  const tagged = (_tag: string, fields = {}): Response =>
    jsonResponse(JSON.stringify({ _tag, message, ...fields }), status);
  if (kind === "unknownSession") return tagged("SessionNotFoundError", { sessionID });
  if (kind === "notFound") return tagged("MessageNotFoundError", { sessionID, messageID });
  if (data?.field === "cursor") return tagged("InvalidCursorError");
  return tagged(TAGS[status] ?? "UnknownError", status === 400 ? { field: data?.field } : {});
}
