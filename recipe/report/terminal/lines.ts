/** Joins the truthy `lines` with line feeds. */
export function joinLines(...lines: (string | false | null | undefined)[]): string {
  return lines.filter(Boolean).join("\n");
}

/** Formats `heading`, followed by each truthy one of `items` on an indented line. */
export function formatIndentedList(heading: string, ...items: (string | false)[]): string {
  return [heading, ...items.filter(Boolean)].join("\n  ");
}
