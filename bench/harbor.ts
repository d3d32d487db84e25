// Times an episode on each of our backends beside `harbor run`: the same task and engine, one
// episode at a time, with the task's reference solution as the agent so that no model is involved.
// A figure is a whole command's wall time, start-up included, over its episodes. Fails if one of
// our sandboxes misses its target.
//
//   . .ci/docker.sh && . .ci/harbor.sh && npx tsc && node bench/harbor.ts [EPISODES]
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { TELEMETRY_DISABLED_ENV } from "../recipe/harbor/installation.ts";
import { writeDirectoryFiles } from "../recipe/harness/directory.ts";
import { resolvePackagePath } from "../recipe/util/package-path.ts";

const episodes = Number(process.argv[2] ?? 10);
const image = process.env.LORIMER_TEST_IMAGE ?? "debian:trixie";
const cwd = mkdtempSync(join(tmpdir(), "lorimer-bench-"));

/** Bubblewrap runs no image, so its copy of the task names none. */
function writeTask(name: string, environment: string): void {
  const files = {
    "task.toml": `[environment]\nworkdir = "/app"\n${environment}\n`,
    "instruction.md": "Write the lines of numbers.txt to sorted.txt, in order.\n",
    "environment/numbers.txt": "3\n1\n2\n",
    "solution/solve.sh": "#!/bin/bash\nsort -n numbers.txt >sorted.txt\n",
    "tests/test.sh": "#!/bin/bash\nseq 3 | cmp - sorted.txt\necho $((! $?)) >/logs/verifier/reward.txt\n",
  };
  const entries = Object.entries(files).map(([path, text]) => [path, Buffer.from(text)] as const);
  writeDirectoryFiles(join(cwd, name), new Map(entries));
}

/** Runs `count` episodes, and returns their rewards. */
type RunEpisodes = (count: number) => Promise<number[]>;

const runWithHarbor: RunEpisodes = async (count) => {
  const job = `job-${Date.now()}`;
  const flags = ["-p", "image", "-a", "oracle", "-k", `${count}`, "-n", "1", "--job-name", job];
  await execa(process.env.LORIMER_HARBOR ?? "harbor", ["run", "-y", "-q", ...flags], {
    cwd,
    env: TELEMETRY_DISABLED_ENV,
  });
  return readdirSync(join(cwd, "jobs", job), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => readFileSync(join(cwd, "jobs", job, name, "result.json"), "utf8"))
    .map((text) => JSON.parse(text).verifier_result?.rewards.reward);
};

function createEvalRun(task: string, ...flags: string[]): RunEpisodes {
  return async (count) => {
    const main = resolvePackagePath("dist", "recipe", "cli", "main.js");
    const taskFlags = ["--harness", "oracle", "--tasks-root", task, "--repeats", `${count}`, ...flags];
    const runFlags = ["--workers", "1", "--work", `work-${Date.now()}`, "--json"];
    const { stdout } = await execa(process.execPath, [main, "eval", ...taskFlags, ...runFlags], { cwd });
    return JSON.parse(stdout).episodes.map(({ reward }: { reward: number }) => reward);
  };
}

async function measureSecondsPerEpisode(run: RunEpisodes): Promise<number> {
  await run(1);
  const startedAt = performance.now();
  const rewards = await run(episodes);
  const passCount = rewards.filter((reward) => reward === 1).length;
  if (passCount !== episodes) throw new Error(`only ${passCount} of ${episodes} episodes passed`);
  return (performance.now() - startedAt) / 1000 / episodes;
}

writeTask("image", `docker_image = "${image}"`);
writeTask("plain", "");
const rows: [name: string, run: RunEpisodes, target: number | null][] = [
  ["Lorimer, Harbor runner", createEvalRun("image", "--runner", "harbor"), null],
  ["Lorimer, Docker", createEvalRun("image", "--sandbox", "docker"), 1 / 2],
  ["Lorimer, bubblewrap", createEvalRun("plain", "--sandbox", "bubblewrap"), 1 / 20],
];
try {
  const baselineSeconds = await measureSecondsPerEpisode(runWithHarbor);
  console.log("| Backend | Seconds per episode | Of `harbor run` | Target |\n|---|---|---|---|");
  console.log(`| \`harbor run\`, Docker | ${baselineSeconds.toFixed(3)} | 1 | |`);
  for (const [name, run, target] of rows) {
    const seconds = await measureSecondsPerEpisode(run);
    const ratio = seconds / baselineSeconds;
    console.log(`| ${name} | ${seconds.toFixed(3)} | ${ratio.toFixed(3)} | ${target ?? ""} |`);
    if (target && ratio > target) process.exitCode = 1;
  }
} finally {
  rmSync(cwd, { recursive: true, force: true });
}
