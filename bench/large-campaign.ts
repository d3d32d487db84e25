/**
 * Times the commands on a large campaign, and a step's commit as the campaign grows. The scores are
 * simulated; the store, the search and the CLI are the real ones. Build first.
 *
 *   node bench/large-campaign.ts [CANDIDATES [PAGE]]
 *
 * Each of the 500 candidates has 200 episodes. PAGE keeps the HTML report.
 */
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { median } from "simple-statistics";
import { writeDirectoryFiles } from "../recipe/harness/directory.ts";
import { CampaignStore } from "../recipe/store/store.ts";
import { listCampaignDirectories } from "../recipe/store/work-directory.ts";
import { formatTerminalTable, type TableCell } from "../recipe/util/format.ts";
import { resolvePackagePath } from "../recipe/util/package-path.ts";
import { CHROMIUM_PATH, launchBrowser } from "../test/support/browser.ts";
import { createNumberedNames, runSimulatedCampaign } from "../test/support/recorded-campaign.ts";

const CANDIDATES = Number(process.argv[2] ?? 500);
const TASK_COUNT = 50;
const RUN_COUNT = 5;
const COMMIT_COUNT = 9;

const cwd = mkdtempSync(join(tmpdir(), "lorimer-large-"));
const runCli = (...args: string[]) =>
  execa(process.execPath, [resolvePackagePath("dist/recipe/cli/main.js"), ...args], {
    cwd,
    env: { LORIMER_WORK: join(cwd, "work") },
  });

try {
  const directory = await createEmptyCampaign("work");
  await appendCandidates(
    directory,
    Array.from({ length: CANDIDATES }, (_, index) => 0.3 + (0.5 * index) / CANDIDATES),
  );
  const html = resolve(process.argv[3] ?? join(cwd, "report.html"));
  // The budget is used up, so a resume opens the campaign, replays its search, and stops.
  let runs = 0;
  const resumeCampaign = () =>
    runCli("resume", directory, `--iterations=${CANDIDATES}`, `--max-episodes=${1e9 + runs++}`);
  const rows = [
    ["resume", await measureMedianMs(resumeCampaign)],
    ["status", await measureMedianMs(() => runCli("status"))],
    ["report", await measureMedianMs(() => runCli("report", directory))],
    ["report --json", await measureMedianMs(() => runCli("report", directory, "--json"))],
    ["report --html", await measureMedianMs(() => runCli("report", directory, "--html", html))],
    ["the page, loaded in Chromium", CHROMIUM_PATH ? await timePageLoad(html) : "-"],
  ];
  const [{ episodes, candidates }] = JSON.parse((await runCli("status", "--json")).stdout);
  const size = (statSync(html).size / 1e6).toFixed(1);
  console.log(`${episodes} simulated episodes, ${candidates} candidates, a page of ${size} MB`);
  console.log(formatTerminalTable([["", "Median ms"], ...rows, ...(await timeStepCommits(directory))]));
} finally {
  rmSync(cwd, { recursive: true, force: true });
}

/** Creates an empty campaign through the CLI, so that the CLI can resume it. */
async function createEmptyCampaign(work: string): Promise<string> {
  const verifier = "echo 0 >/logs/verifier/reward.txt\n";
  const files = { "instruction.md": "Wait.\n", "task.toml": "", "tests/test.sh": verifier };
  for (const task of createNumberedNames("task", TASK_COUNT)) {
    const entries = Object.entries(files).map(([path, text]) => [path, Buffer.from(text)] as const);
    writeDirectoryFiles(join(cwd, "tasks", task), new Map(entries));
  }
  const flags = "--strategy full --holdout 0 --verdict-repeats 0 --iterations 0".split(" ");
  await runCli("--demo", "--tasks-root", "tasks", "--work", work, ...flags);
  return listCampaignDirectories(join(cwd, work))[0] as string;
}

/** Adds a step for each of `passRates`. Returns the milliseconds of the last step's commit. */
async function appendCandidates(directory: string, passRates: number[]): Promise<number> {
  const store = CampaignStore.open(directory, (text) => text);
  let durationMs = 0;
  await runSimulatedCampaign(store, {
    passRates: [...Array(store.getCampaignCounts().candidates), ...passRates],
    text: "A line of a prompt that the candidate adds.\n".repeat(20),
    heldOut: [],
    async commitStep(step) {
      durationMs = await measureDurationMs(() => store.commitStep(step));
    },
  });
  store.close();
  return durationMs;
}

/** Alternates the same losing step between a small and the `large` campaign, so that machine load affects both equally. */
async function timeStepCommits(large: string): Promise<TableCell[][]> {
  const small = await createEmptyCampaign("small");
  await appendCandidates(small, [0.5]);
  const times: [number[], number[]] = [[], []];
  for (let run = 0; run < COMMIT_COUNT; run++) {
    times[0].push(await appendCandidates(small, [0]));
    times[1].push(await appendCandidates(large, [0]));
  }
  return [
    ["a step's commit, at about 1,000 episodes", Math.round(median(times[0]))],
    ["a step's commit", Math.round(median(times[1]))],
  ];
}

async function timePageLoad(html: string): Promise<number> {
  const browser = await launchBrowser();
  try {
    return await measureMedianMs(async () => {
      const page = await browser.newPage();
      await page.goto(pathToFileURL(html).href);
      await page.screenshot();
      await page.close();
    });
  } finally {
    await browser.close();
  }
}

async function measureMedianMs(operation: () => Promise<unknown>): Promise<number> {
  const times = [];
  for (let run = 0; run < RUN_COUNT; run++) times.push(await measureDurationMs(operation));
  return Math.round(median(times));
}

async function measureDurationMs(operation: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await operation();
  return performance.now() - startMs;
}
