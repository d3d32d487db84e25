import { formatCountWithNoun } from "../../../util/format.ts";
import { computeSum } from "../../../util/statistics.ts";
import { runPairedGate } from "../../gate.ts";
import { describeRewardLead, type GateDecision } from "../../objective.ts";
import { type EpisodeBatchGenerator, type StepResults, toScorePairs } from "../../pairs.ts";
import type { Decision, EpisodeSpec } from "../../step.ts";
import { hasVaryingRewards } from "./pass-rate-posterior.ts";
import type { RaceState } from "./state.ts";

const MAX_BATCH_COUNT = 6;
const MIN_BATCH_SIZE = 16;
/**
 * The deficit, in standard errors, that stops a gate early. It is larger when cost counts, since a
 * cheaper candidate may trail within noise and still be served.
 */
const FUTILITY_THRESHOLDS = { reward: 1.2, "reward-then-cost": 3 };

/** Runs a gate in batches, and drops the candidate as soon as it is far behind. */
export function runSequentialGate(
  state: RaceState,
  candidateId: string,
  episodeLimit: number,
): EpisodeBatchGenerator<Decision> {
  return runPairedGate(state, candidateId, episodeLimit, {
    // Only a screen shows where a candidate differs. Without one, any ranking could hide its gains.
    tasks: candidateId === state.challenger?.id ? state.leaderPosterior.rankTasksByInformation() : undefined,
    splitIntoBatches: splitGateEpisodesIntoBatches,
    checkEarlyStopping: (results) => checkGateFutility(state, results),
  });
}

/** Orders by task, so that the first batch has every repeat of the first tasks. */
function splitGateEpisodesIntoBatches(specs: EpisodeSpec[]): EpisodeSpec[][] {
  const ordered = [...Map.groupBy(specs, ({ task }) => task).values()].flat();
  const batchSize = Math.max(MIN_BATCH_SIZE, 2 * Math.ceil(specs.length / MAX_BATCH_COUNT / 2));
  return Array.from({ length: Math.ceil(specs.length / batchSize) }, (_, index) =>
    ordered.slice(index * batchSize, (index + 1) * batchSize),
  );
}

/** Until noise has been observed, losses on the first tasks predict nothing, so the gate continues. */
function checkGateFutility(state: RaceState, results: StepResults): GateDecision | null {
  const gains = toScorePairs(results, state.servedId).map(({ a, b }) => b.reward - a.reward);
  const standardError = Math.sqrt(computeSum(gains.map((gain) => gain ** 2)));
  if (computeSum(gains) >= -FUTILITY_THRESHOLDS[state.settings.objective] * standardError) return null;
  const samplesByHarness = Map.groupBy(results.samples, ({ harnessId }) => harnessId);
  if (!state.leaderPosterior.hasObservedNoise && !samplesByHarness.values().some(hasVaryingRewards)) return null;
  const lead = computeSum(gains) / gains.length;
  return {
    kind: "drop",
    lead,
    reason: `${describeRewardLead(lead)} after ${formatCountWithNoun(gains.length, "pair")}, so the gate was cut short.`,
  };
}
