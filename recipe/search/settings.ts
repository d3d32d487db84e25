import type { Objective } from "./step.ts";
import type { StrategyName } from "./strategies/registry.ts";

export interface SearchTask {
  readonly name: string;
  readonly family: string;
}

export interface Caps {
  episodes: number | null;
  tokens: number | null;
  usd: number | null;
}

export interface LoopSettings {
  seedId: string;
  tasks: readonly SearchTask[];
  strategy: StrategyName;
  objective: Objective;
  repeats: number;
  /** The number of candidates to evaluate. Null searches until a cap is reached. */
  iterations: number | null;
  /** Limits on the total of all steps in the history and the verdict that follows. */
  caps: Caps;
  /** The episodes reserved for the verdict; 0 if it is disabled. */
  verdictEpisodes: number;
  /** How many later proposals may be written concurrently with the current step. */
  lookahead: number;
}

/** Returns the episode count of a complete gate, without extra repeats. */
export function getGateEpisodeCount({ tasks, repeats }: LoopSettings): number {
  return 2 * tasks.length * repeats;
}
