import type { EpisodeRow } from "../../store/rows.ts";

export interface EvaluatedEpisode extends Omit<EpisodeRow, "outcome" | "reward"> {
  outcome: EpisodeRow["outcome"] | "void";
  /** Null when void. */
  reward: number | null;
  family: string;
  dir: string;
}

/** One harness on one arm, measured once: what `eval` prints and `bench` compares. */
export interface Evaluation {
  /** Contains the trajectories and verifier reports. */
  dir: string;
  harnessId: string;
  arm: string | null;
  model: string | null;
  versions: Record<string, string>;
  scripted: boolean;
  /** Over the scored episodes; null without one. */
  mean: number | null;
  /** By task, then repeat. */
  episodes: EvaluatedEpisode[];
  /** Why the measurement stopped with episodes that a later run can still score; otherwise null. */
  unfinished: { kind: "paused" | "cap"; reason: string } | null;
}
