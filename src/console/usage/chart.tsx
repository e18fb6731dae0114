import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { useQuery } from "../query.ts";
import { Problem } from "../ui/states.tsx";
import type { Bars } from "./draw-chart.ts";

/** The chart library is fetched when the first chart is shown. */
export function BarChart({ bars, label }: { bars: Bars; label: string }): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { data: library, error } = useQuery(null, () => import("./draw-chart.ts"));
  useEffect(
    () => (canvas.current ? library?.drawChart(canvas.current, bars) : undefined),
    [library, bars],
  );
  return (
    <div class="chart" role="img" aria-label={label}>
      <Problem error={error} />
      <canvas ref={canvas} />
    </div>
  );
}
