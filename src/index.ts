import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";

export class Session extends DurableObject {}
export class Inbox extends DurableObject {}

export default new Hono().get("/health", (c) => c.json({ ok: true }));
