import { type EncodedCommit, encodeGitCommit, type GitTree } from "../repository/objects.ts";
import {
  BRANCH_REF_PREFIX,
  type RepositoryState,
  type ScenarioCommit,
  TRACKING_REF_PREFIX,
  toBranchName,
} from "../repository/state.ts";
import type { DraftCommit, ScenarioDraft } from "./draft.ts";
import type { ProjectChange } from "./project.ts";

/** Takes a snapshot of `draft`, with every tree and commit id computed. */
export function buildRepositoryState(draft: ScenarioDraft): RepositoryState {
  const encodedCommits = new Map<DraftCommit, ScenarioCommit>();
  const getOrEncodeDraftCommit = (commit: DraftCommit): ScenarioCommit =>
    encodedCommits.getOrInsertComputed(commit, () =>
      encodeDraftCommit(commit, commit.parent ? [getOrEncodeDraftCommit(commit.parent)] : [], draft.project.baseTree),
    );
  const encodeRefTipCommits = (prefix: string, tips: ReadonlyMap<string, DraftCommit>) =>
    new Map([...tips].map(([name, tip]) => [prefix + name, getOrEncodeDraftCommit(tip)]));
  const head = getOrEncodeDraftCommit(draft.getBranchTip());
  const uncommittedChanges = [...draft.uncommittedChanges];
  return {
    refs: new Map([
      ...encodeRefTipCommits(BRANCH_REF_PREFIX, draft.branches),
      ...encodeRefTipCommits("refs/tags/", draft.tags),
    ]),
    branch: draft.currentBranch,
    head,
    allowsAnyBranchName: draft.allowsAnyBranchName,
    index: applyChangesToTree(head.tree, draft.stagedChanges),
    worktree: applyChangesToTree(head.tree, uncommittedChanges),
    listStageableTrees: (path) => listStageableTrees(head.tree, uncommittedChanges, path),
    stashes: draft.stashes.map(({ base, branch, changes }) =>
      encodeStashCommit(getOrEncodeDraftCommit(base), branch, changes),
    ),
    reflog: draft.reflog.map(({ commit, action }) => ({ commit: getOrEncodeDraftCommit(commit), action })),
    remoteRefs: encodeRefTipCommits(BRANCH_REF_PREFIX, draft.remoteBranches),
    trackingRefs: encodeRefTipCommits(TRACKING_REF_PREFIX, draft.trackingBranches),
  };
}

/** Takes a snapshot of `draft` after its operations. Stashes and unpushed remote refs keep their values in `start`. */
export function buildExpectedRepositoryState(draft: ScenarioDraft, start: RepositoryState): RepositoryState {
  const state = buildRepositoryState(draft);
  const pushedRefs = [...state.refs].filter(([ref]) => draft.pushedBranches.has(toBranchName(ref)));
  return { ...state, stashes: start.stashes, remoteRefs: new Map([...start.remoteRefs, ...pushedRefs]) };
}

function encodeDraftCommit(commit: DraftCommit, parents: ScenarioCommit[], baseTree: GitTree): ScenarioCommit {
  const encoded = encodeGitCommit({
    parents,
    author: commit.authors[0] ?? "",
    message: `${commit.subject}\n\n${commit.body}`.trim(),
    tree: applyChangesToTree(parents[0]?.tree ?? baseTree, commit.changes),
    time: commit.time,
  });
  return { ...encoded, parents, allowedAuthors: commit.authors, allowsAnyMessage: commit.allowsAnyMessage ?? false };
}

function applyChangesToTree(tree: GitTree, changes: readonly ProjectChange[]): GitTree {
  const result = new Map(tree);
  for (const change of changes) change.apply(result);
  return result;
}

function listStageableTrees(headTree: GitTree, changes: readonly ProjectChange[], path: string): GitTree[] {
  const trees = [headTree];
  for (const change of changes.filter(({ paths }) => paths.includes(path))) {
    // Partial changes are independent of each other. Any other change depends on all earlier ones.
    const baseTrees = change.isPartial ? trees : trees.slice(-1);
    trees.push(...baseTrees.map((tree) => applyChangesToTree(tree, [change])));
  }
  return trees;
}

function encodeStashCommit(base: EncodedCommit, branch: string, changes: readonly ProjectChange[]): EncodedCommit {
  const indexCommit = encodeGitCommit({ ...base, message: `index on ${branch}`, parents: [base] });
  return encodeGitCommit({
    ...base,
    message: `On ${branch}: ${changes[0]?.topic} experiment`,
    parents: [base, indexCommit],
    tree: applyChangesToTree(base.tree, changes),
  });
}
