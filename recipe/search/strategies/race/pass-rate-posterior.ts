import { computeSum } from "../../../util/statistics.ts";
import { isPassingScore } from "../../pairs.ts";
import type { Sample } from "../../step.ts";

export interface NormalDistribution {
  mean: number;
  variance: number;
}

/** A harness's own results on a task. */
export interface TaskResultSummary {
  harnessId: string;
  episodes: number;
  /** The mean. */
  reward: number;
  crashed: boolean;
  passes: number;
  /** The mean over its passes. */
  logTokens: number;
}

/** The log-odds of a pass, and the track of the latest harness in this line to run the task. */
export interface TaskPosterior extends NormalDistribution {
  latestResults: TaskResultSummary | null;
}

/** An episode that a screen could run. */
interface Option {
  name: string;
  task: TaskPosterior;
  informationGain: number;
}

/** Variances, in log-odds: between tasks, and of what one edit does to one task. */
const BETWEEN_TASKS = 12;
export const EDIT_EFFECT_VARIANCE = 0.1;
/** How unsure the seed's overall level is after a first look. */
const FIRST_LEVEL = 0.06;

/** What is believed about one harness, from its own episodes and those of its relatives. */
export class PassRatePosterior {
  readonly tasks: ReadonlyMap<string, TaskPosterior>;
  /** The variance of an error that all tasks share. */
  levelVariance = FIRST_LEVEL;
  /** Some harness has been seen to score differently on repeats of a task. */
  hasObservedNoise = false;
  #isPrior = true;

  private constructor(tasks: ReadonlyMap<string, TaskPosterior>) {
    this.tasks = tasks;
  }

  static createPassRatePrior(names: readonly string[]): PassRatePosterior {
    const unknown = { mean: 0, variance: BETWEEN_TASKS, latestResults: null };
    return new PassRatePosterior(new Map(names.map((name) => [name, { ...unknown }])));
  }

  /** Takes in episodes of the harness itself. */
  updateFromOwnSamples(samples: readonly Sample[]): void {
    if (this.#isPrior && samples.length > 0) {
      const rate = (computeSum(samples.map(clampRewardToUnitInterval)) + 1) / (samples.length + 2);
      this.#shiftTaskLogOddsMeans(Math.log(rate / (1 - rate)) / computeLogOddsScale(BETWEEN_TASKS));
    }
    this.updateTaskPosteriors(samples, { mean: 0, variance: 0 });
    this.#updateLatestTaskResults(samples);
  }

  /** Learns which tasks are hard from a harness that stands at `offset` from this one. */
  updateTaskPosteriors(samples: readonly Sample[], offset: NormalDistribution): void {
    this.hasObservedNoise ||= hasVaryingRewards(samples);
    for (const sample of samples) {
      const task = this.tasks.get(sample.task);
      if (!task) continue;
      const slope = computeLogOddsScale(task.variance + offset.variance);
      const chance = computeLogistic(slope * (task.mean + offset.mean));
      task.mean += task.variance * slope * (clampRewardToUnitInterval(sample) - chance);
      task.variance -= (task.variance * slope) ** 2 * chance * (1 - chance);
      this.#isPrior = false;
    }
  }

  /** The belief about an edit of this harness that stands at `offset` and gave `samples`. */
  deriveChildPosterior(samples: readonly Sample[], offset: NormalDistribution): PassRatePosterior {
    const tasks = [...this.tasks].map(([name, task]): [string, TaskPosterior] => [
      name,
      { ...task, variance: task.variance + EDIT_EFFECT_VARIANCE },
    ]);
    const child = new PassRatePosterior(new Map(tasks));
    child.hasObservedNoise = this.hasObservedNoise;
    child.#isPrior = this.#isPrior;
    child.applyLogOddsOffset(offset);
    child.#updateLatestTaskResults(samples);
    return child;
  }

  applyLogOddsOffset({ mean, variance }: NormalDistribution): void {
    this.#shiftTaskLogOddsMeans(mean);
    this.levelVariance = variance;
  }

  /** The `count` episodes that say most about an edit, best first. A task may come up again. */
  selectInformativeTasks(count: number): string[] {
    const repeats = Math.max(4, Math.ceil(count / this.tasks.size));
    const options: Option[] = [];
    for (const { name, task } of this.#rankTasksByFirstEpisodeGain().slice(0, count)) {
      for (let repeat = 0; repeat < repeats; repeat++) {
        options.push({ name, task, informationGain: computeInformationGain(task, repeat) });
      }
    }
    return options
      .sort(compareByInformationGain)
      .slice(0, count)
      .map(({ name }) => name);
  }

  /** Every task once, the most informative first. */
  rankTasksByInformation(): string[] {
    return this.#rankTasksByFirstEpisodeGain().map(({ name }) => name);
  }

  #rankTasksByFirstEpisodeGain(): Option[] {
    const options: Option[] = [];
    for (const [name, task] of this.tasks)
      options.push({ name, task, informationGain: computeInformationGain(task, 0) });
    return options.sort(compareByInformationGain);
  }

  #shiftTaskLogOddsMeans(by: number): void {
    for (const task of this.tasks.values()) task.mean += by;
  }

  #updateLatestTaskResults(samples: readonly Sample[]): void {
    for (const sample of samples) {
      const task = this.tasks.get(sample.task);
      if (task) task.latestResults = addSampleToTaskSummary(task.latestResults, sample);
    }
  }
}

/** The track with one more episode. Another harness starts a new one. */
export function addSampleToTaskSummary(track: TaskResultSummary | null | undefined, sample: Sample): TaskResultSummary {
  const { harnessId } = sample;
  const { episodes, reward, crashed, passes, logTokens } =
    track?.harnessId === harnessId ? track : { episodes: 0, reward: 0, crashed: true, passes: 0, logTokens: 0 };
  const pass = isPassingScore(sample) ? 1 : 0;
  return {
    harnessId,
    episodes: episodes + 1,
    reward: reward + (sample.reward - reward) / (episodes + 1),
    crashed: crashed && sample.crashed === true,
    passes: passes + pass,
    logTokens: logTokens + (pass * (Math.log1p(sample.tokens) - logTokens)) / (passes + 1),
  };
}

/** Whether one harness's `samples` hold two different rewards for a task. */
export function hasVaryingRewards(samples: readonly Sample[]): boolean {
  const last = new Map(samples.map(({ task, reward }) => [task, reward]));
  return samples.some(({ task, reward }) => reward !== last.get(task));
}

/** A reward read as a share of a pass. */
export function clampRewardToUnitInterval({ reward }: Sample): number {
  return Math.max(0, Math.min(1, reward));
}

export function computeLogistic(logOdds: number): number {
  return 1 / (1 + Math.exp(-logOdds));
}

/** Uncertain log-odds predict like certain ones times this (MacKay's approximation). */
export function computeLogOddsScale(variance: number): number {
  return 1 / Math.sqrt(1 + (Math.PI * variance) / 8);
}

/**
 * The Fisher information about a shift in one more episode of a task. Only half of the task's
 * uncertainty counts against it, since running it also teaches every later screen.
 */
function computeInformationGain({ mean, variance }: NormalDistribution, repeat: number): number {
  const slope = computeLogOddsScale(variance / 2);
  const chance = computeLogistic(slope * mean);
  const information = slope ** 2 * chance * (1 - chance);
  return information / (1 + repeat * information * (variance / 2 + 4 * EDIT_EFFECT_VARIANCE)) ** 2;
}

function compareByInformationGain(a: Option, b: Option): number {
  return b.informationGain - a.informationGain;
}
