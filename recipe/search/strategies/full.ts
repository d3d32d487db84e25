import { runPairedGate } from "../gate.ts";
import {
  estimateGatedRunSize,
  getSearchStopReason,
  planBaselineEpisodes,
  selectRolloutOrProposal,
} from "../planning.ts";
import { SearchState } from "../search-state.ts";
import { getGateEpisodeCount } from "../settings.ts";
import type { EpisodeSpec } from "../step.ts";
import type { SearchStrategy } from "../strategy.ts";

/** Gives every candidate a complete gate, after a baseline evaluation of the seed. */
export const fullStrategy: SearchStrategy = {
  defaults: {},
  supportsLookahead: true,
  createState: (settings) => new SearchState(settings),
  selectNextAction: (state) => selectRolloutOrProposal(state, planFullStrategyBaseline(state), getSearchStopReason),
  evaluateProposal: (state, proposal) => runPairedGate(state, proposal.id, state.countRemainingEpisodes({ proposal })),
  estimateRunSize: (state) =>
    estimateGatedRunSize(state, {
      stopReason: getSearchStopReason(state),
      baselineEpisodeCount: planFullStrategyBaseline(state).length,
      candidateCapacity: state.countRemainingEpisodes() / getGateEpisodeCount(state.settings),
    }),
};

function planFullStrategyBaseline(state: SearchState): EpisodeSpec[] {
  const reservedGateCount = state.settings.iterations ?? Infinity;
  return planBaselineEpisodes(state, { stopReason: getSearchStopReason(state), repeats: 1, reservedGateCount });
}
