import {
  estimateGatedRunSize,
  getSearchStopReason,
  planBaselineEpisodes,
  selectRolloutOrProposal,
} from "../../planning.ts";
import { getGateEpisodeCount } from "../../settings.ts";
import type { EpisodeSpec } from "../../step.ts";
import type { SearchStrategy, StopReason } from "../../strategy.ts";
import {
  estimateMeanScreenEpisodes,
  getMaxScreenEpisodes,
  MIN_SCREEN_EPISODES,
  screenCandidate,
  shouldGateImmediately,
} from "./screen.ts";
import { runSequentialGate } from "./sequential-gate.ts";
import { RaceState } from "./state.ts";

/** A long search gates its leader after this many gate sizes of screen episodes, not only at the end. */
const MAX_GATE_INTERVAL = 16;

/** Screens each candidate alone against the leader's earlier results, and gates only a leader. */
export const raceStrategy: SearchStrategy<RaceState> = {
  defaults: {},
  supportsLookahead: true,
  createState: (settings) => new RaceState(settings),

  selectNextAction(state) {
    const { settings, challenger } = state;
    const gateSize = getGateEpisodeCount(settings);
    const isGateDue =
      challenger &&
      (getRaceStopReason(state) ||
        shouldGateImmediately(challenger.screen, settings) ||
        state.screenEpisodesSinceGate >= MAX_GATE_INTERVAL * gateSize);
    if (isGateDue && state.countRemainingEpisodes({ withoutMargin: true }) >= gateSize) {
      return { kind: "measure", batches: runSequentialGate(state, challenger.id, state.countRemainingEpisodes()) };
    }
    return selectRolloutOrProposal(state, planRaceBaselineEpisodes(state), getRaceStopReason);
  },

  evaluateProposal(state, proposal) {
    const remainingCount = state.countRemainingEpisodes({ proposal });
    const canScreen = state.challenger || remainingCount >= getGateEpisodeCount(state.settings) + MIN_SCREEN_EPISODES;
    return proposal.attempt !== null && canScreen
      ? screenCandidate(state, proposal)
      : runSequentialGate(state, proposal.id, remainingCount);
  },

  estimateRunSize(state) {
    const { settings } = state;
    const baselineEpisodeCount = planRaceBaselineEpisodes(state).length;
    const countAfterGate = state.countRemainingEpisodes() - getGateEpisodeCount(settings);
    const screenBudget = Math.max(0, countAfterGate - baselineEpisodeCount);
    const size = estimateGatedRunSize(state, {
      stopReason: getRaceStopReason(state),
      baselineEpisodeCount,
      candidateCapacity: 1 + screenBudget,
      pendingGateCount: state.challenger && countAfterGate >= 0 ? 1 : 0,
    });
    return {
      ...size,
      screenEpisodes: Math.min(screenBudget, size.candidates * getMaxScreenEpisodes(settings)),
      candidates: Math.min(size.candidates, Math.floor(1 + screenBudget / estimateMeanScreenEpisodes(settings))),
    };
  },
};

/** With a challenger, actual or possible, the last gate is reserved for it, so a proposal needs a screen. */
function getRaceStopReason(state: RaceState, pendingCount = 0): StopReason | null {
  const ownScreenSize = state.challenger || pendingCount > 0 ? MIN_SCREEN_EPISODES : 0;
  return getSearchStopReason(state, pendingCount, pendingCount * getMaxScreenEpisodes(state.settings) + ownScreenSize);
}

function planRaceBaselineEpisodes(state: RaceState): EpisodeSpec[] {
  const repeats = Math.ceil(state.settings.repeats / 2);
  return planBaselineEpisodes(state, { stopReason: getRaceStopReason(state), repeats, reservedGateCount: 1 });
}
