// The loop's own CPU time on a long simulated history: to resume it, and for each further step.
import { runSearchLoop } from "../recipe/search/loop.ts";
import { buildPopulationFromHistory } from "../recipe/search/population.ts";
import type { Step } from "../recipe/search/step.ts";
import { createSimulationSettings, SIMULATED_SEED_ID, Simulation } from "./simulator/simulation.ts";
import { printSimulationTable } from "./simulator/tables.ts";
import { TUNED_WORLD } from "./simulator/worlds.ts";

const TASK_COUNT = 200;

async function measureCpuTime<T>(callback: () => Promise<T> | T): Promise<[T, number]> {
  const before = process.cpuUsage();
  const result = await callback();
  const { user, system } = process.cpuUsage(before);
  return [result, Math.round((user + system) / 1000)];
}

const rows = [];
for (const iterations of [5, 500]) {
  const ports = new Simulation(TUNED_WORLD, TASK_COUNT, 0).createPorts(0);
  const runSearch = (history: Step[], extraIterations: number) =>
    runSearchLoop({
      ports,
      history,
      settings: createSimulationSettings(TASK_COUNT, { iterations: iterations + extraIterations }),
    });
  const { history } = await runSearch([], 0);
  const [, resumeMs] = await measureCpuTime(() => runSearch(history, 0));
  const [, continuedMs] = await measureCpuTime(() => runSearch(history, 100));
  const [, populationMs] = await measureCpuTime(() => buildPopulationFromHistory(history, SIMULATED_SEED_ID));
  rows.push({
    Candidates: iterations,
    Episodes: history.flatMap(({ samples }) => samples).length,
    "Resume, ms": resumeMs,
    "A further step, ms": ((continuedMs - resumeMs) / 100).toFixed(1),
    "Population, ms": populationMs,
  });
}
printSimulationTable(`CPU time under race on ${TASK_COUNT} tasks`, rows);
