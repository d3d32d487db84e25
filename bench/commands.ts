// Times every command of the built CLI and every call of the library, once each, on a small and a
// larger input. The model is scripted. Build first.
//   node bench/commands.ts
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import * as lorimer from "../recipe/index.ts";
import { listCampaignDirectories } from "../recipe/store/work-directory.ts";
import { formatTerminalTable } from "../recipe/util/format.ts";
import { resolvePackagePath } from "../recipe/util/package-path.ts";
import { startTrivialModel, writeTrivialTasks } from "./trivial-tasks.ts";

const SIZES = [
  { packages: 2, scores: 100, suite: "vc-starter", task: "commit-all" },
  { packages: 20, scores: 10_000, suite: "vc", task: "tidy" },
];
type Size = (typeof SIZES)[number];

const root = mkdtempSync(join(tmpdir(), "lorimer-bench-"));
const model = await startTrivialModel();
const durationsMs = new Map<string, number[]>();

async function recordDuration<T>(name: string, operation: () => T | Promise<T>): Promise<T> {
  const startMs = performance.now();
  const result = await operation();
  durationsMs.set(name, [...(durationsMs.get(name) ?? []), Math.round(performance.now() - startMs)]);
  return result;
}

/** Writes tasks, a score history, a working directory for `run`, and two variants of the vanilla seed. */
function writeInputs(dir: string, { packages, scores }: Size): void {
  writeTrivialTasks(join(dir, "tasks"), packages);
  const formatRow = (_: unknown, n: number) => `${Math.floor(n / 50)},task-${n % 50},0,${(n % 7) % 2}\n`;
  const rows = Array.from({ length: scores }, formatRow).join("");
  writeFileSync(join(dir, "scores.csv"), `iteration,task,repeat,score\n${rows}`);
  mkdirSync(join(dir, "own"));
  for (const name of ["terse", "careful"]) {
    cpSync(resolvePackagePath("seeds", "vanilla"), join(dir, name), { recursive: true });
    writeFileSync(join(dir, name, "system.md"), `\nBe ${name}.\n`, { flag: "a" });
  }
}

async function timeCommands(cwd: string, { suite, task }: Size): Promise<void> {
  const env = { LORIMER_MODEL: "scripted", OPENAI_BASE_URL: model.baseUrl, LORIMER_WORK: "work" };
  const main = resolvePackagePath("dist", "recipe", "cli", "main.js");
  const timeCommand = (name: string, flags = "", ...extraArgs: string[]) => {
    const words = `${name === "campaign" ? "" : name} ${flags}`.split(" ").filter(Boolean);
    return recordDuration(name, () => execa(process.execPath, [main, ...words, ...extraArgs], { cwd, env }));
  };
  const tasks = "--tasks-root tasks --repeats 1";
  await timeCommand("--help");
  await recordDuration("./run.sh --dry-run", () =>
    execa(resolvePackagePath("run.sh"), ["--dry-run", "--suite", suite], { cwd, env }),
  );
  await timeCommand("init", "example");
  await timeCommand("doctor");
  await timeCommand("tasks list", "--tasks-root tasks");
  await timeCommand("tasks check", "--tasks-root tasks");
  await timeCommand("tasks start", `${task} --suite ${suite} --out manual --solved`);
  await timeCommand("tasks grade", `${task} manual --suite ${suite}`);
  await timeCommand("tasks export", `--suite ${suite} --out packages`);
  await timeCommand("eval", `--harness vanilla ${tasks}`);
  await timeCommand("compare", `vanilla terse ${tasks}`);
  await timeCommand("bench", `--demo --suite ${suite} --task ${task} --repeats 1`);
  await timeCommand("run", "--harness vanilla --folder own Finish.");
  await timeCommand("replay", "scores.csv");
  await timeCommand("campaign", `${tasks} --iterations 1 --proposer-command`, "echo >>candidate/system.md");
  const [id = ""] = listCampaignDirectories(join(cwd, "work"));
  await timeCommand("resume", "", id);
  await timeCommand("workspace", "--out workspace", id);
  await timeCommand("submit", "", id, "careful");
  await timeCommand("status");
  await timeCommand("report", "", id);
  await timeCommand("report --html", "report.html", id);
  await timeCommand("export", "--out served", id);
}

async function timeLibrary(cwd: string): Promise<void> {
  const resolvePath = (path: string) => join(cwd, path);
  const locations = { work: resolvePath("library"), baseUrl: model.baseUrl };
  const options = { ...locations, tasksRoot: resolvePath("tasks"), model: "scripted", repeats: 1 };
  await recordDuration("dryRun()", () => lorimer.dryRun(options));
  await recordDuration("evaluate()", () => lorimer.evaluate({ ...options, harness: "vanilla" }));
  await recordDuration("compare()", () => lorimer.compare({ ...options, a: "vanilla", b: resolvePath("terse") }));
  const search = { ...options, iterations: 1, proposerCommand: "echo >>candidate/system.md" };
  const { dir } = await recordDuration("runCampaign()", () => lorimer.runCampaign(search));
  await recordDuration("resumeCampaign()", () => lorimer.resumeCampaign(dir, locations));
  const submission = { ...locations, harness: resolvePath("careful") };
  await recordDuration("submitHarness()", () => lorimer.submitHarness(dir, submission));
  await recordDuration("exportHarness()", () => lorimer.exportHarness({ dir, out: resolvePath("exported") }));
}

try {
  console.log(`Node ${process.version}, ${availableParallelism()} cores, scripted model`);
  for (const size of SIZES) {
    const dir = join(root, size.suite);
    writeInputs(dir, size);
    await timeCommands(dir, size);
    await timeLibrary(dir);
  }
} finally {
  const headers = SIZES.map((size) => `${size.packages} packages, ${size.scores} scores, ${size.suite}`);
  console.log(formatTerminalTable([["ms", ...headers], ...[...durationsMs].map(([name, ms]) => [name, ...ms])]));
  await model.close();
  rmSync(root, { recursive: true });
}
