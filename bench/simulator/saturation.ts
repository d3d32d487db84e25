import { randomNormal } from "d3-random";
import { runSearchLoop } from "../../recipe/search/loop.ts";
import type { SearchPorts } from "../../recipe/search/ports.ts";
import type { LoopSettings } from "../../recipe/search/settings.ts";
import { computeMean } from "../../recipe/util/statistics.ts";
import {
  createSimulationRandom,
  createSimulationSettings,
  SIMULATED_SEED_ID,
  SIMULATED_TASK_COUNTS,
  sampleTokenNoise,
} from "./simulation.ts";
import { formatMatchingPercent, printSimulationTable, runSimulationsSequentially } from "./tables.ts";

interface Candidate {
  passRate: number;
  /** Its tokens divided by the seed's. */
  tokenRatio: number;
}

const SEED_HARNESS: Candidate = { passRate: 0.97, tokenRatio: 1 };
const CANDIDATES: Candidate[] = [
  { passRate: 0.97, tokenRatio: 0.5 },
  { passRate: 0.97, tokenRatio: 2 },
  { passRate: 0.92, tokenRatio: 0.5 },
  { passRate: 0.8, tokenRatio: 0.5 },
];

/** One candidate against a seed that passes 97% of episodes, under `reward-then-cost`. */
export async function runSaturationBenchmark(campaigns: number): Promise<void> {
  const rows = [];
  for (const candidate of CANDIDATES) {
    for (const taskCount of SIMULATED_TASK_COUNTS) {
      const row: Record<string, string | number> = {
        Candidate: `${100 * candidate.passRate}% at ${candidate.tokenRatio}x the tokens`,
        Tasks: taskCount,
      };
      for (const strategy of ["race", "full"] as const) {
        const settings = createSimulationSettings(taskCount, {
          strategy,
          objective: "reward-then-cost",
          iterations: 1,
        });
        const results = await runSimulationsSequentially(campaigns, (campaign) =>
          simulateCampaign(candidate, settings, campaign),
        );
        row[`Served, ${strategy}`] = formatMatchingPercent(results, ({ isServed }) => isServed);
        row[`Episodes, ${strategy}`] = Math.round(computeMean(results.map(({ episodeCount }) => episodeCount)));
      }
      rows.push(row);
    }
  }
  printSimulationTable(`reward-then-cost against a seed at 97%, ${campaigns} campaigns each`, rows);
}

async function simulateCampaign(candidate: Candidate, settings: LoopSettings, campaign: number) {
  const random = createSimulationRandom("saturation", campaign);
  const sampleNormal = randomNormal.source(random)();
  const meanTokens = settings.tasks.map(() => 1000 * Math.exp(0.7 * sampleNormal()));
  let episodeCount = 0;
  const ports: SearchPorts = {
    async runEpisode({ harnessId, task }) {
      episodeCount++;
      const { passRate, tokenRatio } = harnessId === SIMULATED_SEED_ID ? SEED_HARNESS : candidate;
      const tokens = (meanTokens[Number(task)] ?? 0) * tokenRatio * sampleTokenNoise(sampleNormal);
      return { reward: Number(random() < passRate), tokens, usd: null };
    },
    async propose({ attempt, parentId }) {
      return { kind: "candidate", id: "candidate", attempt, parentId, hypothesis: "", tokens: 0, usd: null };
    },
    commitStep: async () => {},
  };
  const { history } = await runSearchLoop({ ports, settings, history: [] });
  return { isServed: history.at(-1)?.servedId !== SIMULATED_SEED_ID, episodeCount };
}
