import { runSearchLoop } from "../../recipe/search/loop.ts";
import type { LoopSettings } from "../../recipe/search/settings.ts";
import { createSimulationSettings, SIMULATED_REPEAT_COUNT, SIMULATED_SEED_ID, type Simulation } from "./simulation.ts";

export interface SimulationBudget {
  gates: number;
  /** In episodes. */
  proposalCost: number;
}

export const SIMULATION_BUDGETS: SimulationBudget[] = [4, 12].flatMap((gates) =>
  [4, 20].map((proposalCost) => ({ gates, proposalCost })),
);

/** Returns the episodes that Reef's protocol needs for its gates, each with a proposal and a rollout. */
export function computeEpisodeBudget({ gates, proposalCost }: SimulationBudget, taskCount: number): number {
  return gates * (2 * taskCount * SIMULATED_REPEAT_COUNT + proposalCost + 1);
}

/** Returns the true gain of what the shipped loop serves. */
export async function simulateLorimerSearch(
  simulation: Simulation,
  budget: SimulationBudget,
  overrides: Partial<LoopSettings>,
): Promise<number> {
  const usd = computeEpisodeBudget(budget, simulation.taskCount);
  const { history } = await runSearchLoop({
    ports: simulation.createPorts(budget.proposalCost),
    settings: createSimulationSettings(simulation.taskCount, {
      ...overrides,
      caps: { episodes: null, tokens: null, usd },
    }),
    history: [],
  });
  const spent = simulation.episodeCount + simulation.proposalCount * budget.proposalCost;
  if (spent > usd) throw new Error(`${overrides.strategy} spent ${spent} of ${usd}`);
  return simulation.computeTrueGain(history.at(-1)?.servedId ?? SIMULATED_SEED_ID);
}

/** Meta-Harness's rule: measure each harness once, and build on the best score so far. */
export function simulateMetaHarnessSearch(simulation: Simulation, budget: SimulationBudget): number {
  const episodeCount = simulation.taskCount * SIMULATED_REPEAT_COUNT;
  const evaluateHarness = (id: string) => {
    let passCount = 0;
    for (let index = 0; index < episodeCount; index++)
      passCount += simulation.runEpisode(id, index % simulation.taskCount);
    return { id, passCount };
  };
  const maxProposalCount =
    (computeEpisodeBudget(budget, simulation.taskCount) - episodeCount) / (episodeCount + budget.proposalCost);
  let best = evaluateHarness(SIMULATED_SEED_ID);
  while (simulation.proposalCount + 1 <= maxProposalCount) {
    const candidate = evaluateHarness(simulation.proposeCandidate(best.id));
    if (candidate.passCount > best.passCount) best = candidate;
  }
  return simulation.computeTrueGain(best.id);
}
