import { stripVTControlCharacters } from "node:util";
import { truncateToSingleLine } from "./truncate.ts";

const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]/gu;

/** Removes terminal escapes, and replaces control and bidirectional characters except newline and tab. */
export function sanitizeControlCharacters(text: string): string {
  return stripVTControlCharacters(text).replace(/\r\n?/g, "\n").replace(UNPRINTABLE, "\uFFFD");
}

/** Sanitizes `text` onto one line, so that it cannot imitate a line of our own output. */
export function sanitizeToSingleLine(text: string, limit = Number.POSITIVE_INFINITY): string {
  return truncateToSingleLine(sanitizeControlCharacters(text), limit);
}
