import { findHarnessEncodingProblems } from "../harness/harness.ts";
import { isOracleOrNopHarness } from "../harness/load.ts";
import { withTempDirectory } from "../sandbox/temp-directory.ts";
import type { TaskInfo } from "../task/task.ts";
import { assertNoProblems } from "../util/errors.ts";
import type { RunConfig } from "./run-config.ts";

/** Lists, without duplicates, all that prevents a run on `tasks`. */
export async function findPreflightProblems(
  config: RunConfig,
  tasks: readonly TaskInfo[],
  { isStored = false } = {},
): Promise<string[]> {
  const { runner, settings, armProblems, signal } = config;
  // The harnesses and tasks of a stored run were validated when it started.
  const harnesses = isStored ? [] : config.harnesses;
  const taskProblems = isStored ? [] : tasks.flatMap((task) => task.findTaskFormatProblems?.() ?? []);
  const encodingProblems =
    runner.usesGateway || settings.directAccess ? harnesses.flatMap(findHarnessEncodingProblems) : [];
  const validations = harnesses
    .filter((harness) => !isOracleOrNopHarness(harness))
    .map(async (harness) => {
      const problem = await withTempDirectory((scratchDir) => runner.validateHarness(harness, { scratchDir, signal }));
      return problem === null ? [] : [`harness ${harness.id} cannot run: ${problem}`];
    });
  const runnerProblems = await Promise.all([runner.findProblems(tasks, signal), ...validations]);
  return [...new Set([...armProblems, ...taskProblems, ...encodingProblems, ...runnerProblems.flat()])];
}

export async function assertRunCanStart(...args: Parameters<typeof findPreflightProblems>): Promise<void> {
  assertNoProblems(await findPreflightProblems(...args));
}
