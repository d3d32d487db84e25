import { constants, cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import type { Arm } from "../../arm/arm.ts";
import { buildHomeEnv } from "../../arm/home-directory.ts";
import { SANDBOX_REPOSITORY_DIR } from "../../arm/workspace.ts";
import { writeDirectoryFiles } from "../../harness/directory.ts";
import { withTempDirectory } from "../../sandbox/temp-directory.ts";
import type { Suite, Task } from "../../task/task.ts";
import { assertNoProblems, InputError, VoidError } from "../../util/errors.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import type { VcTask } from "../../vc/environment.ts";
import type { ScenarioInstance } from "../../vc/instance.ts";

/** Any Debian image with Node 26 and Git 2.41 works. */
const BASE_IMAGE = "node:26-trixie";
const MAX_ARCHIVE_BYTES = 64 * 2 ** 20;

/** The agent is not root, so it cannot affect grading once its processes are killed. */
const TEST_SCRIPT = `#!/bin/bash
su agent -c 'kill -KILL -1' 2>/dev/null
rm -rf /logs/verifier/reward.*
cd / && HOME=/root XDG_CONFIG_HOME= node /tests/grade.mjs >/tests/grade
tail -n +2 /tests/grade
head -n 1 /tests/grade >/logs/verifier/reward.txt
`;

/** Writes a suite as plain Harbor packages, one directory each, and returns their paths. */
export async function exportSuiteAsHarborPackages(options: {
  suite: Pick<Suite, "all" | "findProblems">;
  arm: Arm | null;
  out: string;
}): Promise<string[]> {
  const { suite, arm, out } = options;
  const formatProblems = suite.all.flatMap((task) => task.findTaskFormatProblems?.() ?? []);
  assertNoProblems([...formatProblems, ...((await suite.findProblems?.()) ?? [])]);
  const getTaskExportDirectory = (task: Task) => join(out, task.name.replaceAll("/", "__"));
  const existingDir = suite.all.map(getTaskExportDirectory).find(existsSync);
  if (existingDir) throw new InputError(`${existingDir} already exists: choose another --out`);
  for (const task of suite.all) {
    if (task.dir) cpSync(task.dir, getTaskExportDirectory(task), { recursive: true, verbatimSymlinks: true });
    else await exportVcTaskAsHarborPackage(task, arm, getTaskExportDirectory(task));
  }
  return suite.all.map(getTaskExportDirectory);
}

/** Writes a version-control task, set up for `arm`, as the package `dir`. */
export async function exportVcTaskAsHarborPackage(task: Task | VcTask, arm: Arm | null, dir: string): Promise<string> {
  if (!("instance" in task) || !arm) throw new InputError(`${task.name} needs an arm: pass --arm`);
  const tools = [...arm.toolchain.binaries].filter(([tool]) => tool !== "git");
  if (tools.length > 0 && arm.toolchain.kind !== "bubblewrap") {
    throw new InputError(`the ${arm.name} arm can be exported only on Linux, with its own binary`);
  }
  const [initialState, grader] = await Promise.all([
    withTempDirectory((scratchDir) => archiveInitialWorkspace(task, arm, scratchDir)),
    bundleGraderScript(task.instance, arm),
  ]);
  const files = {
    "task.toml": buildTaskToml(task, arm),
    "instruction.md": `${task.instruction.trim()}\n\n${arm.policy}\n`,
    "environment/Dockerfile": generateArmDockerfile(arm),
    "environment/start.tar.gz": initialState,
    "tests/grade.mjs": grader,
  };
  writeDirectoryFiles(dir, new Map(Object.entries(files).map(([path, data]) => [path, Buffer.from(data)])));
  mkdirSync(join(dir, "solution"));
  const solution = `#!/bin/bash\n${task.instance.buildReferenceScript(arm.writers[0])}`;
  writeFileSync(join(dir, "solution", "solve.sh"), solution, { mode: 0o755 });
  writeFileSync(join(dir, "tests", "test.sh"), TEST_SCRIPT, { mode: 0o755 });
  for (const [tool, { path }] of tools) {
    cpSync(path, join(dir, "environment", tool), { mode: constants.COPYFILE_FICLONE });
  }
  return dir;
}

function buildTaskToml(task: Task, arm: Arm): string {
  return stringify({
    schema_version: "1.4",
    task: { name: `lorimer/${task.name}` },
    metadata: { category: "version-control", scenario: task.family, arm: arm.name },
    agent: { timeout_sec: task.agentTimeoutSec ?? undefined, user: "agent" },
    verifier: { timeout_sec: 120, user: "root" },
    environment: { workdir: SANDBOX_REPOSITORY_DIR },
  });
}

function generateArmDockerfile(arm: Arm): string {
  const tools = [...arm.toolchain.binaries.keys()];
  const { HOME: _, ...env } = buildHomeEnv("/home/agent", tools);
  return [
    `FROM ${process.env.LORIMER_EXPORT_IMAGE || BASE_IMAGE}`,
    "RUN useradd --shell /bin/bash --home-dir /home/agent agent",
    ...tools.filter((tool) => tool !== "git").map((tool) => `COPY ${tool} /usr/local/bin/`),
    ...Object.entries({ ...env, EDITOR: "true" }).map(([name, value]) => `ENV ${name}="${value}"`),
    "ADD start.tar.gz /",
    "RUN chown -R agent: /workspace /home/agent",
    `WORKDIR ${SANDBOX_REPOSITORY_DIR}`,
    "",
  ].join("\n");
}

/** Runs tar inside the environment, where the absolute paths that the tools recorded are valid. */
async function archiveInitialWorkspace(task: Task, arm: Arm, scratchDir: string): Promise<Buffer> {
  const { signal } = new AbortController();
  const environment = await task.openEnvironment({ arm, guide: new Map(), sandbox: null, scratchDir, signal });
  try {
    const { stdout, stderr, exitCode } = await environment.exec(
      "set -o pipefail; tar -C / --exclude home/agent/.profile -cz workspace home/agent | base64",
      { signal, maxOutputBytes: MAX_ARCHIVE_BYTES },
    );
    if (exitCode !== 0) throw new VoidError("task", `could not archive ${task.name}: ${stderr}`);
    return Buffer.from(stdout, "base64");
  } finally {
    await environment.close();
  }
}

/** Bundles Lorimer's grader and the task's scenario into one script, whose first line of output is the reward. */
async function bundleGraderScript({ name, family, seed }: ScenarioInstance, arm: Arm): Promise<string> {
  const { build } = await import("esbuild");
  const [suite] = seed.split("/");
  const contents = `
    import scenario from "./tasks/${suite}/${family}.js";
    import { instantiateScenario } from "./recipe/vc/scenario/scenario.js";
    const instance = instantiateScenario(scenario, ${JSON.stringify({ name, family, seed })});
    const grade = await instance.grade("/workspace", ${JSON.stringify(arm.writers)});
    console.log([grade.reward, grade.failureClass ?? "PASSED", grade.report].join("\\n"));`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: resolvePackagePath("dist") },
    absWorkingDir: resolvePackagePath(),
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
    plugins: [
      {
        name: "stub-package-path",
        setup: (bundler) =>
          bundler.onLoad({ filter: /util.package-path\.js$/ }, () => ({
            contents: "export const resolvePackagePath = null;",
          })),
      },
    ],
  });
  return outputFiles.map(({ text }) => text).join("");
}
