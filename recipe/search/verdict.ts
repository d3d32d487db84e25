import { z } from "zod";
import {
  type ConfidenceInterval,
  computeMean,
  computePairedTInterval,
  type MeanEstimate,
  NORMAL_CRITICAL_VALUE_95,
} from "../util/statistics.ts";
import { estimatePairedDifference, type ScorePair } from "./pairs.ts";

const differenceSchema = z.object({
  result: z.enum(["better", "worse", "inconclusive"]),
  /** The mean of B minus A, per episode. */
  difference: z.number(),
  /** The 95% confidence interval of `difference`. */
  interval: z.tuple([z.number(), z.number()]),
});
export type DifferenceEstimate = z.infer<typeof differenceSchema>;

export const verdictSchema = differenceSchema.extend({
  /** In tokens, so a negative difference is better. */
  cost: differenceSchema,
  /** The tasks that `result` and `cost` apply to. */
  tasks: z.array(z.string()),
  families: z.int(),
  /** The reward difference on unseen families, from one observation per family. Null for a single family. */
  beyond: differenceSchema.nullable(),
  /** Mean rewards. */
  means: z.object({ a: z.number(), b: z.number() }),
  episodes: z.int(),
  /** For an inconclusive result, the approximate episode count that a conclusive measurement needs. */
  episodesToSettle: z.int().nullable(),
  /** The excluded tasks. */
  setAside: z.array(z.string()),
});
export type Verdict = z.infer<typeof verdictSchema>;

export type FamilyPair = ScorePair & { family: string };

/**
 * Pseudo-observations that differ by the whole scale (the rule of three). An outcome not observed in n
 * trials may still have probability 3/n, so equal outcomes must not give a zero-width interval.
 */
const UNOBSERVED_PAIR_COUNT = 3;
/** The gain, in standard errors, that a 95% interval detects with 80% power. */
const DETECTABLE_Z_SCORE = NORMAL_CRITICAL_VALUE_95 + 0.841621;
/** The variance of a pair when half of the tasks pass with probability 0.5 and the rest are deterministic. */
const TYPICAL_VARIANCE = 0.25;
/** The effect size, as a fraction of the scale, that `episodesToSettle` assumes if the observed one is smaller. */
const MIN_EFFECT_SIZE = 0.02;

/** Compares B with A. Returns null if `pairs` is empty. */
export function computeVerdict(pairs: readonly FamilyPair[], excludedTasks: readonly string[] = []): Verdict | null {
  if (pairs.length === 0) return null;
  const rewards = pairs.flatMap(({ a, b }) => [a.reward, b.reward]).sort((x, y) => x - y);
  const scale = Math.max(1, (rewards.at(-1) ?? 0) - (rewards[0] ?? 0));
  const gain = estimatePairedDifference(pairs, ({ a, b }) => b.reward - a.reward);
  const reward = classifyDifferenceInterval(gain.mean, computeConfidenceInterval95(gain, pairs.length, scale));
  const tokenDifference = estimatePairedDifference(pairs, ({ a, b }) => b.tokens - a.tokens);
  const meanTokens = computeMean(pairs.map(({ a, b }) => (a.tokens + b.tokens) / 2));
  const byFamily = computePairedTInterval(
    pairs.map(({ family, a, b }) => ({ family, difference: b.reward - a.reward })),
    scale ** 2 / 2,
  );
  const effectSize = Math.max(Math.abs(gain.mean), MIN_EFFECT_SIZE * scale) / scale;
  const requiredPairCount = computeRequiredPairCount(effectSize, (gain.standardError / scale) ** 2 * pairs.length);
  return {
    ...reward,
    interval: clampInterval(reward.interval, scale),
    cost: classifyDifferenceInterval(
      tokenDifference.mean,
      computeConfidenceInterval95(tokenDifference, pairs.length, meanTokens),
      "lower",
    ),
    tasks: [...new Set(pairs.map(({ task }) => task))],
    families: new Set(pairs.map(({ family }) => family)).size,
    beyond: byFamily && classifyDifferenceInterval(byFamily.difference, clampInterval(byFamily.interval, scale)),
    means: { a: computeMean(pairs.map(({ a }) => a.reward)), b: computeMean(pairs.map(({ b }) => b.reward)) },
    episodes: 2 * pairs.length,
    episodesToSettle: reward.result === "inconclusive" ? 2 * requiredPairCount : null,
    setAside: [...excludedTasks],
  };
}

/** Gives about 100 pairs, with at most 6 per task. */
export function getDefaultVerdictRepeats(tasks: readonly unknown[]): number {
  return Math.min(6, Math.ceil(100 / tasks.length));
}

/** Returns the gain in mean reward that is classified `better` with 80% power at `TYPICAL_VARIANCE`. */
export function computeMinDetectableGain(tasks: readonly unknown[], repeats: number): number {
  const pairCount = tasks.length * repeats;
  return Math.min(
    1,
    (DETECTABLE_Z_SCORE * Math.sqrt(pairCount * TYPICAL_VARIANCE + UNOBSERVED_PAIR_COUNT)) / pairCount,
  );
}

/** The inverse of `computeMinDetectableGain`, at an observed `variance`. */
function computeRequiredPairCount(gain: number, variance: number): number {
  const ratio = (gain / DETECTABLE_Z_SCORE) ** 2;
  return Math.ceil((variance + Math.sqrt(variance ** 2 + 4 * ratio * UNOBSERVED_PAIR_COUNT)) / (2 * ratio));
}

function computeConfidenceInterval95(
  { mean, standardError }: MeanEstimate,
  pairCount: number,
  scale: number,
): ConfidenceInterval {
  const halfWidth =
    NORMAL_CRITICAL_VALUE_95 * Math.sqrt(standardError ** 2 + UNOBSERVED_PAIR_COUNT * (scale / pairCount) ** 2);
  return [mean - halfWidth, mean + halfWidth];
}

function clampInterval([low, high]: ConfidenceInterval, scale: number): ConfidenceInterval {
  return [Math.max(low, -scale), Math.min(high, scale)];
}

function classifyDifferenceInterval(
  difference: number,
  interval: ConfidenceInterval,
  betterSide = "higher",
): DifferenceEstimate {
  const side = interval[0] > 0 ? "higher" : interval[1] < 0 ? "lower" : null;
  const result = side === null ? "inconclusive" : side === betterSide ? "better" : "worse";
  return { result, difference, interval };
}
