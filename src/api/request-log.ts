import type { Context, Next } from "hono";
import { routePath } from "hono/route";
import { isMethod } from "../protocol/admit.ts";
import type { TurnlogError } from "../protocol/errors.ts";
import { toTurnlogError } from "../protocol/failure.ts";
import { type AppEnv, jsonResponse } from "./context.ts";

// Request ids and log lines. A request that succeeds pays for neither unless logging is on.

/** The caller's own id, or else the one that Cloudflare puts on every reply. */
function requestId(c: Context<AppEnv>): string {
  const given = c.req.header("x-request-id") ?? c.req.header("cf-ray") ?? "";
  return /^[\w=-]{1,64}$/.test(given) ? given : crypto.randomUUID();
}

/** Never the URL itself, which holds whatever the caller put there. */
function routeOf(c: Context<AppEnv>): string {
  const { method, path } = c.req;
  const isCall = path.startsWith("/rpc/") && isMethod(path.slice("/rpc/".length));
  return `${method} ${isCall ? path : routePath(c, -1)}`;
}

/** `render` gives the reply in a dialect's own form. */
export function errorResponse(
  error: unknown,
  c: Context<AppEnv>,
  render = (refusal: TurnlogError): Response =>
    jsonResponse(JSON.stringify({ error: refusal.toWire() }), refusal.status),
): Response {
  const request = { request_id: requestId(c), route: routeOf(c) };
  const refusal = toTurnlogError(error, request);
  const { status, code, data } = refusal;
  // An object logged the cause, and knows nothing of the request.
  if (refusal === error && status >= 500) {
    const line = { level: "error", failure_id: data?.failure_id, ...request, status, code };
    console.error(JSON.stringify(line));
  }
  const response = render(refusal);
  response.headers.set("x-request-id", request.request_id);
  if (typeof data?.retry_after_ms === "number")
    response.headers.set("retry-after", `${Math.ceil(data.retry_after_ms / 1000)}`);
  return response;
}

export async function logRequest(c: Context<AppEnv>, next: Next): Promise<void> {
  const start = Date.now();
  await next();
  const { status, headers } = c.res;
  const request_id = headers.get("x-request-id") ?? requestId(c);
  if (status !== 101) c.header("x-request-id", request_id);
  const line = { level: "info", request_id, route: routeOf(c), status, ms: Date.now() - start };
  console.log(JSON.stringify(line));
}
