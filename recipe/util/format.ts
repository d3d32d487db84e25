import { sanitizeToSingleLine } from "./sanitize.ts";
import type { ConfidenceInterval } from "./statistics.ts";

/** The placeholder for a value that was not measured. */
export const MISSING_VALUE = "-";

export function formatInteger(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function formatCountWithNoun(value: number, noun: string): string {
  return `${formatInteger(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** Formats a mean reward. Only an exact 0 or 1 is shown as 0.00 or 1.00. */
export function formatMeanReward(value: number | null): string {
  if (value === null) return MISSING_VALUE;
  const shown = value.toFixed(2);
  return /^-?[01]\.00$/.test(shown) && !Number.isInteger(value) ? value.toFixed(4) : shown;
}

export function formatPercent(fraction: number): string {
  return `${Number((100 * fraction).toFixed(1))}%`;
}

export function formatSignedNumber(value: number, format: (size: number) => string = formatInteger): string {
  const sign = value > 0 ? "+" : value < 0 ? "-" : "";
  return sign + format(Math.abs(value));
}

/** Formats a reward difference times 100. A nonzero difference never rounds to zero. */
export function formatPercentagePoints(difference: number): string {
  return formatSignedNumber(100 * difference, (size) =>
    size > 0 && size < 0.1 ? String(Number(size.toPrecision(1))) : size.toFixed(1),
  );
}

export function formatConfidenceInterval([low, high]: ConfidenceInterval, format: (value: number) => string): string {
  return `${format(low)} to ${format(high)}`;
}

export function formatUsd(usd: number | null): string {
  if (usd === null) return "price unknown";
  return usd > 0 && usd < 0.01 ? `$${Number(usd.toPrecision(2))}` : `$${usd.toFixed(2)}`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Lists the first `limit` names, and the count of the others. */
export function formatTruncatedNameList(names: readonly string[], limit = 6): string {
  const shown = names.slice(0, limit).map((name) => sanitizeToSingleLine(name, 80));
  return shown.join(", ") + (names.length > limit ? ` and ${formatInteger(names.length - limit)} more` : "");
}

export function formatToolVersions(versions: Record<string, string>): string {
  const entries = Object.entries(versions).map(([tool, version]) =>
    version.startsWith(tool) ? version : `${tool} ${version}`,
  );
  return sanitizeToSingleLine(entries.join(", "));
}

export type TableCell = string | number;

/** For each column, whether all its cells are numeric, and so right-aligned. */
export function detectNumericColumns(body: readonly (readonly TableCell[])[]): boolean[] {
  const isNumericTableCell = (cell: TableCell = "") => /^([-+$]?\d[\d,.]*(%| s)?|-|)$/.test(String(cell));
  return (body[0] ?? []).map((_, column) => body.every((row) => isNumericTableCell(row[column])));
}

/** Aligned columns for a terminal. The first row is the header. */
export function formatTerminalTable(rows: readonly (readonly TableCell[])[]): string {
  const cells = rows.map((row) => row.map((cell) => sanitizeToSingleLine(String(cell))));
  const isRightAligned = detectNumericColumns(rows.slice(1));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const padTableCell = (cell: string, column: number) =>
    cell[isRightAligned[column] ? "padStart" : "padEnd"](widths[column] ?? 0);
  return cells.map((row) => row.map(padTableCell).join("  ").trimEnd()).join("\n");
}

/** Joins the non-empty `parts` with blank lines. */
export function joinSectionsWithBlankLines(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}

/** Such as "git 120, jj 4". */
export function formatToolCallCounts(calls: Record<string, number>): string {
  const entries = Object.entries(calls).map(([tool, total]) => `${tool} ${formatInteger(total)}`);
  return sanitizeToSingleLine(entries.join(", "));
}
