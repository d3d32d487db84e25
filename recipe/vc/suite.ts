import type { Suite, Task } from "../task/task.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import { createVcScenarioInstance, SCENARIOS, type VcSuiteName } from "./catalog.ts";
import { createVcTask } from "./environment.ts";
import type { Scenario } from "./scenario/scenario.ts";

/** Increment it whenever the same repository state could get a different reward. */
const GRADER_VERSION = "1";

/** The number of instances of each scenario: in `suite.all`, and in one round of the verdict. */
const LISTED_INSTANCE_COUNT = 2;
const HELD_OUT_INSTANCES_PER_ROUND = 3;
const FAMILIAR_INSTANCES_PER_ROUND = 1;

/** The scenarios, the grader, the reference solutions and the enforcement of the arms. */
const PRIVATE_SOURCE_DIRS = ["tasks", "recipe/vc", "recipe/arm"];

/** Creates a built-in suite. A scenario's instances are numbered from 1, and no number is used twice. */
export function createVcSuite(name: VcSuiteName, randomSeed: number): Suite {
  const createScenarioTasks = (side: Scenario["side"], firstNumber: number, count: number): Task[] =>
    [...SCENARIOS[name]]
      .filter(([, scenario]) => scenario.side === side)
      .flatMap(([family]) => Array.from({ length: count }, (_, index) => `${family}-${firstNumber + index}`))
      .map((taskName) => createVcTask(createVcScenarioInstance(name, taskName, randomSeed)));
  const createRoundTasksGetter = (side: Scenario["side"], count: number) => {
    const rounds: Task[][] = [];
    return (round: number) =>
      (rounds[round] ??= createScenarioTasks(side, LISTED_INSTANCE_COUNT + 1 + round * count, count));
  };
  const search = createScenarioTasks("search", 1, LISTED_INSTANCE_COUNT);
  return {
    name,
    objective: name === "vc" ? "reward-then-cost" : "reward",
    defaultArm: "git",
    graderVersion: GRADER_VERSION,
    all: [...search, ...createScenarioTasks("held-out", 1, LISTED_INSTANCE_COUNT)],
    search,
    getHeldOutTasks: createRoundTasksGetter("held-out", HELD_OUT_INSTANCES_PER_ROUND),
    getFamiliarTasks: createRoundTasksGetter("search", FAMILIAR_INSTANCES_PER_ROUND),
    generated: true,
    privateDirs: PRIVATE_SOURCE_DIRS.flatMap((dir) => [resolvePackagePath(dir), resolvePackagePath("dist", dir)]),
  };
}
