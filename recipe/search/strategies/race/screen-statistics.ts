import { estimateMeanWithStandardError, type MeanEstimate } from "../../../util/statistics.ts";
import { ROUNDING_TOLERANCE } from "../../pairs.ts";
import type { Sample } from "../../step.ts";
import {
  addSampleToTaskSummary,
  hasVaryingRewards,
  type PassRatePosterior,
  type TaskResultSummary,
} from "./pass-rate-posterior.ts";
import { computeLogOddsShiftPosterior, type ShiftPosterior } from "./shift-posterior.ts";

/** What a candidate's episodes say when set against the leader's earlier ones, task by task. */
export interface ScreenStatistics {
  episodeCount: number;
  /** How many tasks it ran. */
  taskCount: number;
  /** On how many of them the leader leaves room to gain. */
  improvableTaskCount: number;
  /** The leader has run none of them twice. */
  hasSingleRepeat: boolean;
  shift: ShiftPosterior;
  /** Its reward over the leader's. Null if the leader has run none of these tasks. */
  rewardDifference: MeanEstimate | null;
  /** The log of its tokens over the leader's. Null without a task that both passed. */
  logTokenRatio: MeanEstimate | null;
  /** On some task it did better, and on some task worse. */
  hasTaskGain: boolean;
  hasTaskLoss: boolean;
  /** Every episode crashed with no reward, on a task where the leader runs. */
  alwaysCrashed: boolean;
  /** Repeats of a task have been seen to differ, here or before. */
  hasObservedNoise: boolean;
  /** Some reward is neither 0 nor 1. */
  hasNonBinaryRewards: boolean;
}

export function computeScreenStatistics(leader: PassRatePosterior, samples: readonly Sample[]): ScreenStatistics {
  const tracks = new Map<string, TaskResultSummary>();
  for (const sample of samples) tracks.set(sample.task, addSampleToTaskSummary(tracks.get(sample.task), sample));
  const sides = [...tracks].map(([task, own]) => ({ own, rival: leader.tasks.get(task)?.latestResults }));
  const leads = sides.flatMap(({ own, rival }) => (rival ? [own.reward - rival.reward] : []));
  const costs = sides.flatMap(({ own, rival }) =>
    own.passes > 0 && rival?.passes ? [own.logTokens - rival.logTokens] : [],
  );
  return {
    episodeCount: samples.length,
    taskCount: tracks.size,
    improvableTaskCount: sides.filter(({ rival }) => !rival || rival.reward < 1).length,
    hasSingleRepeat: sides.every(({ rival }) => !rival || rival.episodes === 1),
    shift: computeLogOddsShiftPosterior(leader, samples),
    rewardDifference: leads.length > 0 ? estimateMeanWithStandardError([leads]) : null,
    logTokenRatio: costs.length > 0 ? estimateMeanWithStandardError([costs]) : null,
    hasTaskGain: sides.some(({ own, rival }) => own.reward > (rival?.reward ?? 0) + ROUNDING_TOLERANCE),
    hasTaskLoss: leads.some((lead) => lead < -ROUNDING_TOLERANCE),
    alwaysCrashed: sides.every(({ own, rival }) => own.crashed && own.reward <= 0 && !rival?.crashed),
    hasObservedNoise: leader.hasObservedNoise || hasVaryingRewards(samples),
    hasNonBinaryRewards: samples.some(({ reward }) => reward !== 0 && reward !== 1),
  };
}
