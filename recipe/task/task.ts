import type { Arm } from "../arm/arm.ts";
import type { Files } from "../harness/harness.ts";
import type { SandboxKind } from "../sandbox/sandbox.ts";
import type { Objective } from "../search/step.ts";
import type { TaskEnvironment } from "./environment.ts";

/** What the search and the proposer may know of a task. */
export interface TaskInfo {
  readonly name: string;
  /** The sampling unit of statistics: a generated task's scenario, else the task's name. */
  readonly family: string;
  /** Changes whenever the task's content does. */
  readonly hash: string;
  /** Like `hash`, without wording that Lorimer generates. Defaults to `hash`. */
  readonly stateHash?: string;
  readonly instruction: string;
  /** Strings particular to this instance, which a proposal must not contain. */
  readonly literals: readonly string[];
  /** Problems that block a new campaign. A stored one continues, since fixing them would change its id. */
  findTaskFormatProblems?(): string[];
}

export interface Task extends TaskInfo {
  /** Null is unlimited. */
  readonly agentTimeoutSec: number | null;
  /** The directory of a task package; null for a generated task. */
  readonly dir: string | null;
  /** Lists why the task cannot be set up or solved on this machine, each with its fix. Calls no model. */
  findProblems(options: Pick<EnvironmentOptions, "arm" | "sandbox"> & { signal?: AbortSignal }): Promise<string[]>;
  /** Sets the task up in a new sandbox. Throws VoidError on failure. */
  openEnvironment(options: EnvironmentOptions): Promise<GradableEnvironment>;
}

export interface EnvironmentOptions {
  arm: Arm | null;
  /** The harness's guide, mounted read-only at /guide. */
  guide: Files;
  /** Null lets the task choose. */
  sandbox: SandboxKind | null;
  /** The parent of all the environment's host files, which are removed when it closes. */
  scratchDir: string;
  signal: AbortSignal;
}

/** One task, set up for one episode. */
export interface GradableEnvironment extends TaskEnvironment {
  /** Runs the reference solution, as the `oracle` harness. */
  runReferenceSolution(signal: AbortSignal): Promise<void>;
  /** Called once, after the agent has stopped. Damage by the agent is graded, never thrown. */
  grade(signal: AbortSignal): Promise<Grade>;
}

export interface Grade {
  /** Always finite. */
  reward: number;
  /** Null for a pass. */
  failureClass: string | null;
  /** The verifier's report, which the proposer reads. */
  report: string;
  /** The agent broke the arm's policy or tampered with grading, so the reward is 0. */
  violation: boolean;
  /** For version-control tasks: the agent's own commands by tool, without a tool's internal ones. */
  toolCalls?: Record<string, number>;
  /** For failed version-control tasks: the two commit graphs, drawn as text. */
  graphs?: { expected: string; actual: string };
}

export interface Suite<T extends TaskInfo = Task> {
  readonly name: string;
  readonly objective: Objective;
  readonly defaultArm: string | null;
  /** Changes when the same state could be graded differently. */
  readonly graderVersion: string;
  /** Every task chosen, with no split: the input of `eval`, `compare` and `tasks`. */
  readonly all: readonly T[];
  readonly search: readonly T[];
  /** The verdict's tasks in its `round`, from 0. Empty when too few tasks were given. */
  getHeldOutTasks(round: number): readonly T[];
  /** Fresh instances of the searched scenarios, reported beside the verdict. */
  getFamiliarTasks(round: number): readonly T[];
  /** Whether each round draws new instances, or uses the same tasks again. */
  readonly generated: boolean;
  /** Directories of tests, solutions and held-out tasks, which no proposer may see. */
  readonly privateDirs: readonly string[];
  /** Lists problems with the tasks' checkout, which apply to every runner. */
  findProblems?(): Promise<string[]>;
}
