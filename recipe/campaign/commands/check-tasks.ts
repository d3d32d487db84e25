import pLimit from "p-limit";
import { type Harness, NOP, ORACLE } from "../../harness/harness.ts";
import { withTempDirectory } from "../../sandbox/temp-directory.ts";
import type { TaskInfo } from "../../task/task.ts";
import { VoidError } from "../../util/errors.ts";
import { assertRunCanStart } from "../preflight.ts";
import { type RunConfig, type RunOptions, resolveRunConfig } from "../run-config.ts";

export interface TaskCheck {
  name: string;
  ok: boolean;
  /** The rewards; null when the episode was void. */
  oracle: number | null;
  nop: number | null;
  problem: string | null;
}

/** Proves for each task that the reference passes and that doing nothing fails. Calls no model. */
export async function checkTaskValidity(options: RunOptions): Promise<TaskCheck[]> {
  const config = await resolveRunConfig(options, [ORACLE, NOP]);
  await assertRunCanStart(config, config.suite.all);
  return withTempDirectory((scratchDir) => runOracleAndNopChecks(config, scratchDir));
}

async function runOracleAndNopChecks(
  { suite, runner, settings, signal }: RunConfig,
  scratchDir: string,
): Promise<TaskCheck[]> {
  const limit = pLimit(settings.workers);
  const runEpisodeWithoutModel = (harness: Harness, task: TaskInfo) =>
    limit(() => runner.runEpisode(harness, task, { gateway: null, scratchDir, repeat: 0, signal, tags: {} })).catch(
      (error) => {
        if (!(error instanceof VoidError)) throw error;
        return { reward: null, report: error.message, error: null };
      },
    );
  const checks = suite.all.map(async (task): Promise<TaskCheck> => {
    const [oracle, nop] = await Promise.all([runEpisodeWithoutModel(ORACLE, task), runEpisodeWithoutModel(NOP, task)]);
    const problem = [
      (oracle.reward ?? 0) < 1 &&
        `the reference does not pass: ${[oracle.error, oracle.report].filter(Boolean).join("\n")}`,
      nop.reward === null && `the initial state cannot be graded: ${nop.report}`,
      (nop.reward ?? 0) >= 1 && "doing nothing passes",
    ].find(Boolean);
    return { name: task.name, ok: !problem, oracle: oracle.reward, nop: nop.reward, problem: problem || null };
  });
  try {
    return await Promise.all(checks);
  } finally {
    await Promise.allSettled(checks);
  }
}
