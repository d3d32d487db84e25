import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { detectNumericColumns, formatCountWithNoun, formatMeanReward, type TableCell } from "../../util/format.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import type { CampaignReport, ReportData } from "../json-formats.ts";
import type { DocumentBlock, DocumentSection } from "./blocks.ts";
import { renderChartFigure } from "./charts.ts";
import { buildEscapedHtml, type HtmlContent, SafeHtml } from "./html-template.ts";
import { buildReportDocument } from "./report-document.ts";
import { buildTaskGrid } from "./task-grid.ts";

/** Bounds the browser's layout time for the task grid. */
const MAX_GRID_CELLS = 12_000;
/** The highest N of the `.score-N` classes in report.css. */
const MAX_SCORE_CLASS = 4;
/** By the first character of a line in a unified diff. */
const DIFF_LINE_TAGS: Record<string, string> = { "+": "ins", "-": "del", "@": "i" };

/** Renders one page without scripts, whose content security policy allows only its own inline style sheet. */
export function renderHtmlReport(report: ReportData): string {
  const root = buildReportDocument(report);
  const css = readFileSync(resolvePackagePath("recipe/report/document/report.css"), "utf8").replaceAll("\r", "");
  const policy = `default-src 'none'; style-src 'sha256-${hash("sha256", css, "base64")}'; base-uri 'none'; form-action 'none'`;
  const links = root.blocks.map((block, index) => {
    if (block.kind !== "section") return null;
    block.anchorId = `part-${index}`;
    return buildEscapedHtml`<a href="#${block.anchorId}">${block.title}</a>`;
  });
  return buildEscapedHtml`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${root.title} - Lorimer</title>
<style>${new SafeHtml(css)}</style>
</head>
<body><nav><strong>Lorimer</strong>${links}</nav><main>${renderHtmlBlock(root, 1)}</main></body>
</html>
`.source;
}

function renderHtmlBlock(block: DocumentBlock, depth: number): HtmlContent {
  switch (block.kind) {
    case "section":
      return renderHtmlSection(block, depth);
    case "text":
      return buildEscapedHtml`<p${renderHtmlAttribute("class", block.style)}>${block.text}</p>`;
    case "verdict":
      return buildEscapedHtml`<p class="verdict ${block.result ?? "none"}">${block.headline}</p>`;
    case "list":
      return buildEscapedHtml`<ul>${block.items.map((item) => buildEscapedHtml`<li>${item}</li>`)}</ul>`;
    case "table":
      return renderHtmlTable(block.rows);
    case "code": {
      const label = block.label && buildEscapedHtml`<div class="label">${sanitizeToSingleLine(block.label, 80)}</div>`;
      const text = block.text.trimEnd();
      return buildEscapedHtml`<div class="code">${label}<pre><code>${block.isDiff ? highlightDiff(text) : text}</code></pre></div>`;
    }
    case "columns":
      return buildEscapedHtml`<div class="columns">${block.columns.map((column) => renderHtmlBlock(column, depth))}</div>`;
    case "grid":
      return renderTaskGrid(block.campaign);
    case "chart":
      return renderChartFigure(block);
  }
}

function renderHtmlSection({ title, blocks, anchorId, collapsible }: DocumentSection, depth: number): SafeHtml {
  const content = blocks.map((block) => renderHtmlBlock(block, depth + 1));
  const id = renderHtmlAttribute("id", anchorId);
  const headingTag = `h${depth}`;
  if (!collapsible) return buildEscapedHtml`<section${id}><${headingTag}>${title}</${headingTag}>${content}</section>`;
  const { preview, isOpen } = collapsible;
  const summary = buildEscapedHtml`<summary><b>${title}</b>${preview && buildEscapedHtml`<span>${preview}</span>`}</summary>`;
  // The id is on the content, because a browser expands a <details> element only for a link to a descendant.
  return buildEscapedHtml`<details${isOpen && " open"}>${summary}<div${id}>${content}</div></details>`;
}

function renderHtmlTable([header = [], ...body]: readonly TableCell[][]): SafeHtml {
  const classes = detectNumericColumns(body).map((isNumeric) => renderHtmlAttribute("class", isNumeric && "numeric"));
  const renderHtmlTableCells = (tag: string, cells: TableCell[]) =>
    cells.map((cell, column) => buildEscapedHtml`<${tag}${classes[column]}>${String(cell)}</${tag}>`);
  return renderScrollableTable(
    "",
    renderHtmlTableCells("th", header),
    body.map((cells) => renderHtmlTableCells("td", cells)),
  );
}

function renderTaskGrid(campaign: CampaignReport): HtmlContent {
  const { columns, rows, note } = buildTaskGrid(campaign, Math.ceil(MAX_GRID_CELLS / campaign.tasks.length));
  const header = columns.map(({ label, description, served, anchorId }) => {
    const href = renderHtmlAttribute("href", anchorId && `#${anchorId}`);
    return buildEscapedHtml`<th title="${description}"${renderHtmlAttribute("class", served && "served")}><a${href}>${label}</a></th>`;
  });
  const body = rows.map(({ task, cells }) => [
    buildEscapedHtml`<th>${sanitizeToSingleLine(task, 60)}</th>`,
    cells.map((cell) => {
      if (!cell) return buildEscapedHtml`<td></td>`;
      const scoreClass = `score-${Math.round(MAX_SCORE_CLASS * Math.min(1, Math.max(0, cell.reward)))}`;
      return buildEscapedHtml`<td class="${scoreClass}" title="${formatCountWithNoun(cell.episodes, "episode")}">${formatMeanReward(cell.reward)}</td>`;
    }),
  ]);
  return [
    renderScrollableTable("grid", buildEscapedHtml`<th>Task</th>${header}`, body),
    note && buildEscapedHtml`<p class="note">${note}</p>`,
  ];
}

function renderScrollableTable(className: string, header: HtmlContent, body: HtmlContent[]): SafeHtml {
  const rows = body.map((cells) => buildEscapedHtml`<tr>${cells}</tr>`);
  return buildEscapedHtml`<div class="scroll ${className}" tabindex="0"><table><thead><tr>${header}</tr></thead><tbody>${rows}</tbody></table></div>`;
}

/** Omits the attribute if `value` is falsy. */
function renderHtmlAttribute(name: string, value?: string | false): HtmlContent {
  return value && buildEscapedHtml` ${name}="${value}"`;
}

/** Wraps each file header, and each run of lines with the same first character, in one element. */
function highlightDiff(diff: string): HtmlContent {
  return [...diff.matchAll(/--- .*\n\+\+\+ .*\n?|(.).*(?:\n\1.*)*\n?|\n/g)].map(([lines, prefix]) => {
    const tag = prefix ? DIFF_LINE_TAGS[prefix] : lines.length > 1 && "b";
    return tag ? buildEscapedHtml`<${tag}>${lines}</${tag}>` : lines;
  });
}
