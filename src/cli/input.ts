import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { getSystemErrorMessage } from "node:util";
import { InvalidArgumentError } from "commander";
import { messageOf } from "../client/failures.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { decodeFile } from "../protocol/text-file.ts";

export const badInput = (message: string): TurnlogError => new TurnlogError("badParams", message);

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number, ${least} or more.`);
  };
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Reports a failure of the file system as a bad file, in plain words. */
export function cannot(action: string): (error: NodeJS.ErrnoException) => never {
  return ({ errno, message }) => {
    throw badInput(`cannot ${action}: ${errno ? getSystemErrorMessage(errno) : message}`);
  };
}

/** `-` is standard input. */
export async function readText(path: string): Promise<string> {
  const bytes = path === "-" ? buffer(process.stdin) : readFile(path);
  return decodeFile(await bytes.catch(cannot(`read ${path}`)));
}

export function parseInput(text: string): unknown {
  if (text.trim() === "") throw badInput("expected JSON, but it is empty");
  try {
    return JSON.parse(text);
  } catch (error) {
    throw badInput(`expected one JSON value. ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}
