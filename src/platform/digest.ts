import { createHash } from "node:crypto";
import { TurnlogError } from "../protocol/errors.ts";
import { isObject, present } from "../protocol/json.ts";
import { jsonPieces } from "./long-json.ts";

/** Neither the order of an object's keys nor a null in place of a missing one changes a request. */
function canonical(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(present(value)).toSorted(([a], [b]) => (a < b ? -1 : 1)),
  );
}

/** Tells a retry from another request that reuses its identity. */
export function digestOf(request: unknown): string {
  const hash = createHash("sha256");
  for (const piece of jsonPieces(request, canonical)) hash.update(piece);
  return hash.digest("hex").slice(0, 24);
}

export function keyReused(): TurnlogError {
  const message = "idempotency_key: this key was used with other params";
  return new TurnlogError("conflict", message, { field: "idempotency_key" });
}
