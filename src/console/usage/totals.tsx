import type { VNode } from "preact";
import type { UsageTotals } from "../../protocol/state.ts";
import { amount, money } from "../format.ts";

export function Totals({ of }: { of: UsageTotals }): VNode {
  const figures = {
    Cost: money(of.cost),
    "Model calls": of.calls.toLocaleString(),
    "Input tokens": amount(of.input),
    "Output tokens": amount(of.output),
    "Reasoning tokens": amount(of.reasoning),
    "Cached tokens": amount(of.cache_read + of.cache_write),
  };
  return (
    <dl class="figures">
      {Object.entries(figures).map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
