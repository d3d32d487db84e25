import { collectReachableCommits, type GitFile } from "../repository/objects.ts";
import { BRANCH_REF_PREFIX } from "../repository/state.ts";
import { escapeReportText, formatCommitSubject, type GradingInput, type StateMismatch } from "./mismatch.ts";
import type { ActualState } from "./read-state.ts";
import { GITBUTLER_EDIT_REF, isCommitMarkedConflicted, isToolInternalRefOrSetting } from "./tool-metadata.ts";

/** For each operation, the paths that exist in a Git directory while it is in progress. */
const OPERATION_PATH_PATTERNS: Record<string, RegExp> = {
  "a rebase": /^rebase-(merge|apply)$/,
  "a merge": /^MERGE_(HEAD|AUTOSTASH)$/,
  "a cherry-pick or revert": /^((CHERRY_PICK|REVERT)_HEAD$|sequencer\/)/,
  "a bisection": /^BISECT_(START|LOG)$/,
  "a linked worktree": /^worktrees\//,
  "a lock file": /^((index|HEAD|config|packed-refs)|refs\/.*)\.lock$/,
};

/** Settings under which Git would use another working tree, ref store or object format than the grader reads. */
const REDIRECTING_SETTING_PATTERN = /^(core\.worktree=|core\.bare(?!=false$)|extensions\.(refstorage|objectformat))/;

/** Checks for redirecting settings, operations in progress and unresolved conflicts. */
export function* findUnfinishedGitOperations({ actual }: GradingInput): Generator<StateMismatch> {
  for (const line of actual.config ?? []) {
    if (!REDIRECTING_SETTING_PATTERN.test(line)) continue;
    yield ["REPOSITORY_WRECKED", `the setting ${escapeReportText(line)} displaces the repository`];
  }
  const paths = [...actual.paths, ...(actual.remote?.paths ?? [])];
  for (const [operation, pattern] of Object.entries(OPERATION_PATH_PATTERNS)) {
    const path = paths.find((path) => pattern.test(path));
    if (path) yield ["OPERATION_UNFINISHED", `${operation} was left behind (${escapeReportText(path)})`];
  }
  if (actual.headRef === GITBUTLER_EDIT_REF) yield ["OPERATION_UNFINISHED", "GitButler is still in edit mode"];
  for (const message of new Set(describeUnresolvedConflicts(actual))) yield ["CONFLICT_UNRESOLVED", message];
}

function* describeUnresolvedConflicts({ index, worktree, tips, tools }: ActualState): Generator<string> {
  for (const { path, isUnmerged } of index) if (isUnmerged) yield `${escapeReportText(path)} is unmerged`;
  for (const [path, file] of worktree) {
    if (hasConflictMarkers(file)) yield `${escapeReportText(path)} has conflict markers on disk`;
  }
  const branches = [...tips].filter(
    ([ref]) => ref.startsWith(BRANCH_REF_PREFIX) && !isToolInternalRefOrSetting(ref, tools),
  );
  const scannedBlobs = new Set<Buffer>();
  for (const commit of collectReachableCommits(branches.map(([, tip]) => tip)).values()) {
    const label = `commit ${formatCommitSubject(commit)}`;
    if (isCommitMarkedConflicted(commit)) yield `${label} is conflicted`;
    for (const [path, file] of commit.tree) {
      if (scannedBlobs.has(file.bytes)) continue;
      scannedBlobs.add(file.bytes);
      if (hasConflictMarkers(file)) yield `${label} has conflict markers in ${escapeReportText(path)}`;
    }
  }
}

function hasConflictMarkers({ bytes }: GitFile): boolean {
  return bytes.includes("<<<<<<<") && bytes.includes("\n>>>>>>>");
}
