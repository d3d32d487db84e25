import { formatMarkdownTable } from "../../recipe/util/markdown.ts";
import { estimateMeanWithStandardError } from "../../recipe/util/statistics.ts";

/** Runs campaigns number 0 to `count` - 1, one after another. */
export function runSimulationsSequentially<T>(count: number, runCampaign: (campaign: number) => Promise<T> | T) {
  return Array.fromAsync({ length: count }, (_, campaign) => runCampaign(campaign));
}

/** The mean and its standard error. */
export function formatMeanWithError(values: readonly number[]): string {
  const { mean, standardError } = estimateMeanWithStandardError([values]);
  return `${mean.toFixed(1)} ± ${standardError.toFixed(1)}`;
}

export function formatTablePercent(fraction: number): string {
  return `${(100 * fraction).toFixed(1)}%`;
}

export function formatMatchingPercent<T>(results: readonly T[], predicate: (result: T) => boolean): string {
  return formatTablePercent(results.filter(predicate).length / results.length);
}

export function printSimulationTable(title: string, rows: readonly Record<string, string | number>[]): void {
  const table = formatMarkdownTable(Object.keys(rows[0] ?? {}), rows.map(Object.values));
  console.log(`\n${title} (simulated)\n\n${table}`);
}
