import type { Summary } from "../../store/summary.ts";
import {
  formatCountWithNoun,
  formatInteger,
  formatMeanReward,
  formatToolVersions,
  MISSING_VALUE,
} from "../../util/format.ts";
import { buildCostTableRows, formatTotalCost } from "../cost.ts";
import type { CampaignReport, ReportData } from "../json-formats.ts";
import { describeCampaignVerdict, formatCampaignState, formatCampaignTitle, formatRewardGain } from "../wording.ts";
import {
  createReportSection,
  createTableBlock,
  createTextBlock,
  type DocumentSection,
  type SectionChild,
} from "./blocks.ts";
import { buildFailureSections } from "./failure-sections.ts";
import { buildSearchReportSections } from "./search-sections.ts";

export function buildReportDocument({ campaigns, note }: ReportData): DocumentSection {
  const warning = note && createTextBlock(note, "warning");
  const sections = campaigns.map((campaign) =>
    createReportSection(formatCampaignTitle(campaign), [
      campaigns.length === 1 && warning,
      buildVerdictSection(campaign),
      ...buildSearchReportSections(campaign),
      ...buildFailureSections(campaign),
      buildCostSection(campaign),
      buildSetupSection(campaign),
    ]),
  );
  if (sections[0] && sections.length === 1) return sections[0];
  return createReportSection(`${campaigns.length} campaigns`, [
    warning,
    buildArmComparisonSection(campaigns),
    ...sections,
  ]);
}

/** Builds the verdict's headline and notes, with `chart` between them. */
export function buildVerdictBlocks(summary: Summary, chart?: SectionChild): SectionChild[] {
  const { headline, notes } = describeCampaignVerdict(summary);
  return [
    { kind: "verdict", headline, result: summary.verdict?.result },
    summary.state !== "finished" && `This campaign is unfinished: ${formatCampaignState(summary)}.`,
    chart,
    notes.length > 0 && { kind: "list", items: notes },
  ];
}

export function buildCostSection(summary: Summary): DocumentSection {
  const { total, void: voidCount, ...countByPhase } = summary.episodes;
  const breakdown = Object.entries(countByPhase).flatMap(([phase, count]) =>
    count > 0 ? `${formatInteger(count)} ${phase}` : [],
  );
  return createReportSection("Cost", [
    { kind: "table", rows: buildCostTableRows(summary) },
    `${formatCountWithNoun(total, "scored episode")}${total > 0 ? ` (${breakdown.join(", ")})` : ""}, ${formatInteger(voidCount)} void, and ${formatCountWithNoun(summary.proposerCalls, "proposal")}.`,
  ]);
}

export function buildSetupSection(summary: Summary): DocumentSection {
  const { suite, model, proposerModel, proposerCalls, candidates, strategy, objective, seedId, servedId } = summary;
  const items = [
    `State: ${formatCampaignState(summary)}`,
    `Suite: ${suite}`,
    `Model: ${model ?? "none called by Lorimer"}`,
    `Proposer: ${proposerModel ?? "a command or a function"}${proposerCalls === 0 ? " (no finished attempt)" : ""}`,
    ...candidates.flatMap(({ id, submitted }) =>
      submitted ? `Submitted by the user, not by the proposer: ${id}` : [],
    ),
    `Strategy: ${strategy}, for ${objective}`,
    `Seed: ${seedId}`,
    `Served: ${servedId}`,
    `Versions: ${formatToolVersions(summary.versions) || MISSING_VALUE}`,
  ];
  return createReportSection("Set-up", [{ kind: "list", items }]);
}

function buildVerdictSection(campaign: CampaignReport): DocumentSection {
  const { verdict, verdictByTask, earlierVerdicts } = campaign;
  const estimates = Object.entries({
    [`These ${verdict?.on} tasks`]: verdict,
    "Others like them": verdict?.beyond,
    "Searched scenarios": verdict?.familiar,
  }).flatMap(([label, estimate]) => (estimate ? { ...estimate, label } : []));
  const header = ["Task", "Seed", "Served", "Seed's tokens", "Served's tokens"];
  const taskRows = verdictByTask.map(({ task, seed, served }) => [
    task,
    ...[seed, served].map((means) => formatMeanReward(means?.reward ?? null)),
    ...[seed, served].map((means) => (means ? formatInteger(means.tokens) : MISSING_VALUE)),
  ]);
  const earlierItems = earlierVerdicts.flatMap(({ servedId, verdict }) =>
    verdict ? `${servedId}: ${verdict.result}, ${formatRewardGain(verdict)}` : [],
  );
  return createReportSection("Verdict", [
    ...buildVerdictBlocks(campaign, verdict && { kind: "chart", type: "intervals", estimates }),
    verdict && createReportSection("By task", [createTableBlock(header, taskRows)], { isOpen: false }),
    earlierItems.length > 0 &&
      createReportSection("Earlier verdicts", [{ kind: "list", items: earlierItems }], { isOpen: false }),
  ]);
}

function buildArmComparisonSection(campaigns: readonly Summary[]): DocumentSection {
  const hasUniqueArms = new Set(campaigns.map(({ arm }) => arm)).size === campaigns.length;
  const getArmOrCampaignLabel = ({ arm, campaignId }: Summary) => (hasUniqueArms && arm) || campaignId;
  const estimates = campaigns.flatMap((campaign) =>
    campaign.verdict ? { ...campaign.verdict, label: getArmOrCampaignLabel(campaign) } : [],
  );
  const conditions = campaigns.flatMap(({ verdict, model }) =>
    verdict ? JSON.stringify([model, verdict.tasks.toSorted()]) : [],
  );
  const isComparable = new Set(conditions).size <= 1;
  const formatters: Record<string, false | ((campaign: Summary) => string | null)> = {
    Verdict: (campaign) => campaign.verdict?.result ?? describeCampaignVerdict(campaign).headline,
    "Over its seed": ({ verdict }) => verdict && formatRewardGain(verdict),
    "Seed's reward": isComparable && (({ verdict }) => verdict && formatMeanReward(verdict.means.a)),
    "Served's reward": isComparable && (({ verdict }) => verdict && formatMeanReward(verdict.means.b)),
    "Evaluated on": ({ verdict }) => verdict && formatCountWithNoun(verdict.tasks.length, `${verdict.on} task`),
    Model: ({ model }) => model,
    Versions: ({ versions }) => formatToolVersions(versions),
    Candidates: ({ candidates }) => formatInteger(candidates.length),
    Episodes: ({ episodes }) => formatInteger(episodes.total),
    Cost: formatTotalCost,
  };
  const rows = Object.entries(formatters).flatMap(([label, formatCell]) =>
    formatCell ? [[label, ...campaigns.map((campaign) => formatCell(campaign) ?? MISSING_VALUE)]] : [],
  );
  return createReportSection("Arms side by side", [
    isComparable && estimates.length > 0 && { kind: "chart", type: "intervals", estimates },
    createTableBlock(["", ...campaigns.map(getArmOrCampaignLabel)], rows),
    !isComparable && createTextBlock("These verdicts differ in tasks or model, so they are not comparable.", "warning"),
    createTextBlock(
      "Each verdict compares a served harness with its own seed. To test one arm against another, use the bench command.",
      "note",
    ),
  ]);
}
