import { computeMean } from "../../util/statistics.ts";
import { runPairedGate } from "../gate.ts";
import { getHarnessSamples } from "../pairs.ts";
import { createRolloutSpecs, estimateGatedRunSize, getSearchStopReason, selectRolloutOrProposal } from "../planning.ts";
import { SearchState } from "../search-state.ts";
import { getGateEpisodeCount } from "../settings.ts";
import type { Step } from "../step.ts";
import type { SearchStrategy, StopReason } from "../strategy.ts";

class ReefState extends SearchState {
  /** The incumbent's mean reward by task in the gate that promoted it. For the seed, in its first gate. */
  admittedRewards = new Map<string, number>();
  /** The last step was the rollout for the next attempt. */
  hasRollout = false;

  override applyCommittedStep(step: Step): void {
    if (step.servedId !== this.servedId || this.admittedRewards.size === 0) {
      const gateSamples = getHarnessSamples(step, step.servedId).filter(({ phase }) => phase === "gate");
      const byTask = [...Map.groupBy(gateSamples, ({ task }) => task)];
      this.admittedRewards = new Map(
        byTask.map(([task, samples]) => [task, computeMean(samples.map(({ reward }) => reward))]),
      );
    }
    this.hasRollout = !step.proposal && !step.decision;
    super.applyCommittedStep(step);
  }
}

/**
 * Reef's protocol (docs/reef.md): one rollout before each attempt, on the next task in rotation, and a
 * complete gate in which the candidate must exceed the rewards that the incumbent was admitted on.
 */
export const reefStrategy: SearchStrategy<ReefState> = {
  defaults: { objective: "reward", holdout: 0, proposerMode: "single-call" },
  supportsLookahead: false,
  createState: (settings) => new ReefState(settings),

  selectNextAction(state) {
    const taskIndex = state.attempts.length % state.settings.tasks.length;
    const needsRollout = !state.hasRollout && !getReefStopReason(state);
    const rollouts = needsRollout ? createRolloutSpecs(state, 0).slice(taskIndex, taskIndex + 1) : [];
    return selectRolloutOrProposal(state, rollouts, getReefStopReason);
  },

  evaluateProposal: (state, proposal) =>
    runPairedGate(state, proposal.id, state.countRemainingEpisodes({ proposal }), {
      rewardsToBeat: state.admittedRewards,
    }),

  estimateRunSize(state) {
    const size = estimateGatedRunSize(state, {
      stopReason: getReefStopReason(state),
      baselineEpisodeCount: 0,
      candidateCapacity: state.countRemainingEpisodes() / (getGateEpisodeCount(state.settings) + 1),
    });
    return { ...size, rollouts: size.proposerCalls };
  },
};

function getReefStopReason(state: ReefState): StopReason | null {
  return getSearchStopReason(state, 0, state.hasRollout ? 0 : 1);
}
