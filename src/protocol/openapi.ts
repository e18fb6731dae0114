import { z } from "zod";
import type { JsonObject } from "./json.ts";
import type { Method } from "./method.ts";
import { methods } from "./methods/index.ts";

const failure = z.object({
  error: z.object({ code: z.int(), message: z.string(), data: z.looseObject({}).optional() }),
});

/** The credentials that may call a method, in words. */
export function accessOf({ may }: Method): string {
  if (may === "root") return "the root key";
  return may.length === 0
    ? "a key without a scope"
    : `a key without a scope, or scope ${may.join(", ")}`;
}

/** The method table as OpenAPI 3.1. */
export function openApiDocument(): JsonObject {
  const table: [string, Method][] = Object.entries(methods);
  // One conversion for all, so that they share their named schemas.
  const all = z.object({
    failure,
    ...Object.fromEntries(
      table.map(([name, { params, result }]) => [name, z.object({ params, result })]),
    ),
  });
  const text = JSON.stringify(z.toJSONSchema(all, { io: "input", unrepresentable: "any" }));
  const { properties, $defs } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/'));
  const json = (schema: unknown): JsonObject => ({ "application/json": { schema } });
  const operation = (name: string, method: Method): JsonObject => ({
    operationId: name,
    summary: method.summary,
    description: `Needs ${accessOf(method)}.`,
    requestBody: { required: true, content: json(properties[name].properties.params) },
    responses: {
      200: { description: "The result", content: json(properties[name].properties.result) },
      default: { description: "An error", content: json({ $ref: "#/components/schemas/Failure" }) },
    },
  });
  return {
    openapi: "3.1.0",
    info: {
      title: "Turnlog",
      version: "1",
      description: "The session service for AI agents hosted anywhere.",
    },
    security: [{ bearer: [] }],
    paths: Object.fromEntries(
      table.map(([name, method]) => [`/rpc/${name}`, { post: operation(name, method) }]),
    ),
    components: {
      schemas: { ...$defs, Failure: properties.failure },
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
    },
  };
}
