import {
  formatCountWithNoun,
  formatDuration,
  formatInteger,
  formatMeanReward,
  formatTruncatedNameList,
} from "../../util/format.ts";
import type { CampaignReport, EpisodeExample } from "../json-formats.ts";
import {
  createCodeBlock,
  createReportSection,
  createTableBlock,
  createTextBlock,
  type DocumentSection,
  type SectionChild,
} from "./blocks.ts";

/** Builds the sections on failed search episodes: counts by class, commit graphs and example trajectories. */
export function buildFailureSections(campaign: CampaignReport): SectionChild[] {
  const { failing, passing } = campaign.contrast;
  if (!failing && !passing) return [];
  const columns = [
    createReportSection("Failing", buildEpisodeExampleBlocks(failing, campaign)),
    createReportSection("Passing", buildEpisodeExampleBlocks(passing, campaign)),
  ];
  return [
    createReportSection("Failure classes", buildFailureClassBlocks(campaign)),
    campaign.graphs.length > 0 && createReportSection("Commit graphs", buildCommitGraphSections(campaign)),
    createReportSection("Trajectories", [{ kind: "columns", columns }]),
  ];
}

function buildFailureClassBlocks(campaign: CampaignReport): SectionChild[] {
  const { failures, seed, served } = campaign;
  if (failures.length === 0) return ["No search episode failed."];
  const rows = failures.map((failure) => [
    failure.name,
    formatInteger(failure.episodes),
    `${formatInteger(failure.seed)} of ${formatInteger(seed.episodes)}`,
    `${formatInteger(failure.served)} of ${formatInteger(served.episodes)}`,
    formatTruncatedNameList(failure.tasks, 3),
  ]);
  return [
    failures.length > 1 && { kind: "chart", type: "failures", campaign },
    createTableBlock(["Class", "Episodes", "Of the seed", "Of the served", "On"], rows),
    createTextBlock("Counts of search episodes. Harnesses did not run each task equally often.", "note"),
  ];
}

function buildCommitGraphSections(campaign: CampaignReport): DocumentSection[] {
  return campaign.graphs.map(({ name, task, harnessId, report, expected, actual }, index) =>
    createReportSection(
      name,
      [
        `${task}, run by ${formatHarnessName(harnessId, campaign)}.`,
        createCodeBlock(report, "verifier"),
        expected === actual && createTextBlock("The graphs agree: the failure has another cause.", "note"),
        { kind: "columns", columns: [createCodeBlock(expected, "expected"), createCodeBlock(actual, "actual")] },
      ],
      { preview: task, isOpen: index === 0 },
    ),
  );
}

function buildEpisodeExampleBlocks(example: EpisodeExample | null, campaign: CampaignReport): SectionChild[] {
  if (!example) return ["There is none."];
  const { task, harnessId, reward, outcome, commands, tokens, seconds, error, report, entries } = example;
  const usage = `${formatCountWithNoun(commands, "command")}, ${formatCountWithNoun(tokens, "token")}, ${formatDuration(seconds)}`;
  return [
    `${task}, run by ${formatHarnessName(harnessId, campaign)}: reward ${formatMeanReward(reward)}, ${outcome}; ${usage}.`,
    error && createCodeBlock(error, "error"),
    report.trim() && createCodeBlock(report, "verifier"),
    ...entries.map(({ text, label }) => createCodeBlock(text, label)),
  ];
}

function formatHarnessName(harnessId: string, { seedId, servedId }: CampaignReport): string {
  return harnessId === seedId ? "the seed" : harnessId === servedId ? "the served harness" : harnessId;
}
