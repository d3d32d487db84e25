import {
  formatConfidenceInterval,
  formatCountWithNoun,
  formatInteger,
  formatMeanReward,
  formatPercent,
  formatPercentagePoints,
  formatSignedNumber,
  formatTerminalTable,
  formatToolCallCounts,
  formatToolVersions,
  joinSectionsWithBlankLines,
  MISSING_VALUE,
} from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import { formatShellPath } from "../../util/shell.ts";
import type { BenchArm, BenchDifference, BenchMetric, BenchResult, BenchStatistics } from "../json-formats.ts";
import { joinLines } from "./lines.ts";

const MEAN_COLUMNS = ["Seconds", "Commands", "Tokens"];

/** The totals come last, so that they stay visible when the list of runs scrolls out of the terminal. */
export function formatBenchResult({ arms, k, note, runs, differences }: BenchResult): string {
  const header = ["Arm", "Passed", "Rate", "95% interval", `pass^${k}`, ...MEAN_COLUMNS];
  const scenarioRows = arms.flatMap(({ arm, scenarios }) =>
    scenarios.map(({ scenario, figures }) => [scenario, ...buildArmStatisticsRow(arm, figures)]),
  );
  const rowsByScenario = Map.groupBy(scenarioRows, ([scenario]) => scenario);
  return joinSectionsWithBlankLines(
    formatBenchEpisodeTable(runs),
    formatTerminalTable([["Scenario", ...header], ...[...rowsByScenario.values()].flat()]),
    arms.map(formatArmDetails).join("\n"),
    formatTerminalTable([header, ...arms.map(({ arm, overall }) => buildArmStatisticsRow(arm, overall))]),
    "Seconds, commands and tokens are means for one run, failed ones included. Set-up is not timed.",
    differences.length > 0 && formatArmDifferenceTable(differences),
    note,
  );
}

function formatBenchEpisodeTable(runs: BenchResult["runs"]): string {
  return formatTerminalTable([
    ["Arm", "Task", "Repeat", "Reward", "Outcome", ...MEAN_COLUMNS, "Failure"],
    ...runs.map((run) => [
      run.arm ?? MISSING_VALUE,
      run.task,
      run.repeat,
      formatMeanReward(run.reward),
      run.outcome,
      formatOneDecimal(run.seconds),
      run.commands,
      formatInteger(run.tokens),
      sanitizeToSingleLine(run.failureClass ?? run.error ?? "", 60),
    ]),
  ]);
}

function buildArmStatisticsRow(arm: string | null, statistics: BenchStatistics | null): string[] {
  if (!statistics) return [arm ?? MISSING_VALUE, "0 of 0", ...Array(6).fill(MISSING_VALUE)];
  const { passes, runs, passRate, interval, passK, seconds, commands, tokens } = statistics;
  return [
    arm ?? MISSING_VALUE,
    `${passes} of ${runs}`,
    formatPercent(passRate),
    formatConfidenceInterval(interval, formatPercent),
    formatPercent(passK),
    formatOneDecimal(seconds),
    formatOneDecimal(commands),
    formatInteger(tokens),
  ];
}

function formatArmDetails({ arm, harnessId, model, versions, toolCalls, voids, unfinished, dir }: BenchArm): string {
  const details = [
    `harness ${harnessId}`,
    model && `model ${sanitizeToSingleLine(model)}`,
    formatToolVersions(versions),
    Object.keys(toolCalls).length > 0 && `calls by tool: ${formatToolCallCounts(toolCalls)}`,
    voids > 0 && `${formatCountWithNoun(voids, "void run")} excluded`,
    unfinished && `unfinished: ${sanitizeToSingleLine(unfinished.reason)}`,
    `files in ${formatShellPath(dir)}`,
  ];
  return `${sanitizeToSingleLine(arm ?? "no arm")}: ${details.filter(Boolean).join("; ")}`;
}

function formatArmDifferenceTable(differences: BenchDifference[]): string {
  const rows = differences.map(({ a, b, scenarios, passRate, seconds, commands, tokens }) => [
    `${b} minus ${a}`,
    scenarios,
    formatDifferenceWithInterval(passRate, formatPercentagePoints),
    ...[seconds, commands].map((estimate) =>
      formatDifferenceWithInterval(estimate, (value) => formatSignedNumber(value, formatOneDecimal)),
    ),
    formatDifferenceWithInterval(tokens, formatSignedNumber),
  ]);
  const lacksInterval = differences.some(({ scenarios }) => scenarios < 2);
  return joinLines(
    `Paired differences with 95% intervals, each scenario counted once${lacksInterval ? " (an interval needs two)" : ""}:`,
    formatTerminalTable([["Arms", "Scenarios", "Pass rate, points", ...MEAN_COLUMNS], ...rows]),
  );
}

function formatDifferenceWithInterval(
  estimate: BenchDifference[BenchMetric],
  formatValue: (value: number) => string,
): string {
  if (!estimate) return MISSING_VALUE;
  return `${formatValue(estimate.difference)} (${formatConfidenceInterval(estimate.interval, formatValue)})`;
}

function formatOneDecimal(value: number): string {
  return value.toFixed(1);
}
