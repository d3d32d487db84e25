import { formatCandidateStatus } from "../search/candidate-status.ts";
import type { MeanScores } from "../search/population.ts";
import type { Step } from "../search/step.ts";
import { formatMarkdownTable, joinParagraphs } from "../util/markdown.ts";
import { truncateToSingleLine } from "../util/truncate.ts";
import {
  type CandidateHistory,
  compareTaskScoresWithParent,
  computeMeanBy,
  type HistoryIndex,
} from "./history-index.ts";

/** A smaller difference between mean rewards is rounding error. */
const EPSILON = 1e-9;

export function renderPopulationTable(candidates: readonly CandidateHistory[], historyIndex: HistoryIndex): string {
  const rows = candidates.map((candidate) => {
    const scores = Object.values(candidate.tasks);
    const lead = computeMeanBy(compareTaskScoresWithParent(candidate, historyIndex), ({ gain }) => gain);
    return [
      candidate.id,
      candidate.parentId ?? "-",
      formatCandidateStatus(candidate, historyIndex.servedId),
      computeMeanBy(scores, (score) => score.reward)?.toFixed(2) ?? "-",
      lead === null ? "-" : `${lead > -EPSILON ? "+" : "-"}${Math.abs(lead).toFixed(2)}`,
      computeMeanBy(scores, (score) => score.tokens)?.toFixed(0) ?? "-",
      `${candidate.samples.length} on ${scores.length}`,
      truncateToSingleLine(candidate.parentId === null ? candidate.reason : candidate.hypothesis, 200),
    ];
  });
  const header = ["Id", "Parent", "Fate", "Reward", "Over parent", "Tokens", "Episodes on tasks", "Hypothesis"];
  return joinParagraphs(
    "Reward and tokens are means over the tasks that a harness ran, which differ between harnesses. " +
      '"Over parent" compares the reward on the tasks that both ran.',
    formatMarkdownTable(header, rows),
  );
}

export function renderScoresTsv(tasks: readonly string[], { candidates }: HistoryIndex): string {
  const columns = [...candidates.values()];
  const rows = tasks.map((task) => [task, ...columns.map((candidate) => formatScoreCell(candidate.tasks[task]))]);
  return [["task", ...candidates.keys()], ...rows].map((row) => `${row.join("\t")}\n`).join("");
}

function formatScoreCell(score: MeanScores | undefined): string {
  return score ? `${score.reward.toFixed(2)} (${score.episodes})` : "-";
}

/** Lists the tasks on which an edit did better and worse than its parent. */
export function renderParentComparison(candidate: CandidateHistory, historyIndex: HistoryIndex): string {
  const comparisons = compareTaskScoresWithParent(candidate, historyIndex);
  const renderImprovedOrRegressedTasks = (sign: number) => {
    const changed = comparisons.filter(({ gain }) => sign * gain > EPSILON);
    const lines = changed.map(
      ({ task, before, after }) => `- ${task}: ${formatScoreCell(before)} to ${formatScoreCell(after)}`,
    );
    return lines.join("\n") || "None.";
  };
  const formatMeanTokens = (side: "before" | "after") =>
    computeMeanBy(comparisons, (comparison) => comparison[side].tokens)?.toFixed(0);
  if (comparisons.length === 0) return "It has run no task that its parent ran.";
  return joinParagraphs(
    `On the ${comparisons.length} tasks that both ran, tokens per episode went from ` +
      `${formatMeanTokens("before")} to ${formatMeanTokens("after")}. Below: mean reward (episodes).`,
    "### Fixed",
    renderImprovedOrRegressedTasks(1),
    "### Broke",
    renderImprovedOrRegressedTasks(-1),
  );
}

/** Returns one section for each rejected proposal, in order. */
export function renderRejectedProposals(history: readonly Step[]): string[] {
  return history.flatMap(({ proposal }) => {
    if (proposal?.kind !== "rejected") return [];
    const name = proposal.attempt === null ? "A submitted harness" : `Attempt ${proposal.attempt}`;
    return joinParagraphs(
      `### ${name}, from ${proposal.parentId}: ${proposal.problem}`,
      `Reason: ${proposal.reason}`,
      proposal.hypothesis && `Hypothesis: ${proposal.hypothesis}`,
    );
  });
}
