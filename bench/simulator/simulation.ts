import { randomLcg } from "d3-random";
import type { SearchPorts } from "../../recipe/search/ports.ts";
import type { LoopSettings, SearchTask } from "../../recipe/search/settings.ts";
import { computeLogistic } from "../../recipe/search/strategies/race/pass-rate-posterior.ts";
import { computeHash } from "../../recipe/util/hash.ts";
import { computeMean } from "../../recipe/util/statistics.ts";
import type { SimulatedWorld, UniformRandomSource } from "./worlds.ts";

export const SIMULATED_SEED_ID = "seed";
export const SIMULATED_REPEAT_COUNT = 2;
/** The numbers of search tasks. */
export const SIMULATED_TASK_COUNTS = [30, 89];

export function createSimulationRandom(...names: (string | number)[]): UniformRandomSource {
  return randomLcg(Number.parseInt(computeHash(names.map(String)).slice(0, 8), 16));
}

/** Returns a log-normal factor with mean 1. `sampleNormal` is a standard normal source. */
export function sampleTokenNoise(sampleNormal: () => number): number {
  return Math.exp(0.4 * sampleNormal() - 0.4 ** 2 / 2);
}

export function createSimulatedTasks(count: number): SearchTask[] {
  return Array.from({ length: count }, (_, task) => ({ name: `${task}`, family: `${task}` }));
}

/** One campaign's world. Equal `campaign` numbers give every method the same tasks and edits. */
export class Simulation {
  readonly #world: SimulatedWorld;
  readonly taskCount: number;
  episodeCount = 0;
  proposalCount = 0;
  readonly #logOddsByHarness = new Map<string, number[]>();
  readonly #editRandom: UniformRandomSource;
  readonly #outcomeRandom: UniformRandomSource;
  readonly #getDrift: ((episodes: number) => number) | undefined;

  constructor(world: SimulatedWorld, taskCount: number, campaign: number) {
    this.#world = world;
    this.taskCount = taskCount;
    const random = createSimulationRandom("tasks", campaign);
    this.#logOddsByHarness.set(
      SIMULATED_SEED_ID,
      Array.from({ length: taskCount }, () => world.sampleSeedLogOdds(random)),
    );
    this.#getDrift = world.sampleProviderDrift?.(random);
    this.#editRandom = createSimulationRandom("edits", campaign);
    this.#outcomeRandom = createSimulationRandom("outcomes", campaign);
  }

  proposeCandidate(parentId: string): string {
    const parent = this.#getLogOdds(parentId);
    const sampleEffect = this.#world.sampleEditEffect(
      this.#editRandom,
      computeMean(parent) - computeMean(this.#getLogOdds(SIMULATED_SEED_ID)),
    );
    const id = `candidate ${++this.proposalCount}`;
    this.#logOddsByHarness.set(
      id,
      parent.map((logOdds) => logOdds + sampleEffect()),
    );
    return id;
  }

  runEpisode(id: string, task: number): number {
    const logOdds = (this.#getLogOdds(id)[task] ?? Number.NaN) + (this.#getDrift?.(this.episodeCount) ?? 0);
    this.episodeCount++;
    return this.#outcomeRandom() < computeLogistic(logOdds) ? 1 : 0;
  }

  /** Returns the true pass rate minus the seed's, in points. */
  computeTrueGain(id: string): number {
    return (
      100 *
      (computeMean(this.#getLogOdds(id).map(computeLogistic)) -
        computeMean(this.#getLogOdds(SIMULATED_SEED_ID).map(computeLogistic)))
    );
  }

  /** An episode costs a dollar and a proposal `proposalCost`, so a dollar cap charges for both. */
  createPorts(proposalCost: number): SearchPorts {
    return {
      runEpisode: async ({ harnessId, task }) => ({
        reward: this.runEpisode(harnessId, Number(task)),
        tokens: 1000,
        usd: 1,
      }),
      propose: async ({ attempt, parentId }) => ({
        kind: "candidate",
        id: this.proposeCandidate(parentId),
        attempt,
        parentId,
        hypothesis: "",
        tokens: 1000 * proposalCost,
        usd: proposalCost,
      }),
      commitStep: async () => {},
    };
  }

  #getLogOdds(id: string): number[] {
    const logOdds = this.#logOddsByHarness.get(id);
    if (!logOdds) throw new Error(`the simulation has no harness with id ${id}`);
    return logOdds;
  }
}

export function createSimulationSettings(taskCount: number, overrides: Partial<LoopSettings>): LoopSettings {
  return {
    seedId: SIMULATED_SEED_ID,
    tasks: createSimulatedTasks(taskCount),
    strategy: "race",
    objective: "reward",
    repeats: SIMULATED_REPEAT_COUNT,
    iterations: null,
    caps: { episodes: null, tokens: null, usd: null },
    verdictEpisodes: 0,
    lookahead: 0,
    ...overrides,
  };
}
