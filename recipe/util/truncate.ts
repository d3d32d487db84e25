function formatTruncationMarker(count: number, description: string): string {
  return `\n[... ${count} ${description} ...]\n`;
}

/** Returns at most `maxLength` characters: the head and tail of `text`, around an omission marker. */
export function truncateMiddle(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const partLength = Math.floor((maxLength - formatTruncationMarker(text.length, "characters left out").length) / 2);
  if (partLength <= 0) return "";
  const marker = formatTruncationMarker(text.length - 2 * partLength, "characters left out");
  return copyAsWellFormedUnicode(text.slice(0, partLength) + marker + text.slice(-partLength));
}

/** Decodes the retained ends of a byte stream, with a marker if `omittedBytes` is positive. */
export function joinHeadAndTailWithMarker(head: Uint8Array, omittedBytes: number, tail: Uint8Array): string {
  const marker = omittedBytes > 0 ? formatTruncationMarker(omittedBytes, "bytes omitted") : "";
  return Buffer.concat([head, Buffer.from(marker), tail]).toString();
}

/** Collapses white space, and truncates to `maxLength` characters including a final "...". */
export function truncateToSingleLine(text: string, maxLength: number): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length <= maxLength ? line : `${copyAsWellFormedUnicode(line.slice(0, maxLength - 3))}...`;
}

/**
 * Replaces lone surrogates, which endpoints reject. Unlike `String.prototype.toWellFormed` it always
 * copies, so that a slice does not keep its parent string in memory.
 */
export function copyAsWellFormedUnicode(text: string): string {
  return Buffer.from(text).toString();
}
