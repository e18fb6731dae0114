import { Hono } from "hono";
import type { AppEnv } from "./context.ts";

export const consoleRoutes = new Hono<AppEnv>().get("/console/*", (c) =>
  c.env.ASSETS.fetch(c.req.raw),
);
