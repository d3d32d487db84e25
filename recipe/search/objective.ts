import { formatCountWithNoun } from "../util/format.ts";
import {
  computeSum,
  computeTCriticalValue95,
  type MeanEstimate,
  NORMAL_CRITICAL_VALUE_95,
} from "../util/statistics.ts";
import { estimatePairedDifference, isPassingScore, ROUNDING_TOLERANCE, type ScorePair } from "./pairs.ts";
import type { Decision, Objective } from "./step.ts";

export interface GateDecision extends Omit<Decision, "candidateId"> {
  /** The decision is `keep`, but more repeats could change it to `promote`. */
  needsMoreRepeats?: boolean;
}

export type CostComparison = "cheaper" | "costlier" | "similar";

/** A log token ratio up to this is not `costlier`, however small its standard error. */
const COST_INCREASE_TOLERANCE = Math.log(1.1);

/**
 * Decides a complete gate. A tie keeps the incumbent. For the tasks that it has, `rewardsToBeat`
 * replaces the incumbent's rewards in `pairs`.
 */
export function decideGateOutcome(
  pairs: readonly ScorePair[],
  objective: Objective,
  rewardsToBeat?: ReadonlyMap<string, number>,
): GateDecision {
  if (pairs.length === 0) return { kind: "keep", lead: null, reason: "No task could be scored." };
  const { mean: lead, standardError } = estimatePairedDifference(
    pairs,
    ({ task, a, b }) => b.reward - (rewardsToBeat?.get(task) ?? a.reward),
  );
  const createGateDecision = (kind: Decision["kind"], detail = ""): GateDecision => ({
    kind,
    lead,
    reason: `${describeRewardLead(lead)} over ${formatCountWithNoun(pairs.length, "pair")}${detail}.`,
  });
  if (objective === "reward") return createGateDecision(lead > 0 ? "promote" : "keep");

  const { comparison, description } = compareTokenCosts(pairs);
  const isWithinNoise = Math.abs(lead) <= NORMAL_CRITICAL_VALUE_95 * standardError;
  if (lead > 0) {
    return comparison === "costlier" && isWithinNoise
      ? createGateDecision("keep", `, which is within noise, and ${description}`)
      : createGateDecision("promote");
  }
  if (comparison !== "cheaper") return createGateDecision("keep", lead === 0 ? ", and not clearly cheaper" : "");
  if (lead === 0) return createGateDecision("promote", `, with ${description}`);
  return { ...createGateDecision("keep", `, despite ${description}`), needsMoreRepeats: isWithinNoise };
}

/** Classifies an estimate of log(candidate tokens / rival tokens) by its 95% t interval. */
export function classifyCostDifference({ mean, standardError, degreesOfFreedom }: MeanEstimate): CostComparison {
  const halfWidth = computeTCriticalValue95(degreesOfFreedom) * standardError;
  if (degreesOfFreedom < 1 || Math.abs(mean) <= halfWidth + ROUNDING_TOLERANCE) return "similar";
  if (mean < 0) return "cheaper";
  return mean > COST_INCREASE_TOLERANCE ? "costlier" : "similar";
}

export function describeRewardLead(lead: number): string {
  if (lead === 0) return "Level on reward";
  return `${lead > 0 ? "Ahead" : "Behind"} by ${Number((100 * Math.abs(lead)).toPrecision(3))} points`;
}

/** Counts only pairs in which both sides passed, so that an early exit is not counted as a saving. */
function compareTokenCosts(pairs: readonly ScorePair[]): { comparison: CostComparison; description: string } {
  const passed = pairs.filter(({ a, b }) => isPassingScore(a) && isPassingScore(b));
  const comparison = classifyCostDifference(
    estimatePairedDifference(passed, ({ a, b }) => Math.log1p(b.tokens) - Math.log1p(a.tokens)),
  );
  const totalA = computeSum(passed.map(({ a }) => a.tokens));
  const totalB = computeSum(passed.map(({ b }) => b.tokens));
  return {
    // Small savings on most tasks must not hide a larger increase on a few.
    comparison: comparison === "cheaper" && totalB >= totalA ? "similar" : comparison,
    description: `${Math.round(totalB / passed.length)} tokens a pass against ${Math.round(totalA / passed.length)}`,
  };
}
