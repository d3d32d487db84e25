import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseSettings } from "../../campaign/settings.ts";
import { buildCampaignStatusRow } from "../../report/status-row.ts";
import { formatExportResult } from "../../report/terminal/export.ts";
import { formatStatusTable } from "../../report/terminal/status.ts";
import { findCampaignDirectory, listCampaignDirectories, withCampaignReader } from "../../store/work-directory.ts";
import { getErrorMessage, InputError } from "../../util/errors.ts";
import type { CommandFlags } from "../command-flags.ts";
import { COMMAND_NAME, printResultAsJsonOrText, printToStderr } from "../output.ts";

type ReportFlags = CommandFlags<{ html?: string; publish?: string | true }>;

/** Skips an unreadable campaign with a warning. */
export function printCampaignStatusTable({ work, json }: CommandFlags): void {
  const rows = listCampaignDirectories(resolveWorkDirectory(work)).flatMap((directory) => {
    try {
      return withCampaignReader(directory, buildCampaignStatusRow) ?? [];
    } catch (error) {
      printToStderr(getErrorMessage(error));
      return [];
    }
  });
  printResultAsJsonOrText(json, rows, formatStatusTable);
}

export async function writeOrPrintCampaignReport(
  { html, publish, json, work }: ReportFlags,
  ...ids: string[]
): Promise<void> {
  const directories = ids.map((id) => findCampaignDirectory(id, resolveWorkDirectory(work)));
  const report = (await import("../../report/report-data.ts")).buildReportDataForCampaigns(directories);
  const writtenPaths: string[] = [];
  if (html) {
    const page = (await import("../../report/document/html.ts")).renderHtmlReport(report);
    try {
      mkdirSync(dirname(html), { recursive: true });
      writeFileSync(html, page);
    } catch (error) {
      throw new InputError(`--html ${html}: ${getErrorMessage(error)}`);
    }
    writtenPaths.push(html);
  }
  if (publish) {
    const { writeCampaignToResultsDirectory } = await import("../../report/export/publish.ts");
    for (const directory of directories)
      writtenPaths.push(writeCampaignToResultsDirectory(directory, publish === true ? "results" : publish));
  }
  const { renderMarkdownReport } = await import("../../report/document/markdown.ts");
  printResultAsJsonOrText(
    json,
    report,
    writtenPaths.length > 0 ? () => `Wrote ${writtenPaths.join(", ")}` : renderMarkdownReport,
  );
}

export async function exportServedHarness(
  { work, out, json }: CommandFlags<{ out: string }>,
  id: string,
): Promise<void> {
  const { exportHarness } = await import("../../report/export/export-harness.ts");
  const result = exportHarness({ dir: findCampaignDirectory(id, resolveWorkDirectory(work)), out });
  printResultAsJsonOrText(json, result, () => formatExportResult(result, COMMAND_NAME));
}

function resolveWorkDirectory(work?: string): string {
  return parseSettings({ work }).work;
}
