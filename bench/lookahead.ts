// Wall time of a campaign of 8 whose proposals take as long as its gates, with and without
// lookahead. The loop is the shipped one; episodes and proposals are simulated waits.
import { setTimeout } from "node:timers/promises";
import pLimit from "p-limit";
import { runSearchLoop } from "../recipe/search/loop.ts";
import type { SearchPorts } from "../recipe/search/ports.ts";
import { getGateEpisodeCount } from "../recipe/search/settings.ts";
import type { StrategyName } from "../recipe/search/strategies/registry.ts";
import { createSimulationSettings, Simulation } from "./simulator/simulation.ts";
import { formatTablePercent, printSimulationTable } from "./simulator/tables.ts";
import { TUNED_WORLD } from "./simulator/worlds.ts";

const TASK_COUNT = 30;
const WORKER_COUNT = 4;
const EPISODE_MS = 50;

async function measureWallSeconds(strategy: StrategyName, lookahead: number): Promise<number> {
  const settings = createSimulationSettings(TASK_COUNT, { strategy, lookahead, iterations: 8 });
  const instantPorts = new Simulation(TUNED_WORLD, TASK_COUNT, 0).createPorts(0);
  const limitConcurrency = pLimit(WORKER_COUNT);
  const ports: SearchPorts = {
    ...instantPorts,
    runEpisode: (request) => limitConcurrency(() => setTimeout(EPISODE_MS, request).then(instantPorts.runEpisode)),
    propose: (request) =>
      setTimeout((getGateEpisodeCount(settings) / WORKER_COUNT) * EPISODE_MS, request).then(instantPorts.propose),
  };
  const start = performance.now();
  await runSearchLoop({ ports, settings, history: [] });
  return (performance.now() - start) / 1000;
}

const rows = [];
for (const strategy of ["full", "race"] as const) {
  const [serialSec, lookaheadSec] = [await measureWallSeconds(strategy, 0), await measureWallSeconds(strategy, 1)];
  rows.push({
    Strategy: strategy,
    "Serial, s": serialSec.toFixed(2),
    "Lookahead 1, s": lookaheadSec.toFixed(2),
    Share: formatTablePercent(lookaheadSec / serialSec),
  });
}
printSimulationTable(`Eight candidates on ${TASK_COUNT} tasks and ${WORKER_COUNT} workers`, rows);
