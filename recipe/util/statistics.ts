/** The normal quantile of a two-sided 95% interval. */
export const NORMAL_CRITICAL_VALUE_95 = 1.959964;

export type ConfidenceInterval = [low: number, high: number];

export function computeSum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function computeMean(values: readonly number[]): number {
  return computeSum(values) / values.length;
}

function computeSumOfSquares(values: readonly number[]): number {
  const center = computeMean(values);
  return computeSum(values.map((value) => (value - center) ** 2));
}

/** Student's quantile for a two-sided 95% interval: exact up to 4, then Fisher's expansion. */
export function computeTCriticalValue95(degreesOfFreedom: number): number {
  const z = NORMAL_CRITICAL_VALUE_95;
  return (
    [Number.POSITIVE_INFINITY, 12.706, 4.303, 3.182, 2.776][degreesOfFreedom] ??
    z +
      (z ** 3 + z) / (4 * degreesOfFreedom) +
      (5 * z ** 5 + 16 * z ** 3 + 3 * z) / (96 * degreesOfFreedom ** 2) +
      (3 * z ** 7 + 19 * z ** 5 + 17 * z ** 3 - 15 * z) / (384 * degreesOfFreedom ** 3)
  );
}

export interface MeanEstimate {
  mean: number;
  /** The standard error of `mean`. */
  standardError: number;
  degreesOfFreedom: number;
}

/**
 * The mean of repeated measurements, grouped by task. The standard error is that of
 * rerunning the same tasks. Without repeats it uses the between-task variance, which is conservative.
 */
export function estimateMeanWithStandardError(groups: readonly (readonly number[])[]): MeanEstimate {
  const values = groups.flat();
  const strata = groups.length < values.length ? groups : [values];
  const degreesOfFreedom = values.length - strata.length;
  const variance = degreesOfFreedom > 0 ? computeSum(strata.map(computeSumOfSquares)) / degreesOfFreedom : 0;
  return { mean: computeMean(values), standardError: Math.sqrt(variance / values.length), degreesOfFreedom };
}

/** Wilson's 95% interval for a pass rate. */
export function computeWilsonInterval(passes: number, episodes: number): ConfidenceInterval {
  if (episodes === 0) return [0, 1];
  const z = NORMAL_CRITICAL_VALUE_95;
  const center = passes + z ** 2 / 2;
  const halfWidth = z * Math.sqrt((passes * (episodes - passes)) / episodes + z ** 2 / 4);
  const total = episodes + z ** 2;
  return [passes === 0 ? 0 : (center - halfWidth) / total, passes === episodes ? 1 : (center + halfWidth) / total];
}

/** pass^k of one task: the probability that `k` of its episodes, drawn without replacement, all pass. */
export function computeAllKPassProbability(passes: number, episodes: number, k: number): number {
  if (k > episodes) throw new RangeError(`pass^${k} needs ${k} episodes, got ${episodes}`);
  let probability = 1;
  for (let drawn = 0; drawn < k; drawn++) {
    probability *= Math.max(0, passes - drawn) / (episodes - drawn);
  }
  return probability;
}

/**
 * A paired t interval with one observation per family, so it generalizes to similar families.
 * Null for fewer than two. `unseenSquares` is added to the sum of squares, to allow for a
 * family outside the sample with a different result. At 0 this is the textbook interval.
 */
export function computePairedTInterval(
  differences: readonly { family: string; difference: number }[],
  unseenSquares = 0,
): { difference: number; interval: ConfidenceInterval } | null {
  const families = [...Map.groupBy(differences, ({ family }) => family).values()];
  const means = families.map((group) => computeMean(group.map(({ difference }) => difference)));
  if (means.length < 2) return null;
  const degreesOfFreedom = means.length - 1;
  const halfWidth =
    computeTCriticalValue95(degreesOfFreedom) *
    Math.sqrt((computeSumOfSquares(means) + unseenSquares) / degreesOfFreedom / means.length);
  const difference = computeMean(means);
  return { difference, interval: [difference - halfWidth, difference + halfWidth] };
}
