import { structuredPatch } from "diff";
import {
  type GitCommit,
  type GitFile,
  type GitTree,
  getCommitSubject,
  listChangedTreePaths,
} from "../repository/objects.ts";
import type { ScenarioStates } from "../repository/state.ts";
import type { ActualState } from "./read-state.ts";

/** In order of priority: a grade's `failureClass` is the first that applies. */
export const FAILURE_CLASSES = [
  "REPOSITORY_WRECKED",
  "OPERATION_UNFINISHED",
  "CONFLICT_UNRESOLVED",
  "NO_OP",
  "PROTECTED_REF_MOVED",
  "REF_WRONG",
  "GRAPH_WRONG",
  "CONTENT_WRONG",
  "PARTITION_WRONG",
  "METADATA_WRONG",
  "HEAD_WRONG",
  "DIRTY_STATE_WRONG",
  "REMOTE_WRONG",
] as const;

export interface GradingInput extends ScenarioStates {
  readonly actual: ActualState;
}

/** One difference between the actual and the expected state. The proposer reads `message`. */
export type StateMismatch = [failureClass: (typeof FAILURE_CLASSES)[number], message: string];

const MAX_QUOTED_CHARS = 160;
const MAX_REPORTED_FILES = 4;
const MAX_REPORTED_LINES = 3;

/** Truncates `text`, which the agent controls, and escapes its line breaks and control characters. */
export function escapeReportText(text: string): string {
  const truncated = text.length > MAX_QUOTED_CHARS ? `${text.slice(0, MAX_QUOTED_CHARS)}...` : text;
  return truncated.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

export function quoteReportText(text: string): string {
  return `"${escapeReportText(text)}"`;
}

export function formatCommitSubject(commit: GitCommit): string {
  return quoteReportText(getCommitSubject(commit));
}

/** Returns an empty string if the trees are equal. */
export function describeTreeDifferences(expected: GitTree, actual: GitTree): string {
  const paths = listChangedTreePaths(expected, actual);
  const descriptions = paths
    .slice(0, MAX_REPORTED_FILES)
    .map((path) => `${escapeReportText(path)} ${describeFileDifference(expected.get(path), actual.get(path))}`);
  if (paths.length > MAX_REPORTED_FILES) descriptions.push(`${paths.length - MAX_REPORTED_FILES} more files differ`);
  return descriptions.join("; ");
}

function describeFileDifference(expected: GitFile | undefined, actual: GitFile | undefined): string {
  if (!expected) return "should not be there";
  if (!actual) return "is missing";
  if (expected.mode !== actual.mode) {
    return `should have mode ${expected.mode}, but is ${escapeReportText(actual.mode)}`;
  }
  const options = { context: 0, maxEditLength: 100 };
  const isBinary = expected.bytes.includes(0);
  const patch = isBinary ? null : structuredPatch("", "", `${expected.bytes}`, `${actual.bytes}`, "", "", options);
  const diffLines = patch?.hunks.flatMap((hunk) => hunk.lines) ?? [];
  const describeDiffLines = (sign: string, verb: string) => {
    const lines = diffLines.filter((line) => line.startsWith(sign)).map((line) => quoteReportText(line.slice(1)));
    const suffix = lines.length > MAX_REPORTED_LINES ? ` and ${lines.length - MAX_REPORTED_LINES} more lines` : "";
    return lines.length > 0 ? [`${verb} ${lines.slice(0, MAX_REPORTED_LINES).join(", ")}${suffix}`] : [];
  };
  const descriptions = [...describeDiffLines("-", "lacks"), ...describeDiffLines("+", "should not have")];
  return descriptions.join(" and ") || "has other content";
}
