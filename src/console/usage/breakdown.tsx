import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Result } from "../../client/index.ts";
import type { UsageTotals } from "../../protocol/state.ts";
import { addUsage, NO_USAGE, tokenCount } from "../../transcript/usage.ts";
import { amount, money, utcDay } from "../format.ts";
import { colourAt, PALETTE } from "../ui/palette.ts";
import { BarChart } from "./chart.tsx";

export const MEASURES = {
  cost: { label: "Cost", of: ({ cost }: UsageTotals) => cost, format: money },
  tokens: { label: "Tokens", of: tokenCount, format: amount },
  calls: { label: "Calls", of: ({ calls }: UsageTotals) => calls, format: amount },
};

type Rows = Result<"usage.report">["rows"];

export const sumOf = (rows: UsageTotals[]): UsageTotals => rows.reduce(addUsage, NO_USAGE);

/** The last colour stands for all the smaller ones together. */
const NAMED = PALETTE.length - 1;

interface Props {
  by: string;
  /** By day, then by `by`. */
  rows: Rows;
  days: string[];
  measure: keyof typeof MEASURES;
}

/** One measure by day, as a chart, and the totals behind it, as a table. */
export function Breakdown({ by, rows, days, measure }: Props): VNode {
  const { label, of, format } = MEASURES[measure];
  const { groups, bars } = useMemo(() => {
    const groups = [...Map.groupBy(rows, ({ subkey }) => subkey || "unknown")]
      .map(([name, rows]) => ({ name, rows, total: sumOf(rows) }))
      .sort((a, b) => of(b.total) - of(a.total));
    const others = groups.slice(NAMED).flatMap(({ rows }) => rows);
    const drawn = [
      ...groups.slice(0, NAMED),
      ...(others.length > 0 ? [{ name: "Others", rows: others }] : []),
    ];
    const series = drawn.map(({ name, rows }, index) => {
      const byDay = Map.groupBy(rows, ({ key }) => key);
      return {
        label: name,
        colour: colourAt(index),
        values: days.map((day) => of(sumOf(byDay.get(day) ?? []))),
      };
    });
    return { groups, bars: { labels: days.map((day) => utcDay(Date.parse(day))), series, format } };
  }, [rows, days, of, format]);
  return (
    <section class="card">
      <h2>
        {label} by {by}
      </h2>
      <BarChart bars={bars} label={`${label} per day, by ${by}. The table below has the totals.`} />
      <table class="report">
        <thead>
          <tr>
            <th scope="col">{by}</th>
            <th scope="col">Calls</th>
            <th scope="col">Tokens</th>
            <th scope="col">Cost</th>
          </tr>
        </thead>
        <tbody>
          {groups.map(({ name, total }, index) => (
            <tr key={name}>
              <th scope="row">
                <span
                  class="swatch"
                  style={{ backgroundColor: colourAt(Math.min(index, NAMED)) }}
                />{" "}
                {name}
              </th>
              <td>{total.calls.toLocaleString()}</td>
              <td>{amount(tokenCount(total))}</td>
              <td>{money(total.cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
