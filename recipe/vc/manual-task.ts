import { existsSync, mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Arm } from "../arm/arm.ts";
import { getVcsToolConfig } from "../arm/config.ts";
import { runHostProgram, withTemporaryHome } from "../arm/host-toolchain.ts";
import { AGENT_IDENTITY, REMOTES_DIR, REPOSITORY_DIR } from "../arm/workspace.ts";
import { writeDirectoryFiles } from "../harness/directory.ts";
import type { Grade, Task } from "../task/task.ts";
import { getErrorMessage, InputError } from "../util/errors.ts";
import { quoteShellArgument } from "../util/shell.ts";
import { findGitRemoteVersionProblems, type VcTask } from "./environment.ts";
import type { ScenarioInstance } from "./instance.ts";
import { setUpCleanRepository } from "./repository-setup.ts";

const INSTRUCTION_FILE = "instruction.md";
const GUIDE_DIR = "guide";
const OUTPUT_NAMES = [REPOSITORY_DIR, REMOTES_DIR, INSTRUCTION_FILE, GUIDE_DIR];

/** Lets a user without a Git identity commit, and keeps their signing key unused. */
const LOCAL_CONFIG_SCRIPT = [
  `git config user.name ${quoteShellArgument(AGENT_IDENTITY.name)}`,
  `git config user.email ${quoteShellArgument(AGENT_IDENTITY.email)}`,
  "git config commit.gpgSign false",
].join(" && ");

/**
 * Creates the task's repository at `out/repo`, beside its instruction and the arm's guide, for use with the
 * user's own tools. The policy is not enforced there. `arm` must have been loaded with `isManual`.
 */
export async function startManualTask(options: {
  task: Task;
  arm: Arm;
  out: string;
  solved?: boolean | undefined;
}): Promise<void> {
  const { task, arm, out, solved } = options;
  const instance = getScenarioInstanceOfTask(task);
  const [problem] = solved ? findGitRemoteVersionProblems(instance, arm) : [];
  if (problem) throw new InputError(problem);
  const root = createOutputDirectory(out);
  try {
    await withTemporaryHome(arm.toolchain.binaries, async (home, env) => {
      linkUserProjectList(home, arm);
      const runBashOnHost = async (script: string) => {
        const { ok, output } = await runHostProgram("bash", ["-c", script], { cwd: join(root, REPOSITORY_DIR), env });
        if (!ok) throw new Error(`${task.name} could not be set up: ${output.slice(-1500)}`);
      };
      await setUpCleanRepository({ instance, arm, root, mountedRoot: root, runScript: runBashOnHost });
      await instance.applyUncommittedChanges(root);
      await runBashOnHost(LOCAL_CONFIG_SCRIPT);
      if (solved) await runBashOnHost(instance.buildReferenceScript(arm.writers[0]));
    });
    writeFileSync(join(root, INSTRUCTION_FILE), `${task.instruction.trim()}\n\n${arm.policy}\n`);
    writeDirectoryFiles(join(root, GUIDE_DIR), arm.guide);
  } catch (error) {
    for (const name of OUTPUT_NAMES) rmSync(join(root, name), { recursive: true, force: true });
    throw error;
  }
}

/** Grades the output of `startManualTask` without modifying it. `dir` is that call's `out`, or `out/repo`. */
export async function gradeManualTask(options: { task: Task; arm: Arm; dir: string }): Promise<Grade> {
  const { task, arm, dir } = options;
  const instance = getScenarioInstanceOfTask(task);
  const root = [dir, join(dir, "..")].find((path) => existsSync(join(path, REMOTES_DIR)));
  if (!root) {
    throw new InputError(`${dir}: no task is here; run \`tasks start ${task.name} --out DIR\` first`);
  }
  return instance.grade(realpathSync(root), arm.writers);
}

/** Links the user's project list into `home`, because the tool may work only in repositories on that list. */
function linkUserProjectList(home: string, arm: Arm): void {
  const { projects } = getVcsToolConfig(arm.writers[0]);
  if (!projects) return;
  const dataDir = process.platform === "darwin" ? "Library/Application Support" : ".local/share";
  const xdgDataHome = process.platform === "linux" && process.env.XDG_DATA_HOME;
  const userProjectsDir = join(xdgDataHome || join(homedir(), dataDir), projects);
  for (const dir of [userProjectsDir, join(home, dataDir)]) mkdirSync(dir, { recursive: true });
  symlinkSync(userProjectsDir, join(home, dataDir, projects));
}

function getScenarioInstanceOfTask(task: Task | VcTask): ScenarioInstance {
  if ("instance" in task) return task.instance;
  throw new InputError(`${task.name} is not a version-control task, so it cannot be done by hand`);
}

/** Creates `out` and returns its real path. Throws InputError if it contains any of OUTPUT_NAMES. */
function createOutputDirectory(out: string): string {
  let existingNames: string[];
  try {
    mkdirSync(out, { recursive: true });
    existingNames = readdirSync(out);
  } catch (error) {
    throw new InputError(`--out ${out}: ${getErrorMessage(error)}`);
  }
  // Some file systems ignore case.
  const conflictingName = existingNames.find((name) => OUTPUT_NAMES.includes(name.toLowerCase()));
  if (conflictingName) throw new InputError(`${join(out, conflictingName)} already exists: choose another --out`);
  return realpathSync(out);
}
