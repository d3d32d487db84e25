import { randomNormal } from "d3-random";
import { runPairedComparison } from "../../recipe/search/paired-comparison.ts";
import { computeLogistic } from "../../recipe/search/strategies/race/pass-rate-posterior.ts";
import { type DifferenceEstimate, getDefaultVerdictRepeats } from "../../recipe/search/verdict.ts";
import { computeMean } from "../../recipe/util/statistics.ts";
import { createSimulatedTasks, createSimulationRandom, sampleTokenNoise } from "./simulation.ts";
import { formatMatchingPercent, printSimulationTable, runSimulationsSequentially } from "./tables.ts";
import { sampleHardTaskLogOdds, sampleNormalValue, type UniformRandomSource } from "./worlds.ts";

/** Distributions of a held-out task's log-odds. */
const SUITES: Record<string, (random: UniformRandomSource) => number> = {
  hard: sampleHardTaskLogOdds,
  middling: (random) => sampleNormalValue(random, 0, 1),
};

/**
 * The verdict on a served harness of known gain. Every campaign gets one here, whereas a real one
 * that serves nothing gets none, so the rate of false "better" is an upper bound.
 */
export async function runVerdictBenchmark(campaigns: number): Promise<void> {
  const rows = [];
  for (const [suite, sampleLogOdds] of Object.entries(SUITES)) {
    for (const gain of [0, 0.05, 0.15]) {
      const samplePassRates = createPassRateSampler(gain, sampleLogOdds);
      for (const taskCount of [6, 9, 27]) {
        const results = await runSimulationsSequentially(campaigns, (campaign) =>
          simulateVerdict(samplePassRates, taskCount, campaign),
        );
        rows.push({
          Tasks: `${taskCount} ${suite}`,
          "True gain": 100 * gain,
          Better: formatMatchingPercent(results, ({ verdict }) => verdict.result === "better"),
          "Covers these tasks' gain": formatMatchingPercent(results, ({ verdict, trueGain }) =>
            isInInterval(trueGain, verdict),
          ),
          "Beyond covers all tasks' gain": formatMatchingPercent(results, ({ verdict }) =>
            isInInterval(gain, verdict.beyond),
          ),
          "Cost covers": formatMatchingPercent(results, ({ verdict, cost }) => isInInterval(cost, verdict.cost)),
        });
      }
    }
  }
  printSimulationTable(`The verdict at its default repeats, ${campaigns} campaigns each`, rows);
}

/** Returns a sampler of a task's two pass rates, shifted so that all such tasks gain `gain` on average. */
function createPassRateSampler(gain: number, sampleLogOdds: (random: UniformRandomSource) => number) {
  const samplePassRates = (random: UniformRandomSource, shift: number) => {
    const seed = sampleLogOdds(random);
    const noise = sampleNormalValue(random, 0, gain === 0 ? 0 : 0.5);
    return { a: computeLogistic(seed), b: computeLogistic(seed + shift + noise) };
  };
  const random = createSimulationRandom("calibration");
  let shift = 0;
  // Stochastic approximation: the steps shrink, so the shift settles where the mean error is 0.
  for (let step = 1; step <= 200_000; step++) {
    const { a, b } = samplePassRates(random, shift);
    shift += (20 / (step + 20)) * (gain - (b - a));
  }
  return (source: UniformRandomSource) => samplePassRates(source, shift);
}

async function simulateVerdict(
  samplePassRates: ReturnType<typeof createPassRateSampler>,
  taskCount: number,
  campaign: number,
) {
  const random = createSimulationRandom("verdict", campaign);
  const sampleNormal = randomNormal.source(random)();
  const tasks = createSimulatedTasks(taskCount);
  const world = tasks.map(() => ({ ...samplePassRates(random), tokens: 1000 * Math.exp(0.7 * sampleNormal()) }));
  const verdict = await runPairedComparison({
    async runEpisode({ harnessId, task }) {
      const { a = 0, b = 0, tokens = 0 } = world[Number(task)] ?? {};
      const [rate, tokenRatio] = harnessId === "a" ? [a, 1] : [b, 0.8];
      return {
        reward: Number(random() < rate),
        tokens: tokens * tokenRatio * sampleTokenNoise(sampleNormal),
        usd: null,
      };
    },
    a: "a",
    b: "b",
    tasks,
    repeats: getDefaultVerdictRepeats(tasks),
    round: 0,
  });
  if (!verdict) throw new Error("no pair was scored");
  const trueGain = computeMean(world.map(({ a, b }) => b - a));
  return { verdict, trueGain, cost: -0.2 * computeMean(world.map(({ tokens }) => tokens)) };
}

function isInInterval(value: number, estimate: DifferenceEstimate | null): boolean {
  return estimate !== null && estimate.interval[0] <= value && value <= estimate.interval[1];
}
