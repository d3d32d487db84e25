import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { resolvePackagePath } from "../util/package-path.ts";

/** Contain the scenarios, the reference solutions, the grader and the demo's answers. */
const PRIVATE_SOURCE_DIRS = ["tasks", "recipe/vc", "recipe/arm", "recipe/demo"];

/** Root keeps the capabilities that it needs for its own files, and loses those that could undo a mount. */
const ROOT_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETFCAP", "SETGID", "SETUID"];

/** Binds the whole file system. The PID namespace keeps /proc/PID/root from bypassing later mounts. */
function buildBubblewrapArgs(): string[] {
  const capabilities = process.getuid?.() === 0 ? ROOT_CAPABILITIES : [];
  return [
    ...["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"],
    ...["--cap-drop", "ALL", ...capabilities.flatMap((name) => ["--cap-add", `CAP_${name}`])],
  ];
}

/** Returns whether bubblewrap works. Without it, a proposer command can read whatever the user can. */
export async function canHidePathsWithBubblewrap(): Promise<boolean> {
  const { execa } = await import("execa");
  return !(await execa("bwrap", [...buildBubblewrapArgs(), "true"], { reject: false })).failed;
}

/**
 * Returns the source and dist/ paths of a directory of the package. An installed package may lack the
 * source, so this throws only if both are missing, which means that the directory was moved.
 */
export function resolvePrivateSourcePaths(relativePath: string): string[] {
  const paths = resolveOutermostPaths([resolvePackagePath(relativePath), resolvePackagePath("dist", relativePath)]);
  if (paths.length > 0) return paths;
  throw new Error(
    `cannot hide ${resolvePackagePath(relativePath)} from the proposer command: it does not exist. Reinstall Lorimer, or update PRIVATE_SOURCE_DIRS if it was moved`,
  );
}

/** Returns `hiddenDirs`, Lorimer's private files, and the Git directories of both. Null without bubblewrap. */
export async function resolvePathsHiddenFromProposer(hiddenDirs: readonly string[]): Promise<string[] | null> {
  if (!(await canHidePathsWithBubblewrap())) return null;
  const paths = resolveOutermostPaths([
    // A task package's tests/ and solution/ may be symlinks to a shared directory.
    ...hiddenDirs.flatMap((dir) => [dir, join(dir, "tests"), join(dir, "solution")]),
    ...PRIVATE_SOURCE_DIRS.flatMap(resolvePrivateSourcePaths),
    // Contains held-out transcripts. Only a checkout has it.
    resolvePackagePath("results"),
  ]);
  return [...paths, ...(await findGitDirectories(paths))];
}

/** Returns an argv prefix under which a command sees nothing below `paths` except `workspace`. */
export function buildPathHidingArgv(paths: readonly string[], workspace: string): string[] {
  const { directories = [], files = [] } = Object.groupBy(resolveOutermostPaths(paths), (path) =>
    statSync(path).isDirectory() ? "directories" : "files",
  );
  return [
    ...["bwrap", ...buildBubblewrapArgs()],
    ...directories.flatMap((path) => ["--tmpfs", path]),
    ...files.flatMap((path) => ["--ro-bind", "/dev/null", path]),
    ...["--bind", workspace, workspace],
    ...directories.flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", workspace, "--"],
  ];
}

/** Returns the real paths of those `paths` that exist and are not inside another. */
function resolveOutermostPaths(paths: readonly string[]): string[] {
  const realPaths = [...new Set(paths.filter(existsSync).map((path) => realpathSync(path)))];
  return realPaths.filter((path) => !realPaths.some((other) => path.startsWith(`${other}/`)));
}

/** Returns the Git directories and alternate object stores of the repositories that ever tracked `paths`. */
async function findGitDirectories(paths: readonly string[]): Promise<string[]> {
  const { execa } = await import("execa");
  const config = ["safe.directory=*", "core.fsmonitor=false", "core.quotePath=false"].flatMap((item) => ["-c", item]);
  const gitDirs: string[] = [];
  for (const [cwd, children] of Map.groupBy(paths, (path) => dirname(path))) {
    const runGit = async (...args: string[]) =>
      (await execa("git", [...config, "--literal-pathspecs", ...args], { cwd, reject: false })).stdout ?? "";
    const isTracked =
      (await runGit("ls-files", "--", ...children)) ||
      (await runGit("rev-list", "--all", "--max-count=1", "--", ...children));
    if (!isTracked) continue;
    gitDirs.push(resolve(cwd, await runGit("rev-parse", "--git-common-dir")));
    gitDirs.push(...((await runGit("count-objects", "-v")).match(/(?<=^alternate: ).*/gm) ?? []));
  }
  return gitDirs;
}
