import { assertEvaluationCanStart, compare, type EvaluateOptions, evaluate } from "../../campaign/commands/evaluate.ts";
import type { Evaluation } from "../../campaign/commands/evaluation.ts";
import { buildBenchResult } from "../../report/bench-result.ts";
import { formatBenchResult } from "../../report/terminal/bench.ts";
import { formatEvaluation } from "../../report/terminal/evaluation.ts";
import { formatHarnessComparison } from "../../report/terminal/summary.ts";
import { PauseError } from "../../util/errors.ts";
import { type CommandFlags, getSingleArmFlagValue, listDistinctArmFlagValues } from "../command-flags.ts";
import { printArmResults, printResultAsJsonOrText, runWithProgress } from "../output.ts";

export async function evaluateHarness({ arm, json, ...options }: CommandFlags<{ harness: string }>): Promise<void> {
  const evaluations = await evaluateArms(listDistinctArmFlagValues(arm), options);
  printArmResults(json, evaluations, formatEvaluation);
  assertEvaluationsScored(evaluations);
}

export async function benchmarkArms(flags: CommandFlags<{ harness?: string; new?: boolean }>): Promise<void> {
  const { arm, json, harness = "vanilla", new: forceNew, ...options } = flags;
  const evaluations = await evaluateArms(listDistinctArmFlagValues(arm), { ...options, harness, reuse: !forceNew });
  printResultAsJsonOrText(json, buildBenchResult(evaluations), formatBenchResult);
  assertEvaluationsScored(evaluations);
}

export async function compareHarnesses({ arm, json, ...options }: CommandFlags, a: string, b: string): Promise<void> {
  const comparison = await runWithProgress((onEvent) =>
    compare({ ...options, arm: getSingleArmFlagValue(arm), a, b, onEvent }),
  );
  printResultAsJsonOrText(json, comparison, () => formatHarnessComparison(comparison, a, b));
}

/** Evaluates `arms` sequentially, and stops after one that pauses. Checks all of them before spending anything. */
async function evaluateArms(arms: (string | undefined)[], options: EvaluateOptions): Promise<Evaluation[]> {
  for (const arm of arms.slice(1)) await assertEvaluationCanStart({ ...options, arm });
  const evaluations: Evaluation[] = [];
  for (const arm of arms) {
    evaluations.push(await runWithProgress((onEvent) => evaluate({ ...options, arm, onEvent })));
    if (evaluations.at(-1)?.unfinished?.kind === "paused") break;
  }
  return evaluations;
}

function assertEvaluationsScored(evaluations: Evaluation[]): void {
  for (const { unfinished, mean } of evaluations) {
    if (unfinished?.kind === "paused") throw new PauseError(`${unfinished.reason}\nThe same command continues it.`);
    if (mean === null && !unfinished) throw new Error("no episode could be scored");
  }
}
