import type { Episode, Limits } from "../episode/episode.ts";
import type { Files, Harness } from "../harness/harness.ts";
import type { Usage } from "../model/usage.ts";
import type { EpisodeSpec, Objective, Step } from "../search/step.ts";
import type { TaskInfo } from "../task/task.ts";

/** Everything that a proposer may read. It gives no access to tests, solutions or held-out tasks. */
export interface Evidence {
  seedId: string;
  objective: Objective;
  arm: { name: string; policy: string } | null;
  /** The model that the harness drives. */
  model: string | null;
  /** The limits of one episode. Absent for a caller's own episodes. */
  limits?: Limits;
  /** Globs of the files that may change; empty allows all. */
  only: readonly string[];
  /**
   * In Markdown, how a harness of another kind is run and what it may call: Python, an installed
   * agent's files, a library caller's directory. Without it, a harness is TypeScript for the isolate.
   */
  api?: string;
  /** Search tasks only. */
  tasks: readonly TaskInfo[];
  history: readonly Step[];
  harness(id: string): Promise<Harness>;
  /** Returns the episode record of one sample in `history`. */
  episode(step: number, spec: EpisodeSpec): Episode;
}

export interface ProposeRequest {
  /** Counts from 1. */
  attempt: number;
  /** The suggested parent. A proposer may choose another. */
  parentId: string;
  evidence: Evidence;
  signal: AbortSignal;
}

/** Why an attempt produced no harness. */
export interface DraftFailure {
  problem: "invalid" | "cut-off";
  reason: string;
}

/** A proposer's output, before admission. */
export type Draft = {
  parentId: string;
  hypothesis: string;
  /** Null when the proposer's spend is not metered. */
  usage: Usage | null;
} & ({ kind: "draft"; files: Files } | ({ kind: "failed" } & DraftFailure));

/** Several attempts may run concurrently. Throws only what the gateway throws, or an abort. */
export type Proposer = (request: ProposeRequest) => Promise<Draft>;

/** Returns why `harness` cannot run, or null if it can. */
export type HarnessValidator = (harness: Harness) => Promise<string | null>;

export function createFailedDraft(
  base: Pick<Draft, "parentId" | "hypothesis" | "usage">,
  problem: DraftFailure["problem"],
  reason: string,
): Draft {
  return { ...base, kind: "failed", problem, reason };
}
