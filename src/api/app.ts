import { Hono } from "hono";
import { cors } from "hono/cors";
import { lazy } from "../platform/lazy.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { toTurnlogError } from "../protocol/failure.ts";
import { openApiDocument } from "../protocol/openapi.ts";
import { consoleRoutes } from "./console-routes.ts";
import { type AppEnv, errorResponse, jsonResponse } from "./context.ts";
import { rpcRoutes } from "./rpc-routes.ts";
import { subscriptionRoutes } from "./subscription-routes.ts";

/** Any page may call: a credential is never a cookie, so no request carries one unasked. */
const allowPages = cors({ allowMethods: ["GET", "POST"], maxAge: 86_400 });
const openApi = lazy(() => JSON.stringify(openApiDocument()));

export const app = new Hono<AppEnv>()
  .use((c, next) =>
    c.req.header("origin") && !c.req.header("upgrade") ? allowPages(c, next) : next(),
  )
  .get("/health", (c) => c.json({ ok: true }))
  .get("/openapi.json", () => jsonResponse(openApi()))
  .route("/", rpcRoutes)
  .route("/", subscriptionRoutes)
  .route("/", consoleRoutes)
  .notFound(({ req }) =>
    errorResponse(
      new TurnlogError("notFound", `there is no route ${req.method} ${req.path.slice(0, 200)}`),
    ),
  )
  .onError((error, c) => errorResponse(toTurnlogError(error, { path: c.req.path.slice(0, 300) })));
