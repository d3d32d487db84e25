import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CURRENT_CHECKOUT, type Project } from "./project.ts";

export const FIXTURES_DIRECTORY = join(CURRENT_CHECKOUT, "test/fixtures/released");

/** String values under these keys are prose, times or tool versions: only the type is pinned. */
const VARIABLE_STRING_KEYS = new Set([
  ...["reason", "problems", "detail", "report", "error", "note", "verdict"],
  ...["createdAt", "time", "timestamp", "session_id"],
  ...["git", "jj", "but", "version"],
]);
/** Numbers at any depth under these keys are durations: only the type is pinned. */
const VARIABLE_NUMBER_KEYS = ["seconds", "duration_ms"];
/** Longer strings are pinned by their hash, which keeps the golden files small. */
const MAX_STRING_LENGTH = 240;
const RELATIVE_TOLERANCE = 1e-9;

export function getGoldenPath(name: string): string {
  return join(FIXTURES_DIRECTORY, "golden", `${name}.json`);
}

export function readGolden(name: string) {
  return JSON.parse(readFileSync(getGoldenPath(name), "utf8"));
}

/** Replaces what varies between runs, machines and wordings with placeholders. Keeps every key. */
export function normalizeOutput(output: unknown, project: Project): unknown {
  return mapLeaves(maskNumbers(output, VARIABLE_NUMBER_KEYS), (value, keys) => {
    if (typeof value !== "string") return value;
    if (VARIABLE_STRING_KEYS.has(keys.at(-1) ?? "")) return "<string>";
    const text = value
      .replaceAll(project.directory, "<project>")
      .replaceAll(project.checkout, "<checkout>")
      .replaceAll(project.model.baseUrl, "<url>");
    return text.length > MAX_STRING_LENGTH ? computeHash(text) : text;
  });
}

/** Replaces each number at any depth under one of `maskedKeys` with a placeholder. */
export function maskNumbers(output: unknown, maskedKeys: string[]): unknown {
  return mapLeaves(output, (value, keys) =>
    typeof value === "number" && keys.some((key) => maskedKeys.includes(key)) ? "<number>" : value,
  );
}

/** Applies `transform` to each primitive in `value`, with the object keys that lead to it. */
export function mapLeaves(
  value: unknown,
  transform: (value: unknown, keys: string[]) => unknown,
  keys: string[] = [],
): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, transform, keys));
  if (!isObject(value)) return transform(value, keys);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapLeaves(item, transform, [...keys, key])]),
  );
}

export function computeHash(text: string): string {
  return `<sha256 ${createHash("sha256").update(text).digest("hex").slice(0, 16)}>`;
}

/** Lists each key or value of `expected` that `actual` lacks. Objects may have additional keys. */
export function findDifferences(expected: unknown, actual: unknown, path = "$"): string[] {
  if (Array.isArray(expected) && Array.isArray(actual)) {
    if (expected.length !== actual.length) {
      return [`${path}: expected ${expected.length} elements, got ${actual.length}`];
    }
    return expected.flatMap((item, index) => findDifferences(item, actual[index], `${path}[${index}]`));
  }
  if (isObject(expected) && isObject(actual)) {
    return Object.entries(expected).flatMap(([key, item]) => findDifferences(item, actual[key], `${path}.${key}`));
  }
  const isEqual =
    typeof expected === "number" && typeof actual === "number"
      ? Math.abs(expected - actual) <= RELATIVE_TOLERANCE * Math.abs(expected)
      : expected === actual;
  if (isEqual) return [];
  return [`${path}: expected ${JSON.stringify(expected)}, got ${JSON.stringify(actual)}`];
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
