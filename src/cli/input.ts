import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { getSystemErrorMessage } from "node:util";
import { InvalidArgumentError } from "commander";
import { messageOf } from "../client/failures.ts";
import { TurnlogError } from "../protocol/errors.ts";

export const badInput = (message: string): TurnlogError => new TurnlogError("badParams", message);

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number, ${least} or more.`);
  };
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** `-` is standard input. */
async function readBytes(path: string): Promise<Buffer> {
  try {
    return await (path === "-" ? buffer(process.stdin) : readFile(path));
  } catch (error) {
    const { errno } = error as NodeJS.ErrnoException;
    throw badInput(
      `cannot read ${path}: ${errno ? getSystemErrorMessage(errno) : messageOf(error)}`,
    );
  }
}

export async function readText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    throw error instanceof TypeError ? badInput("this is not UTF-8 text: save it as UTF-8") : error;
  }
}

export function parseInput(text: string): unknown {
  if (text.trim() === "") throw badInput("expected JSON, but it is empty");
  try {
    return JSON.parse(text);
  } catch (error) {
    throw badInput(`expected one JSON value. ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}
