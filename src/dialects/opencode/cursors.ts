import { base64url } from "jose";
import { z } from "zod";
import { badCursor } from "./errors.ts";

export const order = z.enum(["asc", "desc"]);
export const direction = z.enum(["previous", "next"]);
type Order = z.infer<typeof order>;
type Direction = z.infer<typeof direction>;

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(200).default(50),
  order: order.optional(),
  cursor: z.string().optional(),
});

export function readCursor<T extends z.ZodType>(text: string, schema: T): z.output<T> {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(base64url.decode(text))));
  } catch {
    throw badCursor("expected `cursor.previous` or `cursor.next` of an earlier page");
  }
}

export const writeCursor = (value: object): string => base64url.encode(JSON.stringify(value));

/** A previous page is read backwards from its anchor, and then turned around. */
export function readingOrder(shown: Order, way: Direction | undefined): Order {
  if (way !== "previous") return shown;
  return shown === "asc" ? "desc" : "asc";
}
