import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { describe, onTestFinished, vi } from "vitest";
import type { Harness } from "../../recipe/harness/harness.ts";
import type { Script } from "../../recipe/model/scripted.ts";
import { createHarborRunner } from "../../recipe/runner/harbor/runner.ts";
import { loadTaskFromPackage } from "../../recipe/task-package/task.ts";
import { createTempDirectory } from "./cli.ts";
import { createEpisodeOptions, createRunnerOptions } from "./episode.ts";
import { createScriptedGateway } from "./mock-server.ts";

export const HARBOR_TEST_IMAGE = process.env.LORIMER_TEST_IMAGE;
export const HARBOR_EXECUTABLE = process.env.LORIMER_HARBOR ?? "";
export const TEST_API_KEY = "sk-test-0123456789abcdef0123";

/** A first run installs pydantic-deep, and a loaded machine is slow. */
const TIMEOUT_MS = 900_000;

/** Tests that need the real Harbor and a Docker engine. */
export function describeWithHarbor(name: string, tests: () => void) {
  if (HARBOR_TEST_IMAGE && HARBOR_EXECUTABLE) describe(name, { timeout: TIMEOUT_MS }, tests);
  else describe.skip(`${name} (needs .ci/docker.sh and .ci/harbor.sh sourced)`, tests);
}

export function stubEnv(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

export const TOUCH_VERIFIER_SCRIPT = `#!/bin/bash
if [ -e /app/done ]; then echo 1 > /logs/verifier/reward.txt; else echo 0 > /logs/verifier/reward.txt; fi
`;

/** A directory of one task, `touch`, which passes if /app/done exists. */
export function createTouchTasksRoot(files: Record<string, string> = {}): string {
  const allFiles = {
    "task.toml": `[agent]\ntimeout_sec = 600\n[environment]\ndocker_image = "${HARBOR_TEST_IMAGE}"\nworkdir = "/app"\n`,
    "instruction.md": "Create a file named done.\n",
    "environment/notes.txt": "",
    "tests/test.sh": TOUCH_VERIFIER_SCRIPT,
    "solution/solve.sh": "#!/bin/bash\ntouch /app/done\n",
    ...files,
  };
  return createTempDirectory(
    Object.fromEntries(Object.entries(allFiles).map(([path, text]) => [`touch/${path}`, text])),
  );
}

/** One episode on the Harbor runner, with the real gateway in front of a scripted model. */
export async function runScriptedHarborEpisode(
  harness: Harness,
  { script = () => "ok", model = "scripted", files, limits, signal, directModel }: HarborEpisodeOptions = {},
) {
  const { gateway, requests } = await createScriptedGateway(script, { endpoint: { apiKey: TEST_API_KEY, model } });
  const directAccess = directModel ? { directAccess: true, model: directModel } : {};
  const runner = createHarborRunner(createRunnerOptions(harness, { limits, ...directAccess }));
  const task = loadTaskFromPackage(join(createTouchTasksRoot(files), "touch"));
  return { ...(await runner.runEpisode(harness, task, createEpisodeOptions(gateway, signal))), requests };
}

interface HarborEpisodeOptions {
  script?: Script;
  model?: string;
  files?: Record<string, string>;
  limits?: object;
  signal?: AbortSignal;
  directModel?: string;
}

/** Runs a `harbor run` command line on `tasks`, and returns each trial's result and directory. */
export async function runHarborCli(command: string, tasks: string, env = {}) {
  const cwd = createTempDirectory();
  const PATH = `${dirname(HARBOR_EXECUTABLE)}:${process.env.PATH}`;
  const line = `${command.replace("TASKS", tasks)} -y -q -n 2 -o . --job-name job`;
  await execa("bash", ["-c", line], { cwd, env: { PATH, PYTHONDONTWRITEBYTECODE: "1", ...env } });
  const trials = readdirSync(join(cwd, "job"), { withFileTypes: true });
  return trials
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(cwd, "job", name))
    .map((dir) => ({ dir, ...JSON.parse(readFileSync(join(dir, "result.json"), "utf8")) }));
}

/** Rejects unless Harbor's own models accept each trajectory. */
export async function validateTrajectories(trajectories: unknown[]) {
  const script = `import json, sys
from harbor.models.trajectories import Trajectory
for trajectory in json.load(sys.stdin): Trajectory.model_validate(trajectory)`;
  await execa(join(dirname(HARBOR_EXECUTABLE), "python"), ["-c", script], { input: JSON.stringify(trajectories) });
}

/** The test image with this machine's Node, in place of the one that exported tasks would pull. */
export async function buildNodeTestImage(): Promise<string> {
  const tag = `lorimer-test-node:${process.versions.node}`;
  const inspection = await execa("docker", ["image", "inspect", tag], { reject: false });
  if (!inspection.failed) return tag;
  const dir = createTempDirectory({ Dockerfile: `FROM ${HARBOR_TEST_IMAGE}\nCOPY node /usr/local/bin/\n` });
  copyFileSync(process.execPath, join(dir, "node"));
  await execa("docker", ["build", "-t", tag, dir]);
  return tag;
}

/** The containers of the trials that the process `pid` started. */
export async function listTrialContainers(pid: number | undefined): Promise<string[]> {
  const { stdout } = await execa("docker", ["ps", "-a", "--format", "{{.Names}}"]);
  return stdout.split("\n").filter((name) => new RegExp(`^lorimer-\\w+-${pid}-`).test(name));
}
