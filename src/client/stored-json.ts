import { LIMITS } from "../protocol/limits.ts";

// JSON for an agent's own values. `JSON.stringify` alone turns a Map, an Error or a Blob into `{}`.

/** What stands for a `Blob`. */
export type BlobReplacer = (blob: Blob) => unknown;

/** JSON reads objects of these kinds, also when they have no keys. */
const READABLE = /^(Object|Array|String|Number|Boolean)$/;

export const nameBlob: BlobReplacer = () => "[Blob: not stored]";

export const refuseBlob: BlobReplacer = () => {
  throw new TypeError("a Blob is not JSON: pass what `await turn.upload(blob)` gives in its place");
};

function readable(value: object): unknown {
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (value instanceof RegExp) return String(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Map) {
    const isNamed = [...value.keys()].every((key) => typeof key === "string");
    return isNamed ? Object.fromEntries(value) : [...value];
  }
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)];
  if (ArrayBuffer.isView(value) && Symbol.iterator in value) return Object.values(value);
  // Such as a stream, a promise or a `Response`. To refuse it would fail a tool that has already run.
  if (Symbol.asyncIterator in value) return "[stream: not stored]";
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return READABLE.test(kind) || Object.keys(value).length > 0 ? value : `[${kind}: not stored]`;
}

/** Whether it needs no replacer, which takes several times as long. The depth ends a cycle. */
function isPlain(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (depth > LIMITS.nesting || Symbol.asyncIterator in value) return false;
  if (Array.isArray(value)) return value.every((child) => isPlain(child, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  return Object.values(value).every((child) => isPlain(child, depth + 1));
}

/** Empty for `undefined`. */
export function storedJson(value: unknown, replaceBlob: BlobReplacer = refuseBlob): string {
  const replace = (_key: string, child: unknown): unknown => {
    if (typeof child !== "object" || child === null) return child;
    return child instanceof Blob ? replaceBlob(child) : readable(child);
  };
  return JSON.stringify(value, isPlain(value) ? undefined : replace) ?? "";
}
