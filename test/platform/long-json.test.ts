import * as fc from "fast-check";
import { expect, it } from "vitest";
import { digestOf } from "../../src/platform/digest.ts";
import { isLongerThan, jsonPieces, LONG_LENGTH, rewritten } from "../../src/platform/long-json.ts";
import { withoutLongStrings } from "../../src/protocol/json.ts";

/** An odd length, so that pieces end in each place of it: between the halves of a character too. */
const LONG = `😀"\\\n\ud800é`.repeat(LONG_LENGTH / 7 + 1);
const small = fc.jsonValue({ stringUnit: "binary", maxDepth: 2 });

it("gives a long value in pieces that join to its JSON", () => {
  fc.assert(
    fc.property(small, small, (a, b) => {
      const value = { a, absent: undefined, list: [b, undefined, { text: LONG }, a], [LONG]: b };
      const pieces = [...jsonPieces(value)];
      const json = JSON.stringify(value);
      expect(pieces.join("") === json).toBe(true);
      expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(LONG_LENGTH);
      expect([json.length - 1, json.length].map((max) => isLongerThan(value, max))).toEqual([
        true,
        false,
      ]);
    }),
    { seed: 1, numRuns: 4 },
  );
});

it("digests a long request whatever the order of its keys and its nulls", () => {
  const digest = digestOf({ a: 1, b: { text: LONG, c: 2 } });
  expect(digestOf({ b: { c: 2, d: null, text: LONG }, a: 1 })).toBe(digest);
  expect(digestOf({ a: 1, b: { text: `${LONG}.`, c: 2 } })).not.toBe(digest);
});

it("rewrites a long value that has changed, even at its very end", () => {
  const json = JSON.stringify({ text: LONG, error: "private" });
  expect(rewritten(json, JSON.parse(json)) === json).toBe(true);
  expect(Object.keys(JSON.parse(rewritten(json, { text: LONG })))).toEqual(["text"]);
});

it("empties the long strings of a frame, and keeps the rest", () => {
  const frame = JSON.stringify({ params: { text: LONG, short: '"\\' }, id: "7" });
  expect(JSON.parse(withoutLongStrings(frame, 100))).toEqual({
    params: { text: "", short: '"\\' },
    id: "7",
  });
});
