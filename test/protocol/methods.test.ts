import { expect, it } from "vitest";
import { ERRORS, TurnlogError } from "../../src/protocol/errors.ts";
import { methods } from "../../src/protocol/methods/index.ts";

it("takes null for every param that may be left out", () => {
  const refusing = Object.entries(methods).flatMap(([name, { params }]) =>
    Object.entries(params.shape)
      .filter(([, field]) => field.safeParse(undefined).success && !field.safeParse(null).success)
      .map(([key]) => `${name} ${key}`),
  );
  expect(refusing).toEqual([]);
});

it("reads every kind of error back from its code", () => {
  const kinds = Object.keys(ERRORS);
  const back = kinds.map((kind) => TurnlogError.fromWire(new TurnlogError(kind, "").toWire()).kind);
  expect(back).toEqual(kinds);
});
