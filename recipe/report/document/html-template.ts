import { sanitizeControlCharacters } from "../../util/sanitize.ts";

/** Markup that `buildEscapedHtml` inserts without escaping. */
export class SafeHtml {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type HtmlContent = SafeHtml | string | false | null | undefined | readonly HtmlContent[];

/**
 * A template tag that escapes every interpolated string, concatenates arrays and omits falsy values.
 * An interpolated attribute value must be in double quotes.
 */
export function buildEscapedHtml(literals: TemplateStringsArray, ...values: HtmlContent[]): SafeHtml {
  return new SafeHtml(String.raw({ raw: literals }, ...values.map(serializeHtmlContent)));
}

function serializeHtmlContent(content: HtmlContent): string {
  if (!content) return "";
  if (content instanceof SafeHtml) return content.source;
  if (typeof content !== "string") return content.map(serializeHtmlContent).join("");
  return sanitizeControlCharacters(content).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
