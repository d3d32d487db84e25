import type { Suite, Task } from "../../task/task.ts";
import { InputError } from "../../util/errors.ts";
import type { VcSuiteName } from "../../vc/catalog.ts";
import { selectTasksByName, type TaskSource } from "../source.ts";

const SUITE_NAMES: readonly string[] = ["vc", "vc-starter"] satisfies VcSuiteName[];

/** The generated version-control suites. `vc` is the default without `--suite` and `--tasks-root`. */
export const versionControlSource: TaskSource = {
  listSuiteNames: () => SUITE_NAMES,
  matchesOptions: ({ suite, tasksRoot }) => (suite === null ? tasksRoot === null : SUITE_NAMES.includes(suite)),
  async createSuite({ suite, tasksRoot, tasks, randomSeed }) {
    if (tasksRoot !== null) {
      throw new InputError(`the suite ${suite} generates its own tasks: remove --suite or --tasks-root`);
    }
    const { createVcSuite } = await import("../../vc/suite.ts");
    return filterSuiteByTaskNames(createVcSuite((suite ?? "vc") as VcSuiteName, randomSeed), tasks);
  },
};

/** If `requestedNames` selects only held-out scenarios, those are searched and none is held out. */
function filterSuiteByTaskNames(suite: Suite, requestedNames: readonly string[]): Suite {
  if (requestedNames.length === 0) return suite;
  const all = selectTasksByName(`the suite ${suite.name}`, suite.all, requestedNames, (task) => [
    task.family,
    task.name,
  ]);
  const search = suite.search.filter((task) => all.some(({ name }) => name === task.name));
  const filterTasksBySelectedFamily = (tasks: readonly Task[]) =>
    tasks.filter((task) => all.some(({ family }) => family === task.family));
  const getHeldOutTasks = (round: number) => filterTasksBySelectedFamily(suite.getHeldOutTasks(round));
  if (search.length === 0)
    return { ...suite, all, search: all, getHeldOutTasks: () => [], getFamiliarTasks: getHeldOutTasks };
  return {
    ...suite,
    all,
    search,
    getHeldOutTasks,
    getFamiliarTasks: (round) => filterTasksBySelectedFamily(suite.getFamiliarTasks(round)),
  };
}
