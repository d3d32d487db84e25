import type { EvaluatedEpisode, Evaluation } from "../../campaign/commands/evaluation.ts";
import { SCRIPTED_NOTE } from "../../store/summary.ts";
import {
  formatCountWithNoun,
  formatInteger,
  formatMeanReward,
  formatTerminalTable,
  formatUsd,
  joinSectionsWithBlankLines,
  MISSING_VALUE,
} from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import { formatShellPath } from "../../util/shell.ts";
import { computeMean, computeSum } from "../../util/statistics.ts";
import { groupByTask, isEpisodeScored } from "../episode-statistics.ts";
import { joinLines } from "./lines.ts";

export function formatEvaluation({ episodes, unfinished, mean, harnessId, scripted, dir }: Evaluation): string {
  const scored = episodes.filter(isEpisodeScored);
  const voidCount = episodes.length - scored.length;
  const firstError = episodes.find(({ error }) => error);
  const tokenCount = computeSum(scored.map(({ tokens }) => tokens));
  const prices = scored.map(({ usd }) => usd);
  const totalUsd = prices.every((usd) => usd !== null) ? computeSum(prices) : null;
  const rows = [...groupByTask(episodes)].map(buildTaskEvaluationRow);
  return joinSectionsWithBlankLines(
    formatTerminalTable([["Task", "Reward", "Episodes", "Tokens each", "Failures"], ...rows]),
    joinLines(
      mean === null
        ? "No episode was scored."
        : `Mean reward ${formatMeanReward(mean)} over ${formatCountWithNoun(scored.length, "episode")} of harness ${harnessId}.`,
      voidCount > 0 && `${formatCountWithNoun(voidCount, "void episode")} excluded from the mean.`,
      unfinished && `Unfinished: ${sanitizeToSingleLine(unfinished.reason)}`,
      firstError?.error &&
        `First error, on ${sanitizeToSingleLine(firstError.task)}: ${sanitizeToSingleLine(firstError.error, 300)}`,
      tokenCount > 0 &&
        `Cost of the scored episodes: ${formatCountWithNoun(tokenCount, "token")}, ${formatUsd(totalUsd)}.`,
      scripted && SCRIPTED_NOTE,
      `Trajectories and verifier reports: ${formatShellPath(dir)}`,
    ),
  );
}

function buildTaskEvaluationRow([task, episodes]: [string, EvaluatedEpisode[]]): string[] {
  const scored = episodes.filter(isEpisodeScored);
  const formatEpisodeMetricMean = (key: "reward" | "tokens", formatValue: (value: number) => string) =>
    scored.length > 0 ? formatValue(computeMean(scored.map((episode) => episode[key]))) : MISSING_VALUE;
  const failures = episodes.flatMap(({ outcome, failureClass }) => [outcome !== "finished" && outcome, failureClass]);
  return [
    task,
    formatEpisodeMetricMean("reward", formatMeanReward),
    formatInteger(scored.length),
    formatEpisodeMetricMean("tokens", formatInteger),
    [...new Set(failures)].filter(Boolean).join(", "),
  ];
}
