import { Hono } from "hono";
import { cors } from "hono/cors";
import { backupHandlers } from "./api/backup/handlers.ts";
import { consoleRoutes } from "./api/console-routes.ts";
import { type AppEnv, jsonResponse } from "./api/context.ts";
import { createDispatch } from "./api/dispatch.ts";
import { fileRoutes } from "./api/file-routes.ts";
import { errorResponse, logRequest } from "./api/request-log.ts";
import { rpcRoutes } from "./api/rpc-routes.ts";
import { subscriptionRoutes } from "./api/subscription-routes.ts";
import { agUiRoutes } from "./dialects/ag-ui/routes.ts";
import { hermesBackup, hermesHandlers, hermesRoutes } from "./dialects/hermes/index.ts";
import { makaioHandlers } from "./dialects/makaio/worker-handlers.ts";
import { opencodeRoutes } from "./dialects/opencode/routes.ts";
import { lazy } from "./platform/lazy.ts";
import { TurnlogError } from "./protocol/errors.ts";
import { logTaskFailure } from "./protocol/failure.ts";
import { openApiDocument } from "./protocol/openapi/document.ts";
import { VERSION } from "./protocol/version.ts";
import { recordOf } from "./record/index.ts";

/** Any page may call: a credential is never a cookie, so no request carries one unasked. */
const allowPages = cors({
  allowMethods: ["GET", "POST"],
  exposeHeaders: ["retry-after", "x-request-id", "content-range", "content-disposition"],
  maxAge: 86_400,
});
const dispatch = createDispatch(backupHandlers(hermesBackup), hermesHandlers, makaioHandlers);
const openApi = lazy(() => JSON.stringify(openApiDocument()));

export const app = new Hono<AppEnv>()
  .use((c, next) => (c.env.TURNLOG_LOG_REQUESTS === "true" ? logRequest(c, next) : next()))
  .use((c, next) =>
    c.req.header("origin") && !c.req.header("upgrade") ? allowPages(c, next) : next(),
  )
  .get("/health", (c) => {
    // `deploy` and `serve` end by asking this, so an upgrade finishes with no key and no further step.
    const upgrading = recordOf(c.env).upgrade();
    c.executionCtx.waitUntil(upgrading.catch((error: unknown) => logTaskFailure(error, "upgrade")));
    return c.json({ ok: true, version: VERSION });
  })
  .get("/openapi.json", () => jsonResponse(openApi()))
  .route("/", rpcRoutes(dispatch))
  .route("/", subscriptionRoutes)
  .route("/", fileRoutes)
  .route("/", hermesRoutes(dispatch))
  .route("/", opencodeRoutes(dispatch))
  .route("/", agUiRoutes(dispatch))
  .route("/", consoleRoutes)
  .notFound((c) =>
    errorResponse(
      new TurnlogError("notFound", `there is no route ${c.req.method} ${c.req.path.slice(0, 200)}`),
      c,
    ),
  )
  .onError(errorResponse);
