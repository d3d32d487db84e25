import type { VcsTool } from "../arm/workspace.ts";
import type { Grade, TaskInfo } from "../task/task.ts";

/** A scenario with one random seed. Creating one is cheap and accesses no file. */
export interface ScenarioInstance extends TaskInfo {
  /** The scenario and this seed fully determine the instance. */
  readonly seed: string;
  /** Like `hash`, but without the instruction, so it survives a change of wording. Computed on first use. */
  readonly stateHash: string;
  /** The branch that is checked out at the start; the trunk when the task is to create a branch. */
  readonly branch: string;
  /** The branches that a tool with a workspace must apply, in order, to check out the task's files. */
  readonly appliedBranches: readonly string[];
  /**
   * Writes `root/repo`, clean and on `branch`, and `root/remotes/NAME.git`, which is configured as a
   * remote with a relative URL. Call it before the arm sets up its tool.
   */
  createRepository(root: string): Promise<void>;
  /** Adds the uncommitted changes, the index and the stashes. Call it after the tool's setup. */
  applyUncommittedChanges(root: string): Promise<void>;
  /** A bash script that solves the task with `tool`. It runs in the repository, and uses $TMPDIR. */
  buildReferenceScript(tool: VcsTool): string;
  /**
   * Grades the state under `root` without modifying or executing any of it, and ignores the metadata of `tools`.
   * No state makes it throw. Its temporary files go in `scratchDir`, by default the system's temporary directory.
   */
  grade(root: string, tools: readonly VcsTool[], scratchDir?: string): Promise<Grade>;
}
