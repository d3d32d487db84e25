// The scenario operations on commits. Their names and options are released (docs/scenarios.md).
import type { ReferenceStep } from "../reference/script.ts";
import type { ChangeSet, DraftCommit, ScenarioDraft } from "./draft.ts";
import {
  AGENT_AUTHOR,
  describeChangeSetTopics,
  excludeItems,
  formatChangedFiles,
  formatConjunctionList,
  listChangeSetPaths,
  quoteCommitSubject,
  type ScenarioOperation,
  toDiffSelection,
} from "./operation.ts";
import type { ProjectChange } from "./project.ts";

interface CommitOptions {
  /** How the instruction describes the changes. Defaults to a list of their topics. */
  called?: string;
  /** If true, the grader accepts any one-line message. */
  freeMessage?: boolean;
}

/** Commits the uncommitted `changes` on the current branch. */
export function commit(
  changes: ChangeSet,
  { called: description = describeChangeSetTopics(changes), freeMessage }: CommitOptions = {},
): ScenarioOperation {
  return (draft) => {
    const details = { body: "", authors: [AGENT_AUTHOR], allowsAnyMessage: freeMessage };
    const created = draft.commit(removeUncommittedChanges(draft, changes), details);
    const message = freeMessage ? "a one-line message of your choice" : `the message ${quoteCommitSubject(created)}`;
    const request = draft.dice.pick([`Commit ${description} as one commit`, `Make one new commit of ${description}`]);
    return {
      instruction: `${request}, with ${message}.`,
      steps: [["commit", created.subject, ...toDiffSelection(changes)]],
    };
  };
}

/** Adds the uncommitted `changes` to `target`. */
export function amend(
  changes: ChangeSet,
  target: DraftCommit,
  description = describeChangeSetTopics(changes),
): ScenarioOperation {
  return (draft) => {
    target.changes.push(...removeUncommittedChanges(draft, changes));
    return {
      instruction: `${draft.dice.pick(["Fold", "Amend"])} ${description} into ${describeCommitInInstruction(draft, target)}.`,
      steps: [["amend", target.subject, ...toDiffSelection(changes)]],
    };
  };
}

/** Removes `changeSet` from the commits that contain it, and leaves it uncommitted. */
export function uncommit(changeSet: ChangeSet, description = describeChangeSetTopics(changeSet)): ScenarioOperation {
  return (draft) => {
    const changes = [changeSet].flat();
    const isInChangeSet = (change: ProjectChange) => changes.includes(change);
    const sources = draft.listBranchCommits().filter((source) => source.changes.some(isInChangeSet));
    const steps = sources.toReversed().map((source): ReferenceStep => {
      const selection = toDiffSelection(source.changes.filter(isInChangeSet));
      source.changes = excludeItems(source.changes, changes);
      return ["uncommit", source.subject, ...selection];
    });
    draft.uncommittedChanges.unshift(...changes);
    const scope =
      sources.length === 1 ? `the commit ${sources.map(quoteCommitSubject)}` : "every commit of this branch";
    return { instruction: `Take ${description} out of ${scope}, to be left on disk, uncommitted.`, steps };
  };
}

/** Moves `changes` from the commit `source` to the commit `target`. */
export function transfer(changes: ChangeSet, source: DraftCommit, target: DraftCommit): ScenarioOperation {
  return (draft) => ({
    instruction: `Move ${describeChangeSetTopics(changes)} out of the commit ${quoteCommitSubject(source)} and into the commit ${quoteCommitSubject(target)}.`,
    steps: [uncommit(changes), amend(changes, target)].flatMap((operation) => operation(draft).steps),
  });
}

/** Removes the last commit, and leaves its changes uncommitted. */
export function undo(): ScenarioOperation {
  return (draft) => {
    const tip = draft.getBranchTip();
    removeCommitsFromBranch(draft, [tip]);
    draft.uncommittedChanges.unshift(...tip.changes);
    return {
      instruction: `Undo the last commit (${quoteCommitSubject(tip)}), but keep its changes on disk, uncommitted.`,
      steps: [["undo", tip.subject]],
    };
  };
}

/** Discards the uncommitted `changes`, whose files must contain no other uncommitted change. */
export function discard(
  changes: ChangeSet,
  description = `the uncommitted changes to ${formatChangedFiles(changes)}`,
): ScenarioOperation {
  return (draft) => ({
    instruction: `${draft.dice.pick(["Discard", "Throw away"])} ${description}.`,
    steps: [["discard", ...listChangeSetPaths(removeUncommittedChanges(draft, changes))]],
  });
}

/** Replaces `target` by one commit for each of `parts`, which together must be all of its changes. */
export function split(target: DraftCommit, parts: readonly ChangeSet[]): ScenarioOperation {
  return (draft) => {
    const authors = [...target.authors, AGENT_AUTHOR];
    const commits = parts.map((part) => draft.createDetachedCommit(part, { body: "", authors }));
    draft.replaceBranchCommits(draft.listBranchCommits().flatMap((commit) => (commit === target ? commits : commit)));
    const descriptions = commits.map(
      (part) => `${describeChangeSetTopics(part.changes)}, with the message ${quoteCommitSubject(part)}`,
    );
    const subject = quoteCommitSubject(target);
    const request = draft.dice.pick([`Split the commit ${subject} into`, `Replace ${subject} by`]);
    const selections = commits.flatMap((part) => [part.subject, ...toDiffSelection(part.changes)]);
    return {
      instruction: `${request} ${commits.length} commits in its place, oldest first: ${descriptions.join("; ")}.`,
      steps: [["split", target.subject, ...selections]],
    };
  };
}

/** Moves `commits`, in the order given, to directly after `base`. */
export function reorder(commits: readonly DraftCommit[], base: DraftCommit): ScenarioOperation {
  return (draft) => {
    const otherCommits = excludeItems(draft.listBranchCommits(), commits);
    draft.replaceBranchCommits(otherCommits.flatMap((commit) => (commit === base ? [commit, ...commits] : commit)));
    const subjects =
      formatConjunctionList(commits.map(quoteCommitSubject)) + (commits.length > 1 ? ", in that order," : "");
    const position = draft.dice.pick(["right after", "directly on top of"]);
    return {
      instruction: `Reorder the history so as to put ${subjects} ${position} ${quoteCommitSubject(base)}.`,
      steps: commits.map((commit, index) => ["move", commit.subject, (commits[index - 1] ?? base).subject]),
    };
  };
}

/** Combines `target` and the `descendants` that follow it into one commit with a new message. */
export function squash(target: DraftCommit, descendants: readonly DraftCommit[]): ScenarioOperation {
  return (draft) => {
    const commits = [target, ...descendants];
    const subject = draft.generateCommitSubject(target.changes);
    const subjects = formatConjunctionList(commits.map(quoteCommitSubject));
    const includesTip = descendants.includes(draft.getBranchTip());
    const description = includesTip ? `the last ${commits.length} commits (${subjects})` : subjects;
    const steps = squashIntoCommit(draft, target, descendants);
    steps.push(["reword", target.subject, subject]);
    target.authors = [...commits.flatMap((commit) => commit.authors), AGENT_AUTHOR];
    Object.assign(target, { subject, body: "" });
    const verb = draft.dice.pick(["Squash", "Combine"]);
    return {
      instruction: `${verb} ${description} into one commit whose whole message is ${quoteCommitSubject(target)}.`,
      steps,
    };
  };
}

/** Merges `source` into the earlier commit `target`, which keeps its message and author. */
export function fixup(source: DraftCommit, target: DraftCommit): ScenarioOperation {
  return (draft) => ({
    instruction: `Fold the commit ${quoteCommitSubject(source)} into ${quoteCommitSubject(target)}, which keeps its message and author.`,
    steps: squashIntoCommit(draft, target, [source]),
  });
}

/** Replaces the message of `target` by a generated subject. */
export function reword(target: DraftCommit): ScenarioOperation {
  return (draft) => {
    const description = describeCommitInInstruction(draft, target);
    const oldSubject = target.subject;
    Object.assign(target, { subject: draft.generateCommitSubject(target.changes), body: "" });
    return {
      instruction: `Change the whole message of ${description} to ${quoteCommitSubject(target)}.`,
      steps: [["reword", oldSubject, target.subject]],
    };
  };
}

/** Removes `target` and its changes from the current branch. */
export function drop(target: DraftCommit): ScenarioOperation {
  return (draft) => {
    const description = describeCommitInInstruction(draft, target);
    removeCommitsFromBranch(draft, [target]);
    return {
      instruction: `${draft.dice.pick(["Remove", "Drop"])} ${description} from this branch, along with its changes.`,
      steps: [["drop", target.subject]],
    };
  };
}

function describeCommitInInstruction(draft: ScenarioDraft, commit: DraftCommit): string {
  const subject = quoteCommitSubject(commit);
  return commit === draft.getBranchTip() ? `the last commit (${subject})` : `the commit ${subject}`;
}

function removeCommitsFromBranch(draft: ScenarioDraft, commits: readonly DraftCommit[]): void {
  draft.replaceBranchCommits(excludeItems(draft.listBranchCommits(), commits));
}

/** Moves the changes of `sources` into `target`, removes `sources`, and returns the equivalent reference steps. */
function squashIntoCommit(draft: ScenarioDraft, target: DraftCommit, sources: readonly DraftCommit[]): ReferenceStep[] {
  target.changes.push(...sources.flatMap((source) => source.changes));
  removeCommitsFromBranch(draft, sources);
  return sources.map((source) => ["fixup", source.subject, target.subject]);
}

/** Removes `changeSet` from the draft's uncommitted and staged changes, and returns it as an array. */
function removeUncommittedChanges(draft: ScenarioDraft, changeSet: ChangeSet): ProjectChange[] {
  const changes = [changeSet].flat();
  draft.uncommittedChanges = excludeItems(draft.uncommittedChanges, changes);
  draft.stagedChanges = excludeItems(draft.stagedChanges, changes);
  return changes;
}
