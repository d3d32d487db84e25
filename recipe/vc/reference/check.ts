import { existsSync, globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, homedir, release } from "node:os";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import type { Arm } from "../../arm/arm.ts";
import { getToolInstallAdvice } from "../../arm/toolchain.ts";
import { withTempDirectory } from "../../sandbox/temp-directory.ts";
import { VoidError } from "../../util/errors.ts";
import { computeHash } from "../../util/hash.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import type { VcTask } from "../environment.ts";
import { createVcSuite } from "../suite.ts";

/** Our files that affect whether a tool passes. */
const INPUT_PATTERNS = ["package.json", "arms/tools.toml", "recipe/arm/shims/*", "recipe/vc/reference/*.sh"];

const limit = pLimit(availableParallelism());
const checksByArm = new WeakMap<Arm, Map<string, Promise<string[]>>>();
let inputHash: string | undefined;

/** Lists what would stop a run of the `vc` suite in `arm`. */
export async function findArmProblems(arm: Arm, signal?: AbortSignal): Promise<string[]> {
  const options = { arm, sandbox: null, signal };
  const problems = await Promise.all(createVcSuite("vc", 0).all.map((task) => task.findProblems(options)));
  return [...new Set(problems.flat())];
}

/**
 * Checks that the installed tool passes `task` with the reference solution, in the real sandbox and broker.
 * Tasks of one scenario whose references use the same steps share a check. A pass is cached on disk.
 * Rejects with `signal.reason` on abort.
 */
export function findReferenceSolutionProblems(
  task: VcTask,
  arm: Arm,
  signal: AbortSignal = new AbortController().signal,
): Promise<string[]> {
  const steps = new Set(task.instance.buildReferenceScript(arm.writers[0]).match(/^step_\w+(?= |$)/gm));
  inputHash ??= hashReferenceCheckInputs();
  const setup = [inputHash, release(), arm.toolchain.fingerprint, JSON.stringify(arm.versions), arm.setupScript];
  const key = computeHash([...setup, task.family, ...[...steps].sort()]);
  return checksByArm
    .getOrInsert(arm, new Map())
    .getOrInsertComputed(key, () => runCachedReferenceSolutionCheck(task, arm, key, signal));
}

function hashReferenceCheckInputs(): string {
  const paths = globSync(INPUT_PATTERNS, { cwd: resolvePackagePath() }).sort();
  return computeHash(paths.map((path) => readFileSync(resolvePackagePath(path))));
}

async function runCachedReferenceSolutionCheck(
  task: VcTask,
  arm: Arm,
  key: string,
  signal: AbortSignal,
): Promise<string[]> {
  const markerPath = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "lorimer", "tool-checks", key);
  if (existsSync(markerPath)) return [];
  try {
    await limit(() => withTempDirectory((scratchDir) => assertReferenceSolutionPasses(task, arm, scratchDir, signal)));
  } catch (error) {
    // Ctrl-C also kills the git processes of the set-up and the grader, which is not the tool's fault.
    signal.throwIfAborted();
    if (!(error instanceof VoidError)) throw error;
    const [tool] = arm.writers;
    const toolName = `${tool} ${arm.versions[tool]} (with git ${arm.versions.git})`;
    // The advice is a separate problem, so that callers show it once however many tasks fail.
    return [
      `${toolName} failed a check that needs no model: ${error.message}`,
      `to use another version of ${tool}, ${getToolInstallAdvice(tool, { isSandboxed: true })}`,
    ];
  }
  try {
    mkdirSync(dirname(markerPath), { recursive: true });
    writeFileSync(markerPath, "");
  } catch {
    // Without a writable cache directory, the next run repeats the check.
  }
  return [];
}

async function assertReferenceSolutionPasses(
  task: VcTask,
  arm: Arm,
  scratchDir: string,
  signal: AbortSignal,
): Promise<void> {
  signal.throwIfAborted();
  const environment = await task.openEnvironment({ arm, guide: arm.guide, sandbox: null, scratchDir, signal });
  try {
    await environment.runReferenceSolution(signal);
    const { reward, report } = await environment.grade(signal);
    if (reward < 1) throw new VoidError("task", `the reference solution of ${task.name} scored ${reward}: ${report}`);
  } finally {
    await environment.close();
  }
}
