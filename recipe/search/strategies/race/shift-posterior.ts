import type { Sample } from "../../step.ts";
import {
  clampRewardToUnitInterval,
  computeLogOddsScale,
  EDIT_EFFECT_VARIANCE,
  type NormalDistribution,
  type PassRatePosterior,
} from "./pass-rate-posterior.ts";

/** How far an edit moved every task's log-odds from the leader's. */
export interface ShiftPosterior {
  /** The expected gain, with losses counted as none; and the reverse. */
  expectedGain: number;
  expectedLoss: number;
  /** Where each stands, from where the leader was believed to. */
  leader: NormalDistribution;
  candidate: NormalDistribution;
}

/** The variance that the leader's level gains between screens, as a provider drifts. */
const LEVEL_DRIFT = 0.004;
/** No outcome is taken to be impossible. */
const NEVER = 1e-9;
const STEP = 0.2;
const createSymmetricGrid = (reach: number) => Array.from({ length: 2 * reach + 1 }, (_, i) => (i - reach) * STEP);
const LEADER_LEVELS = createSymmetricGrid(5);
const SHIFTS = createSymmetricGrid(12);
/** The leader's level number i and shift number j add up to level number i + j. */
const LEVELS = createSymmetricGrid(5 + 12);

/** Most edits change little, some break the harness, and harm is a little likelier than help. */
const PRIOR = SHIFTS.map(
  (shift) =>
    0.35 * computeNormalDensity(shift, 0, 0.15) +
    0.55 * computeNormalDensity(shift, -0.1, 0.7) +
    0.1 * computeNormalDensity(shift, -2.2, 0.3),
);

/** The posterior after a candidate's `samples`, on a grid of the leader's level and the shift. */
export function computeLogOddsShiftPosterior(posterior: PassRatePosterior, samples: readonly Sample[]): ShiftPosterior {
  const likelihood = computeSampleLikelihoodGrid(posterior, samples);
  const leader = new Float64Array(LEADER_LEVELS.length);
  const shifts = new Float64Array(SHIFTS.length);
  const candidate = new Float64Array(LEVELS.length);
  const deviation = Math.sqrt(posterior.levelVariance + LEVEL_DRIFT);
  for (let i = 0; i < leader.length; i++) {
    const believed = computeNormalDensity(LEADER_LEVELS[i] ?? 0, 0, deviation);
    for (let j = 0; j < shifts.length; j++) {
      const weight = believed * (PRIOR[j] ?? 0) * (likelihood[i + j] ?? 0);
      leader[i] = (leader[i] ?? 0) + weight;
      shifts[j] = (shifts[j] ?? 0) + weight;
      candidate[i + j] = (candidate[i + j] ?? 0) + weight;
    }
  }
  return {
    expectedGain: computeExpectation(SHIFTS, shifts, (shift) => Math.max(0, shift)),
    expectedLoss: computeExpectation(SHIFTS, shifts, (shift) => Math.max(0, -shift)),
    leader: computeWeightedMeanAndVariance(LEADER_LEVELS, leader),
    candidate: computeWeightedMeanAndVariance(LEVELS, candidate),
  };
}

/** For each of LEVELS. Repeats of a task share its uncertainty, as draws from a Pólya urn do. */
function computeSampleLikelihoodGrid(posterior: PassRatePosterior, samples: readonly Sample[]): Float64Array {
  const likelihood = new Float64Array(LEVELS.length).fill(1);
  const seen = new Map<string, { episodes: number; passes: number }>();
  let peak = 1;
  for (const sample of samples) {
    const task = posterior.tasks.get(sample.task);
    if (!task) continue;
    const { episodes, passes } = seen.get(sample.task) ?? { episodes: 0, passes: 0 };
    const share = clampRewardToUnitInterval(sample);
    seen.set(sample.task, { episodes: episodes + 1, passes: passes + share });
    const variance = task.variance + EDIT_EFFECT_VARIANCE;
    const slope = computeLogOddsScale(variance);
    const growth = Math.exp(slope * STEP);
    let odds = Math.exp(slope * (task.mean + (LEVELS[0] ?? 0)));
    // Dividing by the last peak keeps a long product from underflowing.
    const scale = 1 / peak;
    peak = 0;
    for (let level = 0; level < likelihood.length; level++, odds *= growth) {
      const first = NEVER + (1 - 2 * NEVER) * (1 - 1 / (1 + odds));
      const shared = slope ** 2 * variance * first * (1 - first);
      const chance = (first * (1 - shared) + shared * passes) / (1 - shared + shared * episodes);
      const value = (likelihood[level] ?? 0) * scale * computeBernoulliLikelihood(share, chance);
      likelihood[level] = value;
      peak = Math.max(peak, value);
    }
  }
  return likelihood;
}

function computeBernoulliLikelihood(share: number, chance: number): number {
  if (share === 0 || share === 1) return share === 1 ? chance : 1 - chance;
  return chance ** share * (1 - chance) ** (1 - share);
}

function computeNormalDensity(value: number, mean: number, deviation: number): number {
  return Math.exp(-(((value - mean) / deviation) ** 2) / 2) / deviation;
}

function computeExpectation(points: number[], weights: Float64Array, getValue: (point: number) => number): number {
  let [total, mass] = [0, 0];
  points.forEach((point, index) => {
    total += getValue(point) * (weights[index] ?? 0);
    mass += weights[index] ?? 0;
  });
  return total / mass;
}

function computeWeightedMeanAndVariance(points: number[], weights: Float64Array): NormalDistribution {
  const mean = computeExpectation(points, weights, (point) => point);
  return { mean, variance: computeExpectation(points, weights, (point) => (point - mean) ** 2) };
}
