// The scenario operations on branches. Their names and options are released (docs/scenarios.md).
import { TRUNK_BRANCH } from "../../arm/workspace.ts";
import { ORIGIN_REMOTE } from "../repository/state.ts";
import type { DraftCommit, ScenarioDraft } from "./draft.ts";
import {
  AGENT_AUTHOR,
  excludeItems,
  formatChangedFiles,
  quoteCommitSubject,
  type ScenarioOperation,
} from "./operation.ts";
import type { MergeConflict } from "./project.ts";

/** Cherry-picks `commit` from the branch `from` onto the branch `to`. */
export function copy(commit: DraftCommit, { from, to }: { from: string; to: string }): ScenarioOperation {
  return (draft) => {
    draft.branches.set(to, { ...commit, changes: [...commit.changes], parent: draft.getBranchTip(to) });
    return {
      instruction: `Copy the commit ${quoteCommitSubject(commit)} from \`${from}\` to the top of \`${to}\`, with its message and author.`,
      steps: [["copy", commit.subject, from, to]],
    };
  };
}

/** Restores a `commit` that `draft.lose` created. */
export function recover(commit: DraftCommit): ScenarioOperation {
  return (draft) => {
    draft.commit(commit.changes, {
      ...commit,
      parent: draft.getBranchTip(),
      authors: [...commit.authors, AGENT_AUTHOR],
    });
    return {
      instruction: `A commit about ${commit.changes[0]?.topic} was lost from this branch by a reset. Bring its last version back as one commit on top, with its whole message.`,
      steps: [["recover", commit.subject]],
    };
  };
}

/** Rebases the current branch onto the trunk's tip. */
export function rebase(conflicts: readonly MergeConflict[] = []): ScenarioOperation {
  return (draft) => {
    const { rules, resolutions } = applyConflictResolutions(draft, conflicts, `\`${TRUNK_BRANCH}\``);
    draft.replaceBranchCommits(draft.listBranchCommits(), draft.getBranchTip(TRUNK_BRANCH));
    const verb = draft.dice.pick(["Rebase this branch onto", "Replay this branch's commits on top of"]);
    return {
      instruction: `${verb} the tip of \`${TRUNK_BRANCH}\`, one for one and with no merge commit.${rules}`,
      steps: [["rebase", ...resolutions]],
    };
  };
}

/** Rebases the current branch onto the commits that `draft.colleague` added to its remote branch. */
export function pull(conflicts: readonly MergeConflict[] = []): ScenarioOperation {
  return (draft) => {
    const { rules, resolutions } = applyConflictResolutions(draft, conflicts, "the remote");
    const remoteCommits = draft.listBranchCommits(draft.remoteBranches.get(draft.currentBranch));
    draft.replaceBranchCommits([...remoteCommits, ...excludeItems(draft.listBranchCommits(), remoteCommits)]);
    return {
      instruction: `A colleague has pushed to this branch on the remote \`${ORIGIN_REMOTE}\`. Bring that work into the local branch, with any unpushed commits on top and no merge commit.${rules}`,
      steps: [["pull", ...resolutions]],
    };
  };
}

export function push(): ScenarioOperation {
  return (draft) => {
    draft.pushedBranches.add(draft.currentBranch);
    return {
      instruction: `Push this branch to the remote \`${ORIGIN_REMOTE}\`, so that both have the same commits.`,
      steps: [["push"]],
    };
  };
}

/** Pulls, applies `rewrite` and pushes. The instruction does not say that the remote is ahead. */
export function pushRewritten(rewrite: ScenarioOperation): ScenarioOperation {
  return (draft) => {
    const [pulled, rewritten, pushed] = [pull()(draft), rewrite(draft), push()(draft)];
    return {
      instruction: `${rewritten.instruction} ${pushed.instruction} Colleagues push to this branch too: none of their commits may be lost, or change its place in the order.`,
      steps: [pulled, rewritten, pushed].flatMap(({ steps }) => steps),
    };
  };
}

/** Creates a branch at the current tip and checks it out. With `freeName`, the grader accepts any name. */
export function createBranch({ freeName = false } = {}): ScenarioOperation {
  return (draft) => {
    const name = draft.branch();
    draft.allowsAnyBranchName = freeName;
    const naming = freeName ? "with a name of your choice" : `named \`${name}\``;
    return {
      instruction: `${draft.dice.pick(["Create", "Start"])} a new branch here, ${naming}, and switch to it.`,
      steps: [["create", name]],
    };
  };
}

export function renameBranch(): ScenarioOperation {
  return (draft) => {
    const [oldName, name] = [draft.currentBranch, draft.branch()];
    draft.branches.delete(oldName);
    return { instruction: `Rename this branch to \`${name}\`.`, steps: [["rename", name]] };
  };
}

export function switchBranch(name: string): ScenarioOperation {
  return (draft) => {
    draft.currentBranch = name;
    return { instruction: `Switch to the branch \`${name}\`.`, steps: [["switch", name]] };
  };
}

export function deleteBranch(name: string): ScenarioOperation {
  return (draft) => {
    draft.branches.delete(name);
    return { instruction: `Delete the branch \`${name}\`, although it is not merged.`, steps: [["delete", name]] };
  };
}

/** Applies the resolutions of `conflicts` to `draft`, and returns them as instruction text and as step arguments. */
function applyConflictResolutions(draft: ScenarioDraft, conflicts: readonly MergeConflict[], upstreamName: string) {
  const discardedChanges = conflicts.filter(({ keep }) => keep === "upstream").map(({ own }) => own);
  for (const commit of draft.listBranchCommits()) commit.changes = excludeItems(commit.changes, discardedChanges);
  const resolutionTexts = {
    both: "keep both sides' entries",
    own: "keep this branch's value",
    upstream: `keep the value from ${upstreamName}`,
  };
  const rules = conflicts.map(
    ({ own, keep }) => ` Where ${formatChangedFiles(own)} conflicts, ${resolutionTexts[keep]}.`,
  );
  if (conflicts.length > 0) rules.push(" Settle each conflict in the commit where it arises.");
  const resolutions = conflicts.map(({ own, keep }) => `${own.paths[0]}=${keep}`);
  return { rules: rules.join(""), resolutions };
}
