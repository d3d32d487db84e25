import type { Suite, Task } from "../task/task.ts";

/** Increment this whenever the same verifier run could produce a different reward. */
const GRADER_VERSION = "1";

/** Creates a suite from a fixed list of packages: every verdict round uses the same `heldOut` tasks. */
export function createPackageSuite({
  heldOut,
  ...fields
}: Pick<Suite, "name" | "all" | "search" | "privateDirs" | "findProblems"> & { heldOut: Task[] }): Suite {
  return {
    ...fields,
    objective: "reward",
    defaultArm: null,
    graderVersion: GRADER_VERSION,
    getHeldOutTasks: () => heldOut,
    getFamiliarTasks: () => [],
    generated: false,
  };
}
