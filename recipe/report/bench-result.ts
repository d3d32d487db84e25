import type { EvaluatedEpisode, Evaluation } from "../campaign/commands/evaluation.ts";
import { isPassingScore } from "../search/pairs.ts";
import { SCRIPTED_NOTE } from "../store/summary.ts";
import {
  type ConfidenceInterval,
  computeAllKPassProbability,
  computeMean,
  computePairedTInterval,
  computeWilsonInterval,
} from "../util/statistics.ts";
import {
  countToolCalls,
  groupByTask,
  isEpisodeScored,
  type ScoredEpisode,
  serializeEpisodeResult,
} from "./episode-statistics.ts";
import type { BenchArm, BenchDifference, BenchMetric, BenchResult, BenchStatistics } from "./json-formats.ts";

/** Added to the sum of squares, as in the verdict: arms that tie on all sampled scenarios may differ on another. */
const UNSAMPLED_SQUARED_DIFFERENCE = 0.5;

/** Compares `evaluations` of one harness on different arms. */
export function buildBenchResult(evaluations: readonly Evaluation[]): BenchResult {
  const repeatCounts = evaluations.flatMap(({ episodes }) =>
    Array.from(groupByTask(episodes.filter(isEpisodeScored)).values(), ({ length }) => length),
  );
  const k = repeatCounts.reduce((minimum, count) => Math.min(minimum, count), repeatCounts[0] ?? 1);
  const scripted = evaluations.some(({ scripted }) => scripted);
  return {
    scripted,
    note: scripted ? SCRIPTED_NOTE : undefined,
    k,
    arms: evaluations.map((evaluation) => summarizeArmBenchmark(evaluation, k)),
    differences: evaluations.flatMap((a, index) => evaluations.slice(index + 1).map((b) => computeArmDifference(a, b))),
    runs: evaluations.flatMap(({ arm, episodes }) =>
      episodes.map((episode) => {
        const { family, task, repeat, dir } = episode;
        return { arm, scenario: family, task, repeat, ...serializeEpisodeResult(episode), dir };
      }),
    ),
  };
}

function summarizeArmBenchmark(
  { arm, harnessId, model, versions, dir, unfinished, episodes }: Evaluation,
  k: number,
): BenchArm {
  return {
    arm,
    harnessId,
    model,
    versions,
    dir,
    unfinished,
    voids: episodes.length - episodes.filter(isEpisodeScored).length,
    toolCalls: countToolCalls(episodes),
    overall: computeBenchStatistics(episodes, k),
    scenarios: [...Map.groupBy(episodes, ({ family }) => family)].map(([scenario, group]) => ({
      scenario,
      figures: computeBenchStatistics(group, k),
    })),
  };
}

/** Returns null if none of `episodes` was scored. */
function computeBenchStatistics(episodes: readonly EvaluatedEpisode[], k: number): BenchStatistics | null {
  const scored = episodes.filter(isEpisodeScored);
  if (scored.length === 0) return null;
  const countPasses = (group: ScoredEpisode[]) => group.filter(isPassingScore).length;
  const computeMetricMean = (metric: BenchMetric) =>
    computeMean(scored.map((episode) => getEpisodeMetricValue(episode, metric)));
  return {
    runs: scored.length,
    passes: countPasses(scored),
    passRate: computeMetricMean("passRate"),
    interval: computeWilsonInterval(countPasses(scored), scored.length),
    passK: computeMean(
      Array.from(groupByTask(scored).values(), (group) =>
        computeAllKPassProbability(countPasses(group), group.length, k),
      ),
    ),
    seconds: computeMetricMean("seconds"),
    commands: computeMetricMean("commands"),
    tokens: computeMetricMean("tokens"),
  };
}

/** Computes `b` minus `a` over the episodes that were scored in both. Each scenario is one observation. */
function computeArmDifference(a: Evaluation, b: Evaluation): BenchDifference {
  const getEpisodePairingKey = ({ task, repeat }: ScoredEpisode) => `${repeat} ${task}`;
  const episodesA = new Map(
    a.episodes.filter(isEpisodeScored).map((episode) => [getEpisodePairingKey(episode), episode]),
  );
  const pairs = b.episodes.filter(isEpisodeScored).flatMap((episodeB) => {
    const episodeA = episodesA.get(getEpisodePairingKey(episodeB));
    return episodeA ? { family: episodeB.family, episodeA, episodeB } : [];
  });
  const estimatePairedMetricDifference = (metric: BenchMetric, unsampledSquaredDifference = 0, bound = Infinity) => {
    const differences = pairs.map(({ family, episodeA, episodeB }) => ({
      family,
      difference: getEpisodeMetricValue(episodeB, metric) - getEpisodeMetricValue(episodeA, metric),
    }));
    const estimate = computePairedTInterval(differences, unsampledSquaredDifference);
    if (!estimate) return null;
    const [low, high] = estimate.interval;
    const interval: ConfidenceInterval = [Math.max(-bound, low), Math.min(bound, high)];
    return { difference: estimate.difference, interval };
  };
  return {
    a: a.arm,
    b: b.arm,
    scenarios: new Set(pairs.map(({ family }) => family)).size,
    passRate: estimatePairedMetricDifference("passRate", UNSAMPLED_SQUARED_DIFFERENCE, 1),
    seconds: estimatePairedMetricDifference("seconds"),
    commands: estimatePairedMetricDifference("commands"),
    tokens: estimatePairedMetricDifference("tokens"),
  };
}

function getEpisodeMetricValue(episode: ScoredEpisode, metric: BenchMetric): number {
  return metric === "passRate" ? Number(isPassingScore(episode)) : episode[metric];
}
