import { runSearchLoop } from "../../recipe/search/loop.ts";
import { getGateEpisodeCount, type LoopSettings } from "../../recipe/search/settings.ts";
import { computeMean } from "../../recipe/util/statistics.ts";
import { createSimulationSettings, SIMULATED_TASK_COUNTS, Simulation } from "./simulation.ts";
import { formatTablePercent, printSimulationTable, runSimulationsSequentially } from "./tables.ts";
import type { SimulatedWorld, SimulatedWorldsByName } from "./worlds.ts";

/** Four candidates under `race` and `full`. All of `race`'s episodes count against `full`'s gates. */
export async function runFourIterationBenchmark(worlds: SimulatedWorldsByName, campaigns: number): Promise<void> {
  const rows = [];
  for (const [name, world] of Object.entries(worlds)) {
    for (const taskCount of SIMULATED_TASK_COUNTS) {
      const settings = createSimulationSettings(taskCount, { iterations: 4 });
      const full = await simulateMeanOutcome(world, { ...settings, strategy: "full" }, campaigns);
      const race = await simulateMeanOutcome(world, settings, campaigns);
      const raceWithLookahead = await simulateMeanOutcome(world, { ...settings, lookahead: 1 }, campaigns);
      rows.push({
        World: name,
        Tasks: taskCount,
        "Episodes, of full's gates": formatTablePercent(race.episodeCount / (4 * getGateEpisodeCount(settings))),
        "Gain, race": race.gain.toFixed(2),
        "Gain, full": full.gain.toFixed(2),
        Share: formatTablePercent(race.gain / full.gain),
        "Share at lookahead 1": formatTablePercent(raceWithLookahead.gain / full.gain),
        "Harmful promotions, race": race.regressionCount.toFixed(2),
        "Harmful, full": full.regressionCount.toFixed(2),
      });
    }
  }
  printSimulationTable(`Four iterations, ${campaigns} campaigns each; true gain in points`, rows);
}

async function simulateMeanOutcome(world: SimulatedWorld, settings: LoopSettings, campaigns: number) {
  const results = await runSimulationsSequentially(campaigns, async (campaign) => {
    const simulation = new Simulation(world, settings.tasks.length, campaign);
    const { history } = await runSearchLoop({ ports: simulation.createPorts(4), settings, history: [] });
    const gains = history.map(({ servedId }) => simulation.computeTrueGain(servedId));
    const regressionCount = gains.filter((gain, index) => gain < (gains[index - 1] ?? 0)).length;
    return { gain: gains.at(-1) ?? 0, regressionCount, episodeCount: simulation.episodeCount };
  });
  return {
    gain: computeMean(results.map(({ gain }) => gain)),
    regressionCount: computeMean(results.map(({ regressionCount }) => regressionCount)),
    episodeCount: computeMean(results.map(({ episodeCount }) => episodeCount)),
  };
}
