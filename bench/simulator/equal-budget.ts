import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { STRATEGIES } from "../../recipe/search/strategies/registry.ts";
import { computeMean } from "../../recipe/util/statistics.ts";
import { simulateGepa } from "./gepa.ts";
import {
  SIMULATION_BUDGETS,
  type SimulationBudget,
  simulateLorimerSearch,
  simulateMetaHarnessSearch,
} from "./methods.ts";
import { SIMULATED_TASK_COUNTS, Simulation } from "./simulation.ts";
import { formatMeanWithError, printSimulationTable, runSimulationsSequentially } from "./tables.ts";
import { type SimulatedWorld, type SimulatedWorldsByName, TUNED_WORLD } from "./worlds.ts";

export interface EqualBudgetOptions {
  campaigns: number;
  /** A Python that has the gepa package. Without one, GEPA is omitted. */
  python?: string;
  /** A directory that caches GEPA's results between runs. */
  cache?: string;
}

interface Suite {
  name: string;
  world: SimulatedWorld;
  tasks: number;
}

/** Each method's true gain in every campaign. */
export interface EqualBudgetResult extends SimulationBudget {
  world: string;
  tasks: number;
  gains: Record<string, number[]>;
}

export async function runEqualBudgetBenchmark(
  worlds: SimulatedWorldsByName,
  options: EqualBudgetOptions,
): Promise<EqualBudgetResult[]> {
  const results: EqualBudgetResult[] = [];
  for (const [name, world] of Object.entries(worlds)) {
    for (const tasks of SIMULATED_TASK_COUNTS)
      results.push(...(await computeEqualBudgetResults({ name, world, tasks }, options)));
  }
  const title = `Equal budget, ${options.campaigns} campaigns each; true gain in points ± standard error`;
  printSimulationTable(title, results.map(toTableRow));
  const ratios = results.filter(({ world }) => world !== "tuned").map((result) => computeGainRatios(result).best);
  if (ratios.length > 0) {
    console.log(`\nOn the untuned worlds, race gains ${computeMean(ratios).toFixed(2)}x the best rival, on average.`);
  }
  return results;
}

async function computeEqualBudgetResults(suite: Suite, options: EqualBudgetOptions): Promise<EqualBudgetResult[]> {
  const { name, world, tasks } = suite;
  const gepaGains = await loadGepaGains(suite, options);
  const simulateGains = (method: (simulation: Simulation) => Promise<number> | number) =>
    runSimulationsSequentially(options.campaigns, (campaign) => method(new Simulation(world, tasks, campaign)));
  const results: EqualBudgetResult[] = [];
  for (const [index, budget] of SIMULATION_BUDGETS.entries()) {
    const gains: EqualBudgetResult["gains"] = {};
    for (const strategy of STRATEGIES) {
      gains[strategy] = await simulateGains((simulation) => simulateLorimerSearch(simulation, budget, { strategy }));
    }
    gains.upstream = await simulateGains((simulation) => simulateMetaHarnessSearch(simulation, budget));
    if (gepaGains?.[index]) gains.gepa = gepaGains[index];
    results.push({ world: name, tasks, ...budget, gains });
  }
  return results;
}

/** Measures the cost of lookahead: a child of an outdated leader is mostly wasted. */
export async function runStaleProposalBenchmark(campaigns: number): Promise<void> {
  const rows = [];
  for (const tasks of SIMULATED_TASK_COUNTS) {
    const row: Record<string, string | number> = { Tasks: tasks };
    for (const lookahead of [0, 1, 2]) {
      const gains = await runSimulationsSequentially(campaigns, (campaign) =>
        simulateLorimerSearch(
          new Simulation(TUNED_WORLD, tasks, campaign),
          { gates: 4, proposalCost: 4 },
          { lookahead },
        ),
      );
      row[`Lookahead ${lookahead}`] = formatMeanWithError(gains);
    }
    rows.push(row);
  }
  printSimulationTable("True gain of race by lookahead, tuned world, 4 gates, proposals at 4", rows);
}

function computeGainRatios({ gains: { race = [], ...rivals } }: EqualBudgetResult) {
  const best = Math.max(...Object.values(rivals).map(computeMean));
  return { reef: computeMean(race) / computeMean(rivals.reef ?? []), best: computeMean(race) / best };
}

function toTableRow(result: EqualBudgetResult) {
  const { reef, best } = computeGainRatios(result);
  return {
    World: result.world,
    Tasks: result.tasks,
    Gates: result.gates,
    Proposal: result.proposalCost,
    ...Object.fromEntries(Object.entries(result.gains).map(([name, gains]) => [name, formatMeanWithError(gains)])),
    "x reef": reef > 0 ? reef.toFixed(2) : "reef loses",
    "x best rival": best.toFixed(2),
  };
}

async function loadGepaGains(
  { name, world, tasks }: Suite,
  { campaigns, python, cache }: EqualBudgetOptions,
): Promise<number[][] | null> {
  const file = cache && join(cache, `${name}-${tasks}-${campaigns}.json`);
  if (file && existsSync(file)) {
    return z.array(z.array(z.number())).parse(JSON.parse(readFileSync(file, "utf8")));
  }
  if (!python) return null;
  const simulations = Array.from({ length: campaigns }, (_, campaign) => new Simulation(world, tasks, campaign));
  const gains = await simulateGepa(python, simulations);
  if (cache && file) {
    mkdirSync(cache, { recursive: true });
    writeFileSync(file, JSON.stringify(gains));
  }
  return gains;
}
