// Text that the terminal, the reports and the exports share.
import type { DifferenceEstimate, Verdict } from "../search/verdict.ts";
import type { Summary } from "../store/summary.ts";
import {
  formatConfidenceInterval,
  formatCountWithNoun,
  formatInteger,
  formatMeanReward,
  formatPercentagePoints,
  formatSignedNumber,
  formatTruncatedNameList,
} from "../util/format.ts";
import { sanitizeToSingleLine } from "../util/sanitize.ts";

export interface VerdictDescription {
  /** One self-contained sentence. */
  headline: string;
  /** Details and caveats. */
  notes: string[];
}

const COST_WORDING = {
  better: { label: "Cheaper", headlineSuffix: "; it uses fewer tokens" },
  worse: { label: "More expensive", headlineSuffix: "; it uses more tokens" },
  inconclusive: { label: "No clear change in cost", headlineSuffix: "" },
};

const NO_VERDICT_REASONS = {
  off: "it is turned off (--verdict-repeats 0)",
  cap: "the caps left no room for it",
  "set-aside": "none of its tasks could be scored",
};

export function formatCampaignTitle({ campaignId, arm }: Summary): string {
  return `Campaign ${campaignId}${arm ? `, arm ${sanitizeToSingleLine(arm)}` : ""}`;
}

/** For example, "paused (the endpoint answered 401)". */
export function formatCampaignState({ state, reason }: Summary): string {
  return reason && reason !== state ? `${state} (${sanitizeToSingleLine(reason, 400)})` : state;
}

/** Returns false if `tasks` is empty. */
export function formatExcludedTasks(tasks: readonly string[]): string | false {
  return tasks.length > 0 && `Set aside, as they could not be scored: ${formatTruncatedNameList(tasks)}.`;
}

export function formatRewardGain({ difference, interval }: DifferenceEstimate): string {
  return `${formatPercentagePoints(difference)} points (95% interval ${formatConfidenceInterval(interval, formatPercentagePoints)})`;
}

/** Describes the harness named `b` relative to the one named `a`. `taskNoun` is singular, such as "held-out task". */
export function describeHarnessComparison(
  verdict: Verdict,
  a: string,
  b: string,
  taskNoun = "task",
): VerdictDescription {
  const { result, means, tasks, families, beyond, cost, episodesToSettle } = verdict;
  const conclusion = {
    better: `Better: ${b} beats ${a}`,
    worse: `Worse: ${b} loses to ${a}`,
    inconclusive: `Inconclusive: ${b} cannot be told from ${a} in reward`,
  }[result];
  const { label, headlineSuffix } = COST_WORDING[cost.result];
  const notes = [
    `Mean reward ${formatMeanReward(means.b)} against ${formatMeanReward(means.a)}, in ${formatCountWithNoun(verdict.episodes, "paired episode")}.`,
    `${label}: ${formatSignedNumber(cost.difference)} tokens an episode (95% interval ${formatConfidenceInterval(cost.interval, formatSignedNumber)}).`,
    episodesToSettle !== null &&
      `About ${formatInteger(Number(episodesToSettle.toPrecision(2)))} episodes would make it conclusive.`,
    `It applies to ${tasks.length === 1 ? "this task" : "these tasks"} only: ${formatTruncatedNameList(tasks)}.`,
    beyond &&
      `For other ${families < tasks.length ? `scenarios like these ${families}` : "tasks like these"}: ${beyond.result}, ${formatRewardGain(beyond)}.`,
    formatExcludedTasks(verdict.setAside),
  ];
  return {
    headline: `${conclusion} on ${formatCountWithNoun(tasks.length, taskNoun)}, ${formatRewardGain(verdict)}${headlineSuffix}.`,
    notes: notes.filter((note) => typeof note === "string"),
  };
}

/** Describes the campaign's verdict, or the reason that it has none. */
export function describeCampaignVerdict(summary: Summary): VerdictDescription {
  const { verdict } = summary;
  if (!verdict) return { headline: `No verdict: ${explainMissingVerdict(summary)}.`, notes: [] };
  const { on, uses, familiar } = verdict;
  const { headline, notes } = describeHarnessComparison(verdict, "the seed", "the served harness", `${on} task`);
  const allNotes = [
    on === "search" &&
      "No task was held out: these are fresh episodes on the search tasks, which cannot show that a gain carries over to others.",
    uses > 1 && `These tasks have now served ${uses} verdicts, and each use makes a false positive likelier.`,
    ...notes,
    familiar &&
      `On fresh instances of the searched scenarios, which decide nothing: ${familiar.result}, ${formatRewardGain(familiar)}.`,
  ];
  return { headline, notes: allNotes.filter((note) => typeof note === "string") };
}

function explainMissingVerdict({ state, servedId, seedId, candidates, noVerdict }: Summary): string {
  if (state === "running") return "the campaign is still running";
  if (servedId !== seedId) {
    const reason = noVerdict ? NO_VERDICT_REASONS[noVerdict] : "the campaign stopped before it";
    return `${reason}, so the served harness's gain is unconfirmed`;
  }
  if (state !== "finished") return "the campaign stopped before any candidate had won a gate";
  return `${candidates.length > 0 ? "no candidate won a gate" : "there was no candidate"}, so the seed is still served`;
}
