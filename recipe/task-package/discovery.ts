import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { isDirectory, runUserDirectoryRead } from "../harness/directory.ts";
import { InputError } from "../util/errors.ts";

/** Harbor downloads a dataset as DATASET/HASH/TASK. */
const MAX_DEPTH = 3;
const MAX_DIRECTORIES_PER_LEVEL = 20_000;

/** Returns `root` if it is a task package, else the packages at the shallowest level that has any, sorted. */
export function findTaskPackages(root: string): string[] {
  return runUserDirectoryRead(root, () => {
    let dirs = [resolve(root)];
    if (existsSync(join(root, "task.toml"))) return dirs;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      dirs = dirs.flatMap(listSubdirectories);
      if (dirs.length > MAX_DIRECTORIES_PER_LEVEL) {
        throw new InputError(
          `${root}: contains more than ${MAX_DIRECTORIES_PER_LEVEL} directories; use a subdirectory`,
        );
      }
      const packageDirs = dirs.filter(hasTaskTomlOrInstruction);
      if (packageDirs.length > 0) return packageDirs;
    }
    if (hasTaskTomlOrInstruction(root)) return [resolve(root)];
    throw new InputError(`${root}: contains no task package (a directory with task.toml and instruction.md)`);
  });
}

/** Either file is enough, so that a package that lacks the other is reported as invalid and not skipped. */
function hasTaskTomlOrInstruction(dir: string): boolean {
  return ["task.toml", "instruction.md"].some((name) => existsSync(join(dir, name)));
}

function listSubdirectories(dir: string): string[] {
  return readdirSync(dir)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .sort()
    .map((name) => join(dir, name))
    .filter(isDirectory);
}
