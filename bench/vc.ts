// Measures the time to set up and grade each pilot scenario, and to list a suite.
//   node bench/vc.ts [ARM]
// "environment" is the total for an episode, including sandboxes, the tool's setup and cleanup.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { median } from "simple-statistics";
import { loadArm } from "../recipe/arm/arm.ts";
import { createVcScenarioInstance } from "../recipe/vc/catalog.ts";
import { createVcTask } from "../recipe/vc/environment.ts";
import { createVcSuite } from "../recipe/vc/suite.ts";
import { PILOT_SCENARIO_NAMES, RepositoryFixture } from "../test/support/repository.ts";

const RUN_COUNT = 15;
const arm = await loadArm(process.argv[2] ?? "git");
const scratchDir = mkdtempSync(join(tmpdir(), "lorimer-bench-"));
const signal = new AbortController().signal;

async function measureDuration<T>(callback: () => T | Promise<T>): Promise<[number, T]> {
  const startTime = performance.now();
  const result = await callback();
  return [performance.now() - startTime, result];
}

/** The median of RUN_COUNT, after one run to warm up. */
async function measureMedian(measure: () => Promise<number>): Promise<number> {
  const times = [];
  for (let run = 0; run <= RUN_COUNT; run++) times.push(await measure());
  return Number(median(times.slice(1)).toFixed(1));
}

const [listingMs] = await measureDuration(() => createVcSuite("vc", 0));
const rows: Record<string, Record<string, number>> = {};
for (const pilot of PILOT_SCENARIO_NAMES) {
  const instance = createVcScenarioInstance("vc", `${pilot}-1`, 0);
  const solved = (await new RepositoryFixture(instance, arm.writers[0]).start()).solve();
  const measureSetup = async () => {
    const root = mkdtempSync(join(scratchDir, "root-"));
    return (
      await measureDuration(() => instance.createRepository(root).then(() => instance.applyUncommittedChanges(root)))
    )[0];
  };
  const measureEnvironment = async () => {
    const options = { arm, guide: arm.guide, sandbox: null, scratchDir, signal };
    const [openingMs, environment] = await measureDuration(() => createVcTask(instance).openEnvironment(options));
    await environment.runReferenceSolution(signal);
    const [gradingMs, { reward, report }] = await measureDuration(() => environment.grade(signal));
    if (reward !== 1) throw new Error(`${pilot}: ${report}`);
    return openingMs + gradingMs + (await measureDuration(() => environment.close()))[0];
  };
  rows[pilot] = {
    "set up": await measureMedian(measureSetup),
    grade: await measureMedian(async () => (await measureDuration(() => solved.grade()))[0]),
    environment: await measureMedian(measureEnvironment),
  };
  solved.remove();
}
rmSync(scratchDir, { recursive: true });
console.log(`${arm.name} arm, milliseconds, median of ${RUN_COUNT}`);
console.table(rows);
console.log(`listing the vc suite, cold: ${listingMs.toFixed(0)} ms`);
