import type { EpisodeBatchGenerator } from "./pairs.ts";
import type { SearchState } from "./search-state.ts";
import type { LoopSettings } from "./settings.ts";
import type { Candidate, Decision, Objective } from "./step.ts";

export type StopReason = "iterations" | "attempts" | "cap";

export type SearchAction =
  /** Runs a step without a proposal: rollouts, or the gate of an earlier candidate. */
  | { kind: "measure"; batches: EpisodeBatchGenerator<Decision | null> }
  /** Evaluates the next proposal, and starts `lookaheadCount` later ones concurrently. */
  | { kind: "propose"; lookaheadCount: number }
  | { kind: "stop"; reason: StopReason };

/** Upper bounds on what the rest of a run uses. Each may be infinite. */
export interface RunSizeBounds {
  gateEpisodes: number;
  screenEpisodes: number;
  rollouts: number;
  proposerCalls: number;
  /** The candidates that the iterations and caps allow. An estimate if their cost varies. */
  candidates: number;
}

/**
 * Decides which episodes to run and which harness to serve. The methods are pure functions of
 * `state`, and `state` of the committed steps, so a resumed search makes the same decisions.
 */
export interface SearchStrategy<State extends SearchState = SearchState> {
  /** Values for the settings that the user leaves unset. An absent one takes the general default. */
  readonly defaults: { objective?: Objective; holdout?: number; proposerMode?: "agent" | "single-call" };
  /** If false, `LoopSettings.lookahead` is ignored. */
  readonly supportsLookahead: boolean;
  /** Returns the state of an empty history. */
  createState(settings: LoopSettings): State;
  selectNextAction(state: State): SearchAction;
  /** A `candidate` with a null `attempt` was submitted by the user, and must get a gate. */
  evaluateProposal(state: State, candidate: Candidate): EpisodeBatchGenerator<Decision>;
  estimateRunSize(state: State): RunSizeBounds;
}
