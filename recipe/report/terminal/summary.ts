import { formatCandidateStatus } from "../../search/candidate-status.ts";
import type { Verdict } from "../../search/verdict.ts";
import { SCRIPTED_NOTE, type Summary } from "../../store/summary.ts";
import {
  formatCountWithNoun,
  formatInteger,
  formatTerminalTable,
  joinSectionsWithBlankLines,
} from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import { formatShellPath } from "../../util/shell.ts";
import { buildCostTableRows } from "../cost.ts";
import {
  describeCampaignVerdict,
  describeHarnessComparison,
  formatCampaignState,
  formatCampaignTitle,
  formatExcludedTasks,
  type VerdictDescription,
} from "../wording.ts";
import { formatIndentedList, joinLines } from "./lines.ts";

/** The summary lists this many of the latest candidates, and the served one. */
const MAX_LISTED_CANDIDATES = 10;

/** Formats the final output of the campaign in `directory`. `commandName` invokes the CLI, such as `./run.sh`. */
export function formatCampaignSummary(summary: Summary, directory: string, commandName: string): string {
  const { episodes } = summary;
  const voidText = episodes.void > 0 ? `, and ${formatInteger(episodes.void)} void` : "";
  return joinSectionsWithBlankLines(
    `${formatCampaignTitle(summary)}: ${formatCampaignState(summary)}`,
    formatCandidateList(summary),
    formatExcludedTasks(summary.setAside),
    `${formatTerminalTable(buildCostTableRows(summary))}\n${formatCountWithNoun(episodes.total, "scored episode")}${voidText}.`,
    formatVerdictDescription(describeCampaignVerdict(summary), summary.scripted),
    formatSuggestedNextCommands(summary, formatShellPath(directory), commandName),
  );
}

/** Formats the result of `compare a b`. */
export function formatHarnessComparison(comparison: Verdict & { scripted: boolean }, a: string, b: string): string {
  return formatVerdictDescription(
    describeHarnessComparison(comparison, sanitizeToSingleLine(a), sanitizeToSingleLine(b)),
    comparison.scripted,
  );
}

function formatVerdictDescription({ headline, notes }: VerdictDescription, isScripted: boolean): string {
  return formatIndentedList(headline, ...notes, isScripted && SCRIPTED_NOTE);
}

function formatCandidateList({ candidates, rejected, servedId }: Summary): string {
  const listed = candidates.filter(
    ({ id }, index) => id === servedId || index >= candidates.length - MAX_LISTED_CANDIDATES,
  );
  const omittedCount = candidates.length - listed.length;
  const lastRejection = rejected.at(-1);
  return joinLines(
    ...listed.map((candidate) =>
      formatIndentedList(
        `${candidate.id}  ${formatCandidateStatus(candidate, servedId)}: ${sanitizeToSingleLine(candidate.reason, 200)}`,
        sanitizeToSingleLine(candidate.hypothesis, 76),
      ),
    ),
    omittedCount > 0 && `${formatCountWithNoun(omittedCount, "earlier candidate")} omitted: see the report.`,
    lastRejection &&
      `${formatCountWithNoun(rejected.length, "proposal")} rejected, the last as ${lastRejection.problem}: ${sanitizeToSingleLine(lastRejection.reason, 200)}`,
  );
}

function formatSuggestedNextCommands(
  { state, servedId, seedId, verdict }: Summary,
  path: string,
  commandName: string,
): string {
  const needsResume = state !== "finished" && state !== "running";
  const shouldExport = !needsResume && servedId !== seedId && verdict?.result !== "worse";
  return formatIndentedList(
    "Next:",
    needsResume && `${commandName} resume ${path}`,
    `${commandName} report ${path} --html report.html`,
    shouldExport && `${commandName} export ${path} --out harness-${servedId}`,
  );
}
