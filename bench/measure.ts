import { setTimeout } from "node:timers/promises";

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function quantile(values: number[], q: number): number {
  return (
    values.toSorted((a, b) => a - b)[Math.min(Math.floor(q * values.length), values.length - 1)] ??
    Number.NaN
  );
}

export const median = (values: number[]): number => quantile(values, 0.5);

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** Runs every trial once to warm up, then in turns that start with another each round. Gives medians. */
export async function interleaved(
  rounds: number,
  trials: (() => Promise<number>)[],
  warmUps = 1,
): Promise<number[]> {
  const results = trials.map((): number[] => []);
  for (let round = -warmUps; round < rounds; round++) {
    for (let turn = 0; turn < trials.length; turn++) {
      const index = (turn + round + warmUps) % trials.length;
      const result = await trials[index]?.();
      if (round >= 0 && result !== undefined) results[index]?.push(result);
    }
  }
  return results.map(median);
}

export function check(isRight: boolean, what: string): void {
  if (!isRight) throw new Error(`incomplete result: ${what}`);
}

export async function until(isDone: () => boolean | Promise<boolean>, what: string): Promise<void> {
  for (const giveUpAt = Date.now() + 120_000; !(await isDone()); await setTimeout(1))
    check(Date.now() < giveUpAt, what);
}

/** Three significant digits. */
export function figure(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function printTable(title: string, head: string[], rows: (string | number)[][]): void {
  const line = (cells: (string | number)[]): string =>
    `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`;
  console.log(
    [
      `\n### ${title}\n`,
      line(head),
      `|---|${"--:|".repeat(head.length - 1)}`,
      ...rows.map(line),
    ].join("\n"),
  );
}
