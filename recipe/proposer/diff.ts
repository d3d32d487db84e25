import { createTwoFilesPatch } from "diff";
import { decodeUtf8Text, type Files } from "../harness/harness.ts";

/** A diff takes time quadratic in its size, so a longer one is reported as a rewrite. */
const MAX_DIFF_LINES = 2000;

/** The `files` of a candidate, and those of its `parent`. */
export type HarnessChange = { parent: Files; files: Files };

/** Returns the paths that were changed, added or removed. */
export function listChangedPaths(before: Files, after: Files): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].sort().filter((path) => {
    const bytes = after.get(path);
    return !(bytes && before.get(path)?.equals(bytes));
  });
}

export function createUnifiedDiff(before: Files, after: Files): string {
  const patches = listChangedPaths(before, after).map((path) => {
    const [a, b] = [before.get(path), after.get(path)];
    if (a?.includes(0) || b?.includes(0)) return `Binary file ${path} changed\n`;
    const patch = createTwoFilesPatch(
      a ? `a/${path}` : "/dev/null",
      b ? `b/${path}` : "/dev/null",
      a ? decodeUtf8Text(a) : "",
      b ? decodeUtf8Text(b) : "",
      undefined,
      undefined,
      { maxEditLength: MAX_DIFF_LINES, stripTrailingCr: true },
    );
    return patch?.replace(/^=+\n/, "") ?? `File ${path} was rewritten\n`;
  });
  return patches.join("");
}
