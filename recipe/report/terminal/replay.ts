import type { Replay } from "../../campaign/commands/replay.ts";
import { formatConfidenceInterval, formatTerminalTable } from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import { joinLines } from "./lines.ts";

export function formatScoreHistoryReplay({ history, rule, baseline, decisions, served }: Replay): string {
  const formatReward = (value: number) => value.toFixed(3);
  return joinLines(
    `${history ? `History ${sanitizeToSingleLine(history)}` : "The history"}, by the rule of ${rule}: iteration ${served} is served.`,
    formatTerminalTable([
      ["Iteration", "Mean", "Against", "Difference, 95%", "Decision", "Reason"],
      [baseline.iteration, formatReward(baseline.mean), "", "", "baseline", ""],
      ...decisions.map(({ iteration, mean, incumbent, interval, kind, reason }) => [
        iteration,
        formatReward(mean),
        incumbent,
        interval ? formatConfidenceInterval(interval, formatReward) : "",
        kind,
        reason,
      ]),
    ]),
  );
}
