import { formatCandidateStatus } from "../../search/candidate-status.ts";
import type { Summary } from "../../store/summary.ts";
import {
  formatCountWithNoun,
  formatInteger,
  formatMeanReward,
  formatToolCallCounts,
  MISSING_VALUE,
} from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import type { CampaignReport } from "../json-formats.ts";
import { formatExcludedTasks } from "../wording.ts";
import {
  createReportSection,
  createTableBlock,
  createTextBlock,
  type DocumentBlock,
  type DocumentSection,
  type SectionChild,
} from "./blocks.ts";
import { addDisplayLabelsToHarnesses, type LabeledHarness } from "./labeled-population.ts";

/** Earlier candidates, except the served one, are grouped in one collapsed section. */
const MAX_TOP_LEVEL_CANDIDATES = 20;

/** Builds the sections on the search: gate scores, candidates, the task grid and tool usage. */
export function buildSearchReportSections(campaign: CampaignReport): SectionChild[] {
  const { candidates, population, setAside, timeline } = campaign;
  return [
    timeline.length > 0 && createReportSection("Search scores", buildGateScoreBlocks(campaign)),
    createReportSection("Candidates", [
      candidates.length > 0 ? { kind: "chart", type: "lineage", campaign } : "None so far.",
      ...buildCandidateSections(campaign),
      buildRejectedProposalsSection(campaign),
    ]),
    population.some(({ scores }) => scores) &&
      createReportSection("Task grid", [
        createTextBlock(
          "Mean reward on each search task. Read along a row: a screen selects its own tasks, so columns do not add up to comparable scores.",
          "note",
        ),
        { kind: "grid", campaign },
        formatExcludedTasks(setAside),
      ]),
    buildToolUsageSection(campaign),
  ];
}

export function buildCandidateTable({ candidates, servedId }: Summary): DocumentBlock {
  return createTableBlock(
    ["#", "Harness", "Parent", "Status", "Reason", "Hypothesis"],
    candidates.map((candidate, index) => [
      index + 1,
      candidate.id,
      candidate.parentId ?? MISSING_VALUE,
      formatCandidateStatus(candidate, servedId),
      candidate.reason,
      sanitizeToSingleLine(candidate.hypothesis, 400),
    ]),
  );
}

function buildGateScoreBlocks(campaign: CampaignReport): SectionChild[] {
  const header = ["Episodes spent", "Candidate", "Gate", "Reward", "Incumbent's", "Tokens", "Incumbent's"];
  const rows = campaign.timeline.flatMap(({ gate, spent, candidateId, kind }) => {
    if (!gate) return [];
    const rewards = [gate.candidate.reward, gate.incumbent.reward].map(formatMeanReward);
    const tokens = [gate.candidate.tokens, gate.incumbent.tokens].map(formatInteger);
    return [[formatInteger(spent), candidateId, kind === "promote" ? "won" : "lost", ...rewards, ...tokens]];
  });
  if (rows.length === 0) return ["No gate has been completed."];
  return [
    createTextBlock(
      "Scores on the search tasks, in complete gates. Candidates are selected by these scores, so they overstate the gain: only the verdict measures it.",
      "note",
    ),
    { kind: "chart", type: "reward", campaign },
    campaign.objective === "reward-then-cost" && { kind: "chart", type: "tokens", campaign },
    createReportSection(formatCountWithNoun(rows.length, "complete gate"), [createTableBlock(header, rows)], {
      isOpen: false,
    }),
  ];
}

function buildCandidateSections(campaign: CampaignReport): SectionChild[] {
  const earlier: DocumentSection[] = [];
  const topLevel: DocumentSection[] = [];
  for (const member of addDisplayLabelsToHarnesses(campaign).slice(1)) {
    const isTopLevel = member.served || member.index > campaign.candidates.length - MAX_TOP_LEVEL_CANDIDATES;
    (isTopLevel ? topLevel : earlier).push(buildCandidateSection(member, campaign.seedId));
  }
  return [
    earlier.length > 0 &&
      createReportSection(formatCountWithNoun(earlier.length, "earlier candidate"), earlier, { isOpen: false }),
    ...topLevel,
  ];
}

function buildCandidateSection(member: LabeledHarness, seedId: string): DocumentSection {
  const { label, description, anchorId, parentId, hypothesis, reason, scores, diff, served } = member;
  const items = [
    `Hypothesis: ${hypothesis.trim() || "none was given."}`,
    `Decision: ${reason}`,
    `Based on ${parentId === seedId ? "the seed" : parentId}, and measured in ${formatCountWithNoun(scores?.episodes ?? 0, "episode")}.`,
  ];
  const section = createReportSection(
    `${label} ${description}`,
    [{ kind: "list", items }, diff && { kind: "code", text: diff, isDiff: true }],
    { preview: sanitizeToSingleLine(hypothesis, 160), isOpen: served },
  );
  return { ...section, anchorId };
}

function buildRejectedProposalsSection({ rejected }: Summary): SectionChild {
  const rows = rejected.map(({ attempt, problem, reason }) => [
    attempt ?? MISSING_VALUE,
    problem,
    sanitizeToSingleLine(reason, 600),
  ]);
  const table = createTableBlock(["Attempt", "Problem", "Reason"], rows);
  return (
    rows.length > 0 &&
    createReportSection(formatCountWithNoun(rows.length, "rejected proposal"), [table], { isOpen: false })
  );
}

function buildToolUsageSection({ seed, served, seedId, servedId }: CampaignReport): SectionChild {
  const rows = Object.entries(seedId === servedId ? { seed } : { seed, served })
    .filter(([, { toolCalls }]) => Object.keys(toolCalls).length > 0)
    .map(([role, { episodes, toolCalls }]) => [role, formatInteger(episodes), formatToolCallCounts(toolCalls)]);
  const table = createTableBlock(["Harness", "Search episodes", "Calls by tool"], rows);
  return rows.length > 0 && createReportSection("Tools used", [table]);
}
