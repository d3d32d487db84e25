import { estimateMeanWithStandardError, type MeanEstimate } from "../util/statistics.ts";
import type { EpisodeSpec, Sample, Score, Step } from "./step.ts";

export const ROUNDING_TOLERANCE = 1e-12;

/** The scores of two harnesses on one task and repeat. In a gate, `a` is the incumbent. */
export interface ScorePair {
  task: string;
  a: Score;
  b: Score;
}

export type StepResults = Pick<Step, "samples" | "setAside">;

/** Yields batches of episodes to run. Each `yield` evaluates to all results of the step so far. */
export type EpisodeBatchGenerator<Result> = Generator<EpisodeSpec[], Result, StepResults>;

export function isPassingScore({ reward }: Score): boolean {
  return reward >= 1;
}

/** Omits the samples of the tasks in `setAside`, for every harness. */
export function getSamplesOfIncludedTasks({ samples, setAside }: StepResults): readonly Sample[] {
  return setAside.length === 0 ? samples : samples.filter(({ task }) => !setAside.includes(task));
}

/** Returns the included samples of harness `id`. */
export function getHarnessSamples(results: StepResults, id: string): Sample[] {
  return getSamplesOfIncludedTasks(results).filter(({ harnessId }) => harnessId === id);
}

/** Returns adjacent episodes of `a` and `b` for each task, alternating which is first. */
export function createPairedEpisodeSpecs(options: {
  phase: EpisodeSpec["phase"];
  a: string;
  b: string;
  tasks: readonly string[];
  repeat: number;
}): EpisodeSpec[] {
  const { phase, a, b, tasks, repeat } = options;
  return tasks.flatMap((task, index) =>
    ((index + repeat) % 2 === 0 ? [a, b] : [b, a]).map((harnessId) => ({ phase, harnessId, task, repeat })),
  );
}

/** Pairs the results of `createPairedEpisodeSpecs`. `a` is the harness id of side `a`. */
export function toScorePairs(results: StepResults, a: string): ScorePair[] {
  const samples = getSamplesOfIncludedTasks(results);
  const pairs: ScorePair[] = [];
  for (let index = 0; index < samples.length; index += 2) {
    const [first, second] = [samples[index], samples[index + 1]];
    if (!first || !second) break;
    const isInOrder = first.harnessId === a;
    pairs.push({ task: first.task, a: isInOrder ? first : second, b: isInOrder ? second : first });
  }
  return pairs;
}

/** Estimates the mean of `getDifference`. Rounding error becomes 0, so 0.1 + 0.2 ties with 0.3. */
export function estimatePairedDifference(
  pairs: readonly ScorePair[],
  getDifference: (pair: ScorePair) => number,
): MeanEstimate {
  const pairsByTask = [...Map.groupBy(pairs, ({ task }) => task).values()];
  const estimate = estimateMeanWithStandardError(pairsByTask.map((taskPairs) => taskPairs.map(getDifference)));
  return Math.abs(estimate.mean) < ROUNDING_TOLERANCE ? { ...estimate, mean: 0 } : estimate;
}
