import { basename, resolve } from "node:path";
import { isDirectory } from "../../harness/directory.ts";
import { splitSearchAndHeldOutTasks } from "../../task/split.ts";
import type { Task } from "../../task/task.ts";
import { findTaskPackages } from "../../task-package/discovery.ts";
import { getTaskPackageName } from "../../task-package/package.ts";
import { loadTaskFromPackage } from "../../task-package/task.ts";
import { assertNoProblems, InputError } from "../../util/errors.ts";
import { createPackageSuite } from "../package-suite.ts";
import { selectTasksByName, type TaskSource } from "../source.ts";

/** `--tasks-root` without `--suite`: one task package, or a directory of them. */
export const packageDirectorySource: TaskSource = {
  matchesOptions: ({ suite, tasksRoot }) => suite === null && tasksRoot !== null,
  createSuite(options) {
    const root = options.tasksRoot as string;
    const dirs = findTaskPackages(root);
    const all = loadPackageTasks(selectTasksByName(root, dirs, options.tasks, listTaskPackageAliases));
    const privateDirs = [...dirs, resolve(root, ".git")].filter(isDirectory);
    return createPackageSuite({
      name: basename(resolve(root)),
      all,
      ...splitSearchAndHeldOutTasks(all, options),
      privateDirs,
    });
  },
};

/** The names that `--task` accepts for a package. An invalid package is an error only if it is selected. */
function listTaskPackageAliases(dir: string): string[] {
  try {
    const name = getTaskPackageName(dir);
    return [name, basename(name), basename(dir)];
  } catch {
    return [basename(dir)];
  }
}

/** Throws one InputError that lists every invalid package and duplicate name. */
function loadPackageTasks(dirs: readonly string[]): Task[] {
  const tasks = new Map<string, Task>();
  const problems: string[] = [];
  for (const dir of dirs) {
    try {
      const task = loadTaskFromPackage(dir);
      const duplicate = tasks.get(task.name);
      if (duplicate) problems.push(`${dir} and ${duplicate.dir} are both named ${task.name}: rename one`);
      tasks.set(task.name, task);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(error.message);
    }
  }
  assertNoProblems(problems);
  return [...tasks.values()];
}
