import { getMaxGateEpisodeCount } from "./gate.ts";
import type { EpisodeBatchGenerator } from "./pairs.ts";
import type { SearchState } from "./search-state.ts";
import { getGateEpisodeCount } from "./settings.ts";
import type { EpisodeSpec } from "./step.ts";
import type { RunSizeBounds, SearchAction, StopReason } from "./strategy.ts";

/** Without `iterations`, the search stops when wasted attempts outnumber the others by this many. */
const MAX_EXCESS_WASTED_ATTEMPTS = 8;

/**
 * Returns why no proposal may start after `pendingCount` unevaluated ones, assuming the worst case for
 * each of those. `extraEpisodeCount` is what they and the new one need in addition to their gates.
 */
export function getSearchStopReason(state: SearchState, pendingCount = 0, extraEpisodeCount = 0): StopReason | null {
  const { settings } = state;
  const attemptCount = state.attempts.length + pendingCount;
  if (settings.iterations === null) {
    if (2 * (state.wastedAttemptCount + pendingCount) - attemptCount >= MAX_EXCESS_WASTED_ATTEMPTS) return "attempts";
  } else {
    if (state.candidateCount + pendingCount >= settings.iterations) return "iterations";
    if (attemptCount >= 2 * settings.iterations) return "attempts";
  }
  const requiredCount =
    pendingCount * getMaxGateEpisodeCount(settings) + getGateEpisodeCount(settings) + extraEpisodeCount;
  return state.countRemainingEpisodes({ proposalCount: pendingCount + 1 }) < requiredCount ? "cap" : null;
}

/** Selects `rollouts` if there are any, else the next proposal, unless `findStopReason` forbids it. */
export function selectRolloutOrProposal<State extends SearchState>(
  state: State,
  rollouts: EpisodeSpec[],
  findStopReason: (state: State, pendingCount: number) => StopReason | null,
): SearchAction {
  if (rollouts.length > 0) return { kind: "measure", batches: yieldRolloutBatch(rollouts) };
  const reason = findStopReason(state, 0);
  if (reason) return { kind: "stop", reason };
  let lookaheadCount = 0;
  while (lookaheadCount < state.settings.lookahead && !findStopReason(state, lookaheadCount + 1)) lookaheadCount++;
  return { kind: "propose", lookaheadCount };
}

function* yieldRolloutBatch(rollouts: EpisodeSpec[]): EpisodeBatchGenerator<null> {
  yield rollouts;
  return null;
}

/** Returns one episode of the incumbent on each task. */
export function createRolloutSpecs({ settings, servedId }: SearchState, repeat: number): EpisodeSpec[] {
  return settings.tasks.map(({ name }) => ({ phase: "rollout", harnessId: servedId, task: name, repeat }));
}

/**
 * Returns the episodes of the seed's baseline evaluation, which gives the first proposer its evidence,
 * or none after step 0. With 0 iterations it still runs, for a user who will submit a harness. It is
 * truncated so that it displaces none of the first `reservedGateCount` gates that the caps allow.
 */
export function planBaselineEpisodes(
  state: SearchState,
  options: { stopReason: StopReason | null; repeats: number; reservedGateCount: number },
): EpisodeSpec[] {
  const { settings } = state;
  if (state.history.length > 0 || (options.stopReason && settings.iterations !== 0)) return [];
  const specs = Array.from({ length: options.repeats }, (_, repeat) => createRolloutSpecs(state, repeat)).flat();
  const remainingCount = Math.max(0, state.countRemainingEpisodes());
  if (remainingCount === Infinity) return specs;
  const gateCount = Math.min(Math.floor(remainingCount / getGateEpisodeCount(settings)), options.reservedGateCount);
  return specs.slice(0, remainingCount - gateCount * getGateEpisodeCount(settings));
}

/** Bounds the rest of a run in which every candidate may get a gate, and none a screen. */
export function estimateGatedRunSize(
  state: SearchState,
  options: {
    stopReason: StopReason | null;
    baselineEpisodeCount: number;
    /** The candidates that the caps allow. May be fractional or infinite. */
    candidateCapacity: number;
    /** Gates of earlier candidates that are still to run. */
    pendingGateCount?: number;
  },
): RunSizeBounds {
  const { stopReason, baselineEpisodeCount, candidateCapacity, pendingGateCount = 0 } = options;
  const { settings, candidateCount } = state;
  const { iterations } = settings;
  const remainingIterations = stopReason ? 0 : (iterations ?? Infinity) - candidateCount;
  const candidates = Math.min(remainingIterations, Math.max(1, Math.floor(candidateCapacity)));
  const maxAttempts =
    iterations === null ? 2 * (candidateCount + candidates) + MAX_EXCESS_WASTED_ATTEMPTS : 2 * iterations;
  return {
    gateEpisodes: Math.min(
      Math.max(0, state.countRemainingEpisodes()) - baselineEpisodeCount,
      (candidates + pendingGateCount) * getMaxGateEpisodeCount(settings),
    ),
    screenEpisodes: 0,
    rollouts: baselineEpisodeCount,
    proposerCalls: stopReason ? 0 : maxAttempts - state.attempts.length,
    candidates,
  };
}
