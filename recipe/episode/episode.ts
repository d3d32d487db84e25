import type { Usage } from "../model/usage.ts";
import type { Grade } from "../task/task.ts";
import { listStepToolOutputs, type Trajectory } from "./trajectory.ts";

export const OUTCOMES = ["finished", "timeout", "crash", "limit", "violation"] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** The resource limits of one episode. The keys and their order are hashed into a campaign's id. */
export interface Limits {
  /** Null selects the task's own timeout, or an hour if it has none. */
  timeoutSec: number | null;
  /** The maximum number of model calls. */
  turns: number;
  tokens: number;
  /** The maximum for each output stream of each command. */
  outputBytes: number;
}

export const DEFAULT_LIMITS: Limits = { timeoutSec: null, turns: 200, tokens: 5_000_000, outputBytes: 256 * 1024 };

/** A scored episode. A void one is a thrown VoidError. */
export interface Episode extends Omit<Grade, "violation"> {
  outcome: Outcome;
  /** What ended the agent when the outcome is not `finished`: its error, or the limit. */
  error: string | null;
  usage: Usage;
  /** The agent's own time, excluding setup, grading and waits on rate limits. */
  seconds: number;
  commands: number;
  trajectory: Trajectory | null;
}

/** Returns the verifier's report and the output of every command. */
export function listVerifierAndCommandOutputs({ report, trajectory }: Episode): string[] {
  return [report, ...(trajectory?.steps.flatMap(listStepToolOutputs) ?? [])];
}

/** The agent's part of an episode, before grading. */
export type AgentRun = Omit<Episode, keyof Grade>;

/** How an agent stopped. */
export type Termination = Pick<Episode, "outcome" | "error">;
