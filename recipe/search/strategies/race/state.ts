import { getHarnessSamples } from "../../pairs.ts";
import { SearchState } from "../../search-state.ts";
import type { Step } from "../../step.ts";
import { EDIT_EFFECT_VARIANCE, PassRatePosterior } from "./pass-rate-posterior.ts";
import { computeScreenStatistics, type ScreenStatistics } from "./screen-statistics.ts";

export class RaceState extends SearchState {
  #incumbentPosterior = PassRatePosterior.createPassRatePrior(this.settings.tasks.map(({ name }) => name));
  /** The same object as the incumbent's posterior while `challenger` is null. */
  leaderPosterior = this.#incumbentPosterior;
  /** The candidate that leads after its screen and has not been gated. Null while the incumbent leads. */
  challenger: { id: string; screen: ScreenStatistics } | null = null;
  screenEpisodesSinceGate = 0;

  /** The leader. */
  override get parentId(): string {
    return this.challenger?.id ?? this.servedId;
  }

  override applyCommittedStep(step: Step): void {
    this.#incumbentPosterior.updateFromOwnSamples(getHarnessSamples(step, this.servedId));
    super.applyCommittedStep(step);
    for (const { phase } of step.samples) {
      if (phase === "screen") this.screenEpisodesSinceGate++;
      if (phase === "gate") this.screenEpisodesSinceGate = 0;
    }
    this.#updateLeadingHarness(step);
  }

  #updateLeadingHarness(step: Step): void {
    if (!step.decision) return;
    const { candidateId, kind } = step.decision;
    const samples = getHarnessSamples(step, candidateId);
    const posterior = this.leaderPosterior;
    if (candidateId === this.challenger?.id) {
      posterior.updateFromOwnSamples(samples);
    } else {
      const screen = computeScreenStatistics(posterior, samples);
      const { leader, candidate } = screen.shift;
      posterior.updateTaskPosteriors(samples, { ...candidate, variance: candidate.variance + EDIT_EFFECT_VARIANCE });
      const child = ["promising", "promote"].includes(kind) && posterior.deriveChildPosterior(samples, candidate);
      posterior.applyLogOddsOffset(leader);
      if (!child) return;
      this.leaderPosterior = child;
      this.challenger = { id: candidateId, screen };
      if (kind === "promising") return;
    }
    if (kind === "promote") this.#incumbentPosterior = this.leaderPosterior;
    this.leaderPosterior = this.#incumbentPosterior;
    this.challenger = null;
  }
}
