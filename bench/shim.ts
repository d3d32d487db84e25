// Measures the overhead that each arm adds to a command, and the time to open, grade and close an environment.
// Usage: node bench/shim.ts [ARM...]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { median } from "simple-statistics";
import { loadArm } from "../recipe/arm/arm.ts";
import type { GradableEnvironment } from "../recipe/task/task.ts";
import { createVcScenarioInstance } from "../recipe/vc/catalog.ts";
import { createVcTask } from "../recipe/vc/environment.ts";

const CALL_COUNT = 200;
const EPISODE_COUNT = 20;
const signal = new AbortController().signal;
const scratchDir = mkdtempSync(join(tmpdir(), "lorimer-bench-"));
const task = createVcTask(createVcScenarioInstance("vc", "amend-1", 0));

/** Median milliseconds of a command, alternating between the shim and the real binary. */
async function timeCall(environment: GradableEnvironment, command: string): Promise<string> {
  const formatTimedCall = (prefix: string) =>
    `t=$EPOCHREALTIME; ${prefix}${command} >/dev/null || exit; echo $t $EPOCHREALTIME`;
  const loop = `for _ in $(seq ${CALL_COUNT}); do ${formatTimedCall("")}; ${formatTimedCall("/lorimer/real/")}; done`;
  const { stdout, stderr, exitCode } = await environment.exec(loop, { signal });
  if (exitCode !== 0) throw new Error(`${command}: ${stderr}`);
  const spans = stdout
    .trim()
    .split("\n")
    .map((line) => line.split(" ").map(Number));
  const times = spans.map(([start = 0, end = 0]) => 1000 * (end - start));
  const [shimmed = 0, bare = 0] = [0, 1].map((side) => median(times.filter((_, index) => index % 2 === side)));
  return `${command}: ${bare.toFixed(1)} ms bare, ${(shimmed - bare).toFixed(1)} ms added`;
}

for (const name of process.argv.length > 2 ? process.argv.slice(2) : ["git", "jj"]) {
  const arm = await loadArm(name);
  const openEnvironment = () => task.openEnvironment({ arm, guide: arm.guide, sandbox: null, scratchDir, signal });
  console.log(`${name} arm`, arm.versions);
  const environment = await openEnvironment();
  const commands = ["git rev-parse HEAD", "git status --short", "git branch -a"];
  if (arm.brokeredTool) commands.push(`${arm.brokeredTool} --version`);
  for (const command of commands) console.log(`  ${await timeCall(environment, command)}`);
  await environment.close();

  const durationsMs: number[] = [];
  for (let episode = 0; episode < EPISODE_COUNT; episode++) {
    const started = performance.now();
    const episodeEnvironment = await openEnvironment();
    await episodeEnvironment.grade(signal);
    await episodeEnvironment.close();
    durationsMs.push(performance.now() - started);
  }
  console.log(`  open, grade and close ${task.name}: ${median(durationsMs).toFixed(0)} ms`);
}
rmSync(scratchDir, { recursive: true });
