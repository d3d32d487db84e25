import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { isDirectory } from "../../harness/directory.ts";
import { decodeUtf8Text } from "../../harness/harness.ts";
import { splitSearchAndHeldOutTasks } from "../../task/split.ts";
import type { Task } from "../../task/task.ts";
import { loadTaskFromPackage } from "../../task-package/task.ts";
import { getErrorMessage, InputError, VoidError } from "../../util/errors.ts";
import { formatTruncatedNameList } from "../../util/format.ts";
import { isOsEditorOrCacheFile } from "../../util/incidental-files.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { createPackageSuite } from "../package-suite.ts";
import { selectTasksByName, type TaskSource } from "../source.ts";

const manifestSchema = z.object({
  repository: z.string(),
  revision: z.string(),
  search: z.array(z.string()),
  heldOut: z.array(z.string()),
});
type SuiteManifest = z.infer<typeof manifestSchema>;

/** tasks/NAME.json: public task packages at a pinned revision, which the user clones into `--tasks-root`. */
export const pinnedManifestSource: TaskSource = {
  listSuiteNames: listSuiteManifestNames,
  matchesOptions: ({ suite }) => suite !== null && listSuiteManifestNames().includes(suite),
  createSuite(options) {
    const name = options.suite as string;
    const manifest = readSuiteManifest(name);
    const root = options.tasksRoot === null ? null : resolve(options.tasksRoot);
    const pinnedNames = [...manifest.search, ...manifest.heldOut].sort();
    const taskNames = selectTasksByName(`the suite ${name}`, pinnedNames, options.tasks, (taskName) => [taskName]);
    let problems: Promise<string[]> | undefined;
    const findProblems = () => (problems ??= findSuiteCheckoutProblems(manifest, root, taskNames));
    const all = taskNames.map((taskName) => loadPinnedTask(taskName, root, findProblems));
    const heldOut = all.filter((task) => manifest.heldOut.includes(task.name));
    const search = all.filter((task) => !heldOut.includes(task));
    const split =
      options.holdout === null && search.length > 0 ? { search, heldOut } : splitSearchAndHeldOutTasks(all, options);
    const privateDirs = root !== null && isDirectory(root) ? [root] : [];
    return createPackageSuite({ name, all, ...split, privateDirs, findProblems });
  },
};

function listSuiteManifestNames(): string[] {
  const files = readdirSync(resolvePackagePath("tasks")).filter((file) => file.endsWith(".json"));
  return files.map((file) => basename(file, ".json")).sort();
}

export function readSuiteManifest(name: string): SuiteManifest {
  const file = resolvePackagePath("tasks", `${name}.json`);
  try {
    return manifestSchema.parse(JSON.parse(decodeUtf8Text(readFileSync(file))));
  } catch (error) {
    throw new InputError(`${file}: ${error instanceof z.ZodError ? z.prettifyError(error) : getErrorMessage(error)}`);
  }
}

/** Lists how the checkout of `taskNames` in `root` differs from the manifest, each with its fix. */
export async function findSuiteCheckoutProblems(
  { repository, revision }: SuiteManifest,
  root: string | null,
  taskNames: readonly string[],
): Promise<string[]> {
  const cloneCommand = `git clone ${repository} DIR && git -C DIR checkout ${revision}`;
  if (root === null) return [`this suite needs --tasks-root DIR; get the tasks with: ${cloneCommand}`];
  if (!existsSync(join(root, ".git"))) {
    return [`${root}: is not a Git checkout of this suite's tasks; create one with: ${cloneCommand}`];
  }
  const { simpleGit } = await import("simple-git");
  const git = simpleGit(root);
  try {
    const [head, status] = await Promise.all([
      git.revparse(["HEAD"]),
      // Ignored files count, because they too would be copied into images and tests.
      git.raw([..."status --porcelain -z --no-renames --ignored --untracked-files=all --".split(" "), ...taskNames]),
    ]);
    const changedPaths = status
      .split("\0")
      .map((entry) => entry.slice(3))
      .filter((path) => path && !isOsEditorOrCacheFile(path));
    const missingNames = taskNames.filter((name) => !existsSync(join(root, name, "task.toml")));
    return [
      head !== revision && `${root}: is at revision ${head}, not the suite's; run: git -C ${root} checkout ${revision}`,
      changedPaths.length > 0 &&
        `${root}: task directories are not clean (${formatTruncatedNameList(changedPaths)}); run: git -C ${root} stash --all`,
      missingNames.length > 0 &&
        `${root}: is missing ${missingNames.length} of the tasks (${formatTruncatedNameList(missingNames)})`,
    ].filter((problem) => problem !== false);
  } catch (error) {
    return [`${root}: Git cannot read this checkout: ${String(error).trim()}`];
  }
}

/** Returns a placeholder for a task that is missing from `root`, so that a dry run can still count it. */
function loadPinnedTask(name: string, root: string | null, findSuiteProblems: () => Promise<string[]>): Task {
  if (root !== null && existsSync(join(root, name, "task.toml"))) {
    const task = loadTaskFromPackage(join(root, name));
    return {
      ...task,
      name,
      family: name,
      findProblems: async (options) => (await Promise.all([findSuiteProblems(), task.findProblems(options)])).flat(),
    };
  }
  return {
    name,
    family: name,
    hash: "",
    instruction: "",
    literals: [],
    agentTimeoutSec: null,
    dir: null,
    findProblems: findSuiteProblems,
    async openEnvironment() {
      throw new VoidError("task", (await findSuiteProblems()).join("\n"));
    },
  };
}
