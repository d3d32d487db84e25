/** A Markdown code block that nothing in `text` can close. */
export function formatCodeFence(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((n, run) => Math.max(n, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text.trimEnd()}\n${fence}`;
}

export function formatMarkdownTable(header: readonly string[], rows: readonly (string | number)[][]): string {
  const formatMarkdownTableRow = (cells: readonly (string | number)[]) =>
    `| ${cells.map((cell) => String(cell).replaceAll("|", "\\|")).join(" | ")} |`;
  return [formatMarkdownTableRow(header), `|${"---|".repeat(header.length)}`, ...rows.map(formatMarkdownTableRow)].join(
    "\n",
  );
}

export function joinParagraphs(...parts: (string | false | null | undefined)[]): string {
  return `${parts.flatMap((part) => (part ? [part.trimEnd()] : [])).join("\n\n")}\n`;
}
