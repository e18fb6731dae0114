import { expect, it } from "vitest";
import { estimateText, estimateTokens } from "../../src/transcript/estimate.ts";
import { userMessage } from "../worker.ts";

it("counts about four English characters, or one Chinese, as a token", () => {
  expect([
    estimateText(""),
    estimateText("word".repeat(100)),
    estimateText("漢".repeat(100)),
  ]).toEqual([0, 100, 125]);
});

it("counts an image the same whatever its encoded length", () => {
  const withImage = (data: string) =>
    estimateTokens({
      ...userMessage("m"),
      files: [{ data, mime: "image/png", source: { type: "inline" } }],
    });
  expect(withImage("A".repeat(1_000_000))).toBe(withImage("AAAA"));
  expect(withImage("AAAA")).toBeGreaterThan(estimateTokens(userMessage("m")));
});
