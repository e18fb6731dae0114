import { z } from "zod";
import type { JsonObject } from "./json.ts";
import { LIMITS } from "./limits.ts";

// Schemas only judge. Callers keep the value that they passed in, so that unknown fields survive.
// So no schema has a transform, and only `tokens` has defaults, which `admit` fills in.

/** SQL text keeps neither a lone surrogate nor what follows a NUL, so a key holds neither. */
export const sqlText = z
  .string()
  .refine(
    (text) => text.isWellFormed() && !text.includes("\0"),
    "expected well-formed Unicode without NUL",
  );

export const id = sqlText.min(1).max(LIMITS.idLength);
/** A name that may be left out. An empty string stands for none. */
export const label = id.or(z.literal("")).nullish();
export const jsonObject: z.ZodType<JsonObject, JsonObject> = z.looseObject({});
export const count = z.int().min(0);
/** A number of tokens, or a cost. The bound keeps every sum of them finite, and exact enough. */
export const figure = z.number().min(-LIMITS.figure).max(LIMITS.figure);
export const epochMs = z.number().describe("Unix time in milliseconds");

export const metadata = jsonObject.refine(
  (value) => JSON.stringify(value).length <= LIMITS.metadataLength,
  `expected at most ${LIMITS.metadataLength} characters of JSON`,
);

export const flag = z.boolean().nullish();

/** Whose method or field this is: Turnlog's own, or one that only another contract needs. */
export type Contract = "core" | "hermes" | "makaio";

/** The same fields, marked as another contract's, so that the core reference leaves them out. */
export function ofContract<S extends Record<string, z.ZodType>>(contract: Contract, shape: S): S {
  const entries = Object.entries(shape).map(([key, field]) => [
    key,
    field.meta({ "x-contract": contract }),
  ]);
  return Object.fromEntries(entries);
}

/** Takes only what a page of the same method gave as `next_cursor`. */
export function cursor(pattern: RegExp) {
  return z.string().regex(pattern, "expected a cursor from `next_cursor`").nullish();
}

export const directory = sqlText.max(4096);
export const titleInput = z.string().max(10_000);

/** The same fields, each of which may be null or left out. */
export function nullish<S extends Record<string, z.ZodType>>(shape: S) {
  const entries = Object.entries(shape).map(([key, field]) => {
    // A named schema keeps its name to itself.
    const { id: _id, ...meta } = field.meta() ?? {};
    return [key, field.nullish().meta(meta)];
  });
  return Object.fromEntries(entries) as { [K in keyof S]: z.ZodOptional<z.ZodNullable<S[K]>> };
}

type Open<T> = T | (string & {});

/** A string with well-known values. Others are kept. */
export function openEnum<const T extends string>(...values: T[]): z.ZodType<Open<T>, Open<T>> {
  return z.string().meta({ examples: values }) as z.ZodType<Open<T>, Open<T>>;
}

/** How types spell the tag of an unknown variant, so that known ones still narrow. Any string is accepted. */
export type UnknownTag = `x-${string}`;

export const KNOWN_TAG = "expected an unknown tag";

/** Matches any tag but the known ones: a known tag with a bad body must fail. */
export function unknownTag(known: readonly string[]): z.ZodType<UnknownTag, UnknownTag> {
  return id
    .refine((tag) => !known.includes(tag), { error: KNOWN_TAG, abort: true })
    .meta({ not: { enum: known } }) as z.ZodType as z.ZodType<UnknownTag, UnknownTag>;
}

/** A tag as a part of a schema's name: `agent-switched` gives `AgentSwitched`. */
export function pascalCase(tag: string): string {
  return tag.replace(/(?:^|[._-])(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** An event whose payload is judged by the schema of its type, if the type has one. */
export function withPayloads<T extends z.ZodType<{ type: string; payload: JsonObject }>>(
  envelope: T,
  schemaOf: (type: string) => z.ZodType | string | undefined,
): T {
  return envelope.check(({ value, issues }) => {
    const schema = schemaOf(value.type);
    if (typeof schema === "string") {
      issues.push({ code: "custom", path: ["type"], message: schema, input: value.type });
    } else if (schema && !z.validate(schema, value.payload)) {
      for (const issue of schema.safeParse(value.payload).error?.issues ?? []) {
        issues.push({ ...issue, path: ["payload", ...issue.path], input: undefined });
      }
    }
  });
}

export function toMs(instant: number | string): number {
  return typeof instant === "number" ? instant : Date.parse(instant);
}

/** Whether a time is from the years 2001 to 2286 in seconds, and so from early 1970 in milliseconds. */
export function looksLikeSeconds(time: number): boolean {
  return time >= 1e9 && time < 1e10;
}

/** Text that fits no branch gets the first one's error, so that names them all. */
const instantMs = z
  .number("expected Unix milliseconds, a date, or a time with its offset: 2027-03-01T09:00:00Z")
  .meta({ description: epochMs.description });

export const instant = z
  .union([instantMs, z.iso.date(), z.iso.datetime({ offset: true })])
  .refine(
    (time) => typeof time === "string" || !looksLikeSeconds(time),
    "expected milliseconds, but this looks like seconds",
  )
  .nullish()
  .describe("Unix milliseconds, or an ISO 8601 date or time");

/** Where the service posts to. `fetch` takes no URL with a password in it. */
export const endpointUrl = z
  .url({ protocol: /^https?$/, error: "expected an https URL", abort: true })
  .max(2000)
  .refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), "expected no user name or password");
