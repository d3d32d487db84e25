import type { EpisodeSpec, Proposal, Score, Step } from "./step.ts";

export interface EpisodeRequest extends EpisodeSpec {
  /** The step's index; in a verdict, its round. */
  step: number;
  /** The harness that this one is compared with, if any. */
  partnerId: string | null;
}

/**
 * The loop's side effects. A campaign implements them with sandboxes and SQLite, and the simulator
 * with a statistical model. A repeated request for a finished episode or proposal returns the recorded
 * result, so a search resumes by running the loop again on the committed history.
 */
export interface SearchPorts {
  /**
   * Returns null if the task is excluded. Calls get a worker in FIFO order. May throw
   * `BudgetExceededError`, `PauseError` or an abort reason.
   */
  runEpisode(request: EpisodeRequest): Promise<Score | null>;
  /** The proposer sees exactly `history`. The loop, not this port, rejects duplicates. */
  propose(request: { attempt: number; parentId: string; history: readonly Step[] }): Promise<Proposal>;
  /** Resolves once the step is durable. */
  commitStep(step: Step): Promise<void>;
}
