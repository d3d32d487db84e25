import { sumUsageAcrossAccounts } from "../model/ledger.ts";
import { sumInputAndOutputTokens, type Usage } from "../model/usage.ts";
import type { Summary } from "../store/summary.ts";
import { formatCountWithNoun, formatInteger, formatUsd, MISSING_VALUE, type TableCell } from "../util/format.ts";

/** The first row is the header. */
export function buildCostTableRows(summary: Summary): TableCell[][] {
  const { target, proposer, unconfirmed } = summary.spend;
  const buildUsageRow = (role: string, { calls, inputTokens, outputTokens, usd }: Usage) => [
    role,
    ...[calls, inputTokens, outputTokens].map(formatInteger),
    formatUsd(usd),
  ];
  const isUnmetered = hasUnmeteredProposer(summary);
  return [
    ["Role", "Calls", "Tokens in", "Tokens out", "Cost"],
    buildUsageRow("agent", target),
    isUnmetered
      ? ["proposer", MISSING_VALUE, MISSING_VALUE, MISSING_VALUE, "not metered"]
      : buildUsageRow("proposer", proposer),
    ...(unconfirmed.calls > 0 ? [buildUsageRow("unanswered calls, at most", unconfirmed)] : []),
    buildUsageRow(isUnmetered ? "total metered" : "total", sumUsageAcrossAccounts(summary.spend)),
  ];
}

/** For example, "1,200 tokens, $0.40". */
export function formatTotalCost(summary: Summary): string {
  const total = sumUsageAcrossAccounts(summary.spend);
  const cost =
    total.calls === 0
      ? "no metered model call"
      : `${formatCountWithNoun(sumInputAndOutputTokens(total), "token")}, ${formatUsd(total.usd)}`;
  return hasUnmeteredProposer(summary) ? `${cost}, proposer not metered` : cost;
}

function hasUnmeteredProposer({ proposerModel, proposerCalls }: Summary): boolean {
  return proposerModel === null && proposerCalls > 0;
}
