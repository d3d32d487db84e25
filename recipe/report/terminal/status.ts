import { SCRIPTED_NOTE } from "../../store/summary.ts";
import {
  formatInteger,
  formatPercentagePoints,
  formatTerminalTable,
  formatUsd,
  joinSectionsWithBlankLines,
  MISSING_VALUE,
} from "../../util/format.ts";
import type { CampaignStatusRow } from "../json-formats.ts";

const HEADER = ["Campaign", "State", "Suite", "Arm", "Model", "Candidates", "Episodes", "Cost", "Verdict"];

export function formatStatusTable(rows: readonly CampaignStatusRow[]): string {
  if (rows.length === 0) return "No campaigns yet.";
  const body = rows
    .toSorted((a, b) => a.createdAt.localeCompare(b.createdAt))
    .map((row) => [
      row.campaignId,
      row.state,
      row.suite,
      row.arm ?? MISSING_VALUE,
      row.scripted ? "scripted*" : (row.model ?? MISSING_VALUE),
      formatInteger(row.candidates),
      formatInteger(row.episodes),
      row.tokens === 0 ? MISSING_VALUE : formatUsd(row.usd),
      formatVerdictCell(row),
    ]);
  return joinSectionsWithBlankLines(
    formatTerminalTable([HEADER, ...body]),
    rows.some(({ scripted }) => scripted) && `* ${SCRIPTED_NOTE}`,
  );
}

function formatVerdictCell({ verdict, servedId, seedId }: CampaignStatusRow): string {
  if (verdict) return `${verdict.result} (${formatPercentagePoints(verdict.difference)} points)`;
  return servedId === seedId ? "seed served" : "none";
}
