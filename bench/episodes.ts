// Measures Lorimer's overhead per episode, through the built CLI and a scripted model.
//   node bench/episodes.ts [trivial|wide [EPISODES]]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import pLimit from "p-limit";
import { resolvePackagePath } from "../recipe/util/package-path.ts";
import { startTrivialModel, writeTrivialTasks } from "./trivial-tasks.ts";

const TASK_COUNT = 10;
const BARE_SANDBOX_ARGS = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev true".split(" ");

interface Workload {
  episodes: number;
  workers: number;
  /** Model calls per episode. All except the last request a command. */
  turns: number;
  replyDelayMs: number;
  onStart?(pid: number): void;
}

/** Returns the seconds of a whole `lorimer eval` of the vanilla seed, start-up included. */
async function timeEvaluation({ episodes, workers, turns, replyDelayMs, onStart }: Workload): Promise<number> {
  const directory = mkdtempSync(join(tmpdir(), "lorimer-bench-"));
  const model = await startTrivialModel({ turns, replyDelayMs });
  try {
    writeTrivialTasks(join(directory, "tasks"), TASK_COUNT);
    const flags = `--harness vanilla --tasks-root tasks --work work --json --workers ${workers} --repeats ${episodes / TASK_COUNT} --model scripted --base-url ${model.baseUrl}`;
    const main = resolvePackagePath("dist", "recipe", "cli", "main.js");
    const startMs = performance.now();
    const run = execa(process.execPath, [main, "eval", ...flags.split(" ")], { cwd: directory });
    if (run.pid) onStart?.(run.pid);
    const result = JSON.parse((await run).stdout);
    if (result.mean !== 1 || result.episodes.length !== episodes) {
      throw new Error(`${result.episodes.length} episodes with a mean reward of ${result.mean}`);
    }
    return (performance.now() - startMs) / 1000;
  } finally {
    await model.close();
    rmSync(directory, { recursive: true });
  }
}

/** Returns how many pairs of sandboxes this process starts per second, each running `true`. */
async function measureBareSandboxRate(pairs: number, workers: number): Promise<number> {
  const runSandbox = async () => {
    const [code] = await once(spawn("bwrap", BARE_SANDBOX_ARGS, { stdio: "ignore" }), "exit");
    if (code !== 0) throw new Error(`bwrap exited with ${code}`);
  };
  const startMs = performance.now();
  await pLimit(workers).map(Array(pairs).fill(0), () => runSandbox().then(runSandbox));
  return pairs / ((performance.now() - startMs) / 1000);
}

/** Returns the proportional set size of `pid` and its descendants, so that shared pages count once. */
function readProcessTreeMib(pid: string): number {
  try {
    const kib = /^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1];
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [],
    );
    return children.reduce((sum, child) => sum + readProcessTreeMib(child), Number(kib ?? 0) / 1024);
  } catch {
    // The process exited during the read.
    return 0;
  }
}

async function benchmarkTrivialEpisodes(episodes = 1000): Promise<void> {
  const load = { episodes, workers: 4, turns: 2, replyDelayMs: 0 };
  const before = await measureBareSandboxRate(episodes / 2, load.workers);
  const rate = load.episodes / (await timeEvaluation(load));
  const bare = (before + (await measureBareSandboxRate(episodes / 2, load.workers))) / 2;
  console.log(
    `trivial: ${rate.toFixed(1)} episodes a second against ${bare.toFixed(1)} pairs of bare sandboxes: ${(rate / bare).toFixed(2)} of their rate (target 0.33)`,
  );
}

async function benchmarkConcurrentEpisodes(episodes = 600): Promise<void> {
  const load = { episodes, workers: 200, turns: 8, replyDelayMs: 3000 };
  const ideal = (Math.ceil(load.episodes / load.workers) * load.turns * load.replyDelayMs) / 1000;
  let peakMib = 0;
  let sampler: NodeJS.Timeout | undefined;
  const onStart = (pid: number) => {
    sampler = setInterval(() => {
      peakMib = Math.max(peakMib, readProcessTreeMib(String(pid)));
    }, 4000);
  };
  const seconds = await timeEvaluation({ ...load, onStart }).finally(() => clearInterval(sampler));
  console.log(
    `wide: ${seconds.toFixed(1)} s against an ideal ${ideal} s: ${((100 * ideal) / seconds).toFixed(1)}% of the ideal rate (target 90%), at most ${peakMib.toFixed(0)} MiB in all processes, sampled every 4 s (target 1 GB)`,
  );
}

const [benchmarkName, size] = process.argv.slice(2);
const episodes = size ? Number(size) : undefined;
console.log(`Node ${process.version}, ${availableParallelism()} cores, scripted model`);
if (benchmarkName !== "wide") await benchmarkTrivialEpisodes(episodes);
if (benchmarkName !== "trivial") await benchmarkConcurrentEpisodes(episodes);
