// The search and the verdict in simulated worlds. docs/statistics.md describes the method.
//   node bench/search.ts [iterations|budget|stale|verdict|cost ...] [--campaigns N]
//     [--world NAME] [--python PYTHON_WITH_GEPA] [--cache DIR] [--plot FILE.svg]
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { z } from "zod";
import { runEqualBudgetBenchmark, runStaleProposalBenchmark } from "./simulator/equal-budget.ts";
import { runFourIterationBenchmark } from "./simulator/four-iterations.ts";
import { renderGainPlot } from "./simulator/plot.ts";
import { runSaturationBenchmark } from "./simulator/saturation.ts";
import { runVerdictBenchmark } from "./simulator/verdicts.ts";
import { SIMULATED_WORLDS } from "./simulator/worlds.ts";

const STRING_OPTION = { type: "string" } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    campaigns: STRING_OPTION,
    world: STRING_OPTION,
    python: STRING_OPTION,
    cache: STRING_OPTION,
    plot: STRING_OPTION,
  },
});
const campaignCount = z.coerce.number().int().positive().optional().parse(values.campaigns);
const worldName = z.enum(Object.keys(SIMULATED_WORLDS)).optional().parse(values.world);
const worlds = Object.fromEntries(Object.entries(SIMULATED_WORLDS).filter(([name]) => name === (worldName ?? name)));

const benchmarks = {
  iterations: () => runFourIterationBenchmark(worlds, campaignCount ?? 1000),
  async budget() {
    const results = await runEqualBudgetBenchmark(worlds, { ...values, campaigns: campaignCount ?? 500 });
    if (values.plot) writeFileSync(values.plot, renderGainPlot(results));
  },
  stale: () => runStaleProposalBenchmark(campaignCount ?? 500),
  verdict: () => runVerdictBenchmark(campaignCount ?? 1000),
  cost: () => runSaturationBenchmark(campaignCount ?? 1000),
};
const names = Object.keys(benchmarks) as (keyof typeof benchmarks)[];
const requestedNames = z.array(z.enum(names)).parse(positionals);
for (const name of requestedNames.length > 0 ? requestedNames : names) await benchmarks[name]();
