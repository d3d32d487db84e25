// Runs each task package in a directory with `oracle` and `nop`, in our Docker sandbox and in Harbor
// on the same engine, and prints both rewards. Fails unless all agree.
//
//   node bench/agreement.ts TASKS_ROOT
import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { TELEMETRY_DISABLED_ENV } from "../recipe/harbor/installation.ts";
import { loadSuite } from "../recipe/suite/suite.ts";
import type { Task } from "../recipe/task/task.ts";
import { getErrorMessage } from "../recipe/util/errors.ts";
import { createScratchDirectory, removeScratchDirectory } from "../recipe/util/scratch-directory.ts";

const signal = new AbortController().signal;
const scratchDir = createScratchDirectory(tmpdir(), "lorimer-agreement");

async function getLocalReward(task: Task, agent: string): Promise<number> {
  const options = { arm: null, guide: new Map(), scratchDir, signal };
  const environment = await task.openEnvironment({ ...options, sandbox: "docker" });
  try {
    if (agent === "oracle") await environment.runReferenceSolution(signal);
    return (await environment.grade(signal)).reward;
  } finally {
    await environment.close();
  }
}

async function getHarborReward(task: Task, agent: string): Promise<number> {
  const trials = createScratchDirectory(scratchDir, "trials");
  const name = `agreement-${Date.now()}`;
  const flags = ["-p", task.dir ?? "", "-a", agent, "--trials-dir", trials, "--trial-name", name];
  await execa(process.env.LORIMER_HARBOR ?? "harbor", ["trial", "start", "-e", "docker", ...flags], {
    env: TELEMETRY_DISABLED_ENV,
  });
  const result = JSON.parse(readFileSync(join(trials, name, "result.json"), "utf8"));
  if (!result.verifier_result) throw new Error(result.exception_info?.exception_message);
  return result.verifier_result.rewards.reward;
}

const tasksRoot = process.argv[2] ?? ".";
const { all } = await loadSuite({ suite: null, tasksRoot, tasks: [], holdout: 0, randomSeed: 0 });
const formatFailure = (error: unknown) => JSON.stringify(getErrorMessage(error).slice(-200));
let agreementCount = 0;
console.log("| Task | Agent | Lorimer | Harbor |\n|---|---|---|---|");
for (const task of all) {
  for (const agent of ["oracle", "nop"]) {
    const [localReward, harborReward] = await Promise.all(
      [getLocalReward, getHarborReward].map((run) => run(task, agent).catch(formatFailure)),
    );
    if (typeof localReward === "number" && localReward === harborReward) agreementCount++;
    console.log(`| ${task.name} | ${agent} | ${localReward} | ${harborReward} |`);
  }
}
await removeScratchDirectory(scratchDir);
console.log(`\n${agreementCount} of ${2 * all.length} rewards agree.`);
process.exitCode = agreementCount === 2 * all.length ? 0 : 1;
