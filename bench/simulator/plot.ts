import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { estimateMeanWithStandardError, NORMAL_CRITICAL_VALUE_95 } from "../../recipe/util/statistics.ts";
import type { EqualBudgetResult } from "./equal-budget.ts";

/** Each method's true gain at the smaller budget, for every world and proposal cost, as SVG. */
export function renderGainPlot(results: readonly EqualBudgetResult[]): string {
  const bars = results
    .filter(({ gates }) => gates === 4)
    .flatMap(({ world, tasks, proposalCost, gains }) =>
      Object.entries(gains).map(([method, values]) => ({
        ...estimateMeanWithStandardError([values]),
        world,
        method,
        setting: `${tasks} tasks, proposal = ${proposalCost} episodes`,
      })),
    );
  const listDistinctValues = (key: "world" | "method" | "setting") => [...new Set(bars.map((bar) => bar[key]))];
  const position = { y: "method", fx: "setting", fy: "world" };
  type Bar = (typeof bars)[number];
  const svg = Plot.plot({
    document: parseHTML("<html></html>").document,
    width: 960,
    height: 640,
    marginTop: 60,
    marginLeft: 70,
    marginRight: 120,
    x: {
      label: "Simulated true gain of the served harness, in points (95% intervals)",
      grid: true,
      labelAnchor: "center",
      labelOffset: 38,
    },
    marginBottom: 45,
    y: { label: null, domain: listDistinctValues("method"), tickSize: 0 },
    fx: { label: "Simulated campaigns on a budget of four full gates", domain: listDistinctValues("setting") },
    fy: { label: null, domain: listDistinctValues("world") },
    marks: [
      Plot.barX(bars, {
        ...position,
        x: "mean",
        fill: ({ method }: Bar) => (method === "race" ? "#2563eb" : "#9ca3af"),
      }),
      Plot.ruleY(bars, {
        ...position,
        x1: ({ mean, standardError }: Bar) => mean - NORMAL_CRITICAL_VALUE_95 * standardError,
        x2: ({ mean, standardError }: Bar) => mean + NORMAL_CRITICAL_VALUE_95 * standardError,
      }),
      Plot.ruleX([0]),
    ],
  });
  svg.setAttribute("style", "background: white; color: black");
  svg.setAttribute("xmlns", "http://www.w3.org/2000/svg");
  return `${svg.outerHTML}\n`;
}
