import { TurnlogError, type WireError } from "../protocol/errors.ts";
import { toTurnlogError } from "../protocol/failure.ts";

/** What a call between objects returns. A thrown error would lose its class, and be logged whole. */
export type Outcome<T> = { value: T } | { error: WireError };

export async function attempt<T>(method: string, work: () => T | Promise<T>): Promise<Outcome<T>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { error: toTurnlogError(error, { method }).toWire() };
  }
}

export function unwrap<T>(outcome: Outcome<T>): T {
  if ("error" in outcome) throw TurnlogError.fromWire(outcome.error);
  return outcome.value;
}
