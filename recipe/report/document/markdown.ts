import {
  detectNumericColumns,
  formatMeanReward,
  joinSectionsWithBlankLines,
  type TableCell,
} from "../../util/format.ts";
import { formatCodeFence } from "../../util/markdown.ts";
import { sanitizeControlCharacters, sanitizeToSingleLine } from "../../util/sanitize.ts";
import type { ReportData } from "../json-formats.ts";
import type { DocumentBlock } from "./blocks.ts";
import { buildReportDocument } from "./report-document.ts";
import { buildTaskGrid } from "./task-grid.ts";

const MAX_GRID_COLUMNS = 12;
/** Characters that start inline markup or an autolink. An underscore inside a word does not. */
const INLINE_MARKUP_PATTERN = /[\\`*[\]<>|~]|&(?=#?\w+;)|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi;
/** Characters that start a heading, a list item or a rule at the beginning of a line. */
const BLOCK_MARKUP_PATTERN = /^(?:#(?!\d)|[-+=](?= |$|[-=]))|(?<=^\d+)[.)](?= |$)/;

export function renderMarkdownReport(report: ReportData): string {
  return renderMarkdownBlock(buildReportDocument(report));
}

/** Omits charts, whose data is also in an adjacent block. */
export function renderMarkdownBlock(block: DocumentBlock, depth = 1): string {
  switch (block.kind) {
    case "section":
      return joinSectionsWithBlankLines(
        `${"#".repeat(depth)} ${escapeMarkdownLine(block.title)}`,
        ...block.blocks.map((child) => renderMarkdownBlock(child, depth + 1)),
      );
    case "text":
      return `${block.style === "warning" ? "> " : ""}${escapeMarkdownLine(block.text)}`;
    case "verdict":
      return `**${escapeMarkdownLine(block.headline)}**`;
    case "list":
      return block.items.map((item) => `- ${escapeMarkdownLine(item)}`).join("\n");
    case "table":
      return renderEscapedMarkdownTable(block.rows);
    case "code": {
      const fence = formatCodeFence(sanitizeControlCharacters(block.text)).replace(
        /^`+/,
        block.isDiff ? "$&diff" : "$&",
      );
      return block.label ? `${escapeMarkdownLine(block.label)}:\n${fence}` : fence;
    }
    case "columns":
      return joinSectionsWithBlankLines(...block.columns.map((column) => renderMarkdownBlock(column, depth)));
    case "grid": {
      const { columns, rows, note } = buildTaskGrid(block.campaign, MAX_GRID_COLUMNS);
      const body = rows.map(({ task, cells }) => [
        task,
        ...cells.map((cell) => formatMeanReward(cell?.reward ?? null)),
      ]);
      return joinSectionsWithBlankLines(
        renderEscapedMarkdownTable([["Task", ...columns.map(({ label }) => label)], ...body]),
        note,
      );
    }
    case "chart":
      return "";
  }
}

function renderEscapedMarkdownTable([header = [], ...body]: readonly TableCell[][]): string {
  const isNumeric = detectNumericColumns(body);
  const delimiterRow = header.map((_, column) => (isNumeric[column] ? "--:" : "---"));
  return [header, delimiterRow, ...body].map((row) => `| ${row.map(escapeInlineMarkdown).join(" | ")} |`).join("\n");
}

function escapeMarkdownLine(text: string): string {
  return escapeInlineMarkdown(text).replace(BLOCK_MARKUP_PATTERN, "\\$&");
}

function escapeInlineMarkdown(value: TableCell): string {
  return sanitizeToSingleLine(String(value)).replace(INLINE_MARKUP_PATTERN, "\\$&");
}
