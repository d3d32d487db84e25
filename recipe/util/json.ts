/** Returns undefined if `text` is not valid JSON. */
export function tryParseJson(text: string | Buffer): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}

/** Serializes `value` with `transform` applied to each string in it. Keys are unchanged. */
export function stringifyJsonWithStringTransform(value: unknown, transform: (text: string) => string): string {
  return JSON.stringify(value, (_, part) => (typeof part === "string" ? transform(part) : part));
}
