import { computeGitObjectId, type GitFile, type GitTree, listChangedTreePaths } from "../repository/objects.ts";
import { BRANCH_REF_PREFIX, STASH_REF } from "../repository/state.ts";
import { substituteEquivalentFeatureFile } from "./history.ts";
import {
  describeTreeDifferences,
  escapeReportText,
  formatCommitSubject,
  type GradingInput,
  type StateMismatch,
} from "./mismatch.ts";
import type { ActualCommit } from "./read-commits.ts";
import type { ActualState } from "./read-state.ts";
import { GITBUTLER_WORKSPACE_REF } from "./tool-metadata.ts";

/** The object id of an index entry that `git add --intent-to-add` created. */
const INTENT_TO_ADD_ID = computeGitObjectId("blob", Buffer.alloc(0));

/** Checks `HEAD`, the working tree, the index and the stashes. */
export function* findCheckoutMismatches(input: GradingInput): Generator<StateMismatch> {
  const { expected, actual } = input;
  const { headRef, headCommit } = actual;
  const tip = actual.tips.get(BRANCH_REF_PREFIX + expected.branch);
  if (tip && !isExpectedBranchCheckedOut(tip, input)) {
    const refText = headRef ? `on ${escapeReportText(headRef)}` : "detached";
    const commitText = headCommit ? `, at ${formatCommitSubject(headCommit)}` : "";
    yield [
      "HEAD_WRONG",
      `${escapeReportText(expected.branch)} should be checked out, but HEAD is ${refText}${commitText}`,
    ];
  }
  const expectedWorktree = substituteEquivalentFeatureFile(tip?.tree, expected.worktree);
  const differences = describeTreeDifferences(expectedWorktree, actual.worktree);
  if (differences) yield ["DIRTY_STATE_WRONG", `on disk, ${differences}`];
  // GitButler reads only the working tree, and leaves stale index entries that none of its commands refreshes.
  if (!isOnGitButlerWorkspace(actual)) yield* findGitIndexMismatches(input, expectedWorktree);
  yield* findStashMismatches(input);
}

/** Whether `tip` of the expected branch is checked out, in any form that an allowed tool uses. */
function isExpectedBranchCheckedOut(tip: ActualCommit, { expected, actual }: GradingInput): boolean {
  const { headRef, headCommit } = actual;
  if (headRef === BRANCH_REF_PREFIX + expected.branch) return true;
  if (!headCommit) return false;
  if (isOnGitButlerWorkspace(actual)) {
    const isApplied = headCommit.parents.some((parent) => parent.id === tip.id);
    return isApplied && listChangedTreePaths(headCommit.tree, tip.tree).length === 0;
  }
  if (!actual.tools.includes("jj")) return false;
  // After `jj edit` of the tip, HEAD is its parent, and the whole working tree belongs to the tip.
  const isClean = listChangedTreePaths(expected.head.tree, expected.worktree).length === 0;
  return headCommit.id === tip.id || (!headRef && isClean && headCommit.id === tip.parents[0]?.id);
}

function isOnGitButlerWorkspace({ headRef, tools }: ActualState): boolean {
  return headRef === GITBUTLER_WORKSPACE_REF && tools.includes("but");
}

/** The index may contain any subset of the expected uncommitted changes, and no other change. */
function* findGitIndexMismatches({ expected, actual }: GradingInput, worktree: GitTree): Generator<StateMismatch> {
  const headTree = (actual.headCommit ?? expected.head).tree;
  const entries = new Map(actual.index.map((entry) => [entry.path, entry]));
  const wrongPaths = [...new Set([...entries.keys(), ...headTree.keys()])].filter((path) => {
    const entry = entries.get(path);
    if (entry?.id === INTENT_TO_ADD_ID && worktree.has(path) && !headTree.has(path)) return false;
    const fileMatchesIndexEntry = (file: GitFile | undefined) =>
      file && entry ? file.mode === entry.mode && computeGitObjectId("blob", file.bytes) === entry.id : !file && !entry;
    const allowedTrees = [headTree, worktree, ...expected.listStageableTrees(path).slice(1)];
    return !allowedTrees.some((tree) => fileMatchesIndexEntry(tree.get(path)));
  });
  if (wrongPaths.length > 0) {
    yield ["DIRTY_STATE_WRONG", `the index has stale or stray content for ${escapeReportText(wrongPaths.join(", "))}`];
  }
  const hiddenPaths = actual.index.filter((entry) => entry.isHidden).map((entry) => entry.path);
  if (hiddenPaths.length > 0) {
    yield ["DIRTY_STATE_WRONG", `the index tells Git to overlook ${escapeReportText(hiddenPaths.join(", "))}`];
  }
}

function* findStashMismatches({ expected, actual: { stashes, refs } }: GradingInput): Generator<StateMismatch> {
  const expectedIds = expected.stashes.map((stash) => stash.id);
  if (stashes.join() !== expectedIds.join()) {
    const lostCount = expectedIds.filter((id) => !stashes.includes(id)).length;
    yield ["DIRTY_STATE_WRONG", `the stashes have changed: ${stashes.length} now, ${lostCount} of the original lost`];
  } else if (refs.get(STASH_REF) !== expectedIds.at(-1)) {
    yield ["DIRTY_STATE_WRONG", `${STASH_REF} holds a commit that is not the newest stash`];
  }
}
