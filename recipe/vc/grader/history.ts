import {
  collectReachableCommits,
  type GitCommit,
  type GitFile,
  type GitTree,
  isSameGitFile,
} from "../repository/objects.ts";
import { type RepositoryState, type ScenarioCommit, type ScenarioStates, toBranchName } from "../repository/state.ts";
import { AGENT_AUTHOR } from "../scenario/operation.ts";
import { FEATURES_FILE_PATH } from "../scenario/project.ts";
import {
  describeTreeDifferences,
  escapeReportText,
  formatCommitSubject,
  quoteReportText,
  type StateMismatch,
} from "./mismatch.ts";
import type { ActualCommit } from "./read-commits.ts";

const MAX_REPORTED_SUBJECTS = 12;

/** The first-parent `commits` after `base`, oldest first. */
interface CommitRange<Commit> {
  base: Commit | undefined;
  commits: Commit[];
}

/** Compares actual branches with expected ones, commit by commit. */
export class HistoryMatcher {
  /** The commits that must keep their ids: the ancestors of each start tip that the task does not rewrite. */
  readonly #pinnedCommits: ReadonlyMap<string, ScenarioCommit>;
  /** Detects a commit that two expected branches share and the actual branches do not. */
  readonly #actualIdsByExpectedId = new Map<string, string>();

  constructor({ start, expected }: ScenarioStates) {
    const listLocalAndRemoteTips = ({ refs, remoteRefs }: RepositoryState) => [
      ...refs.values(),
      ...remoteRefs.values(),
    ];
    const expectedCommits = collectReachableCommits(listLocalAndRemoteTips(expected));
    this.#pinnedCommits = collectReachableCommits(
      listLocalAndRemoteTips(start).filter((tip) => expectedCommits.has(tip.id)),
    );
  }

  *findBranchMismatches(ref: string, expectedTip: ScenarioCommit, actualTip: ActualCommit): Generator<StateMismatch> {
    const branch = escapeReportText(toBranchName(ref));
    const expected = this.#getRewritableCommitRange(expectedTip);
    const actual = this.#getRewritableCommitRange(actualTip);
    const graphDifference = describeCommitGraphDifference(expected, actual);
    if (graphDifference) return yield ["GRAPH_WRONG", `${branch} ${graphDifference}`];
    const tipDifferences = describeTreeDifferences(
      substituteEquivalentFeatureFile(actualTip.tree, expectedTip.tree),
      actualTip.tree,
    );
    for (const [index, expectedCommit] of expected.commits.entries()) {
      const actualCommit = actual.commits[index] ?? actualTip;
      const matchedId = this.#actualIdsByExpectedId.get(expectedCommit.id);
      this.#actualIdsByExpectedId.set(expectedCommit.id, actualCommit.id);
      const label = `commit ${index + 1} of ${branch}, ${formatCommitSubject(actualCommit)},`;
      if (!matchedId) {
        const differences = describeCommitTreeDifferences(expectedCommit, actualCommit);
        if (differences) yield [tipDifferences ? "CONTENT_WRONG" : "PARTITION_WRONG", `in ${label} ${differences}`];
        yield* findCommitMetadataMismatches(expectedCommit, actualCommit, label);
      } else if (matchedId !== actualCommit.id) {
        yield ["GRAPH_WRONG", `${label} is a copy of a commit that it should share with another branch`];
      }
    }
  }

  #getRewritableCommitRange<Commit extends GitCommit>(tip: Commit): CommitRange<Commit> {
    const commits: Commit[] = [];
    let base: Commit | undefined = tip;
    for (; base && !this.#pinnedCommits.has(base.id); base = base.parents[0]) commits.unshift(base);
    return { base, commits };
  }
}

/** Describes a merge commit, or a wrong base, count or order of commits. Returns null if there is none. */
function describeCommitGraphDifference(
  expected: CommitRange<ScenarioCommit>,
  actual: CommitRange<ActualCommit>,
): string | null {
  const merge = actual.commits.find((commit) => commit.parents.length > 1);
  if (merge) return `has a merge commit, ${formatCommitSubject(merge)}`;
  const base = expected.base ? `${expected.base.id.slice(0, 7)} ${formatCommitSubject(expected.base)}` : "nothing";
  if (expected.base?.id !== actual.base?.id) {
    const actualBase = actual.base ? formatCommitSubject(actual.base) : "none of the original commits";
    return `should build on the unaltered commit ${base}, but builds on ${actualBase}`;
  }
  const expectedSubjects = expected.commits.map(formatCommitSubject);
  const actualSubjects = actual.commits.map(formatCommitSubject);
  const isMisordered =
    expectedSubjects.join() !== actualSubjects.join() &&
    expectedSubjects.toSorted().join() === actualSubjects.toSorted().join();
  if (!isMisordered && expectedSubjects.length === actualSubjects.length) return null;
  const labels = expected.commits.map((commit) =>
    commit.allowsAnyMessage ? "a new commit" : formatCommitSubject(commit),
  );
  const formatCommitSubjectList = (subjects: string[]) =>
    subjects.slice(0, MAX_REPORTED_SUBJECTS).join(", ") || "no commit";
  return `should have, after ${base}: ${formatCommitSubjectList(labels)}. It has: ${formatCommitSubjectList(actualSubjects)}`;
}

function describeCommitTreeDifferences({ tree, parents }: ScenarioCommit, actual: ActualCommit): string {
  // Only a commit that is expected to change the feature list may reformat it.
  const isListUnchanged = isSameGitFile(tree.get(FEATURES_FILE_PATH), parents[0]?.tree.get(FEATURES_FILE_PATH));
  const listSource = isListUnchanged ? actual.parents[0] : actual;
  return describeTreeDifferences(substituteEquivalentFeatureFile(listSource?.tree, tree), actual.tree);
}

function* findCommitMetadataMismatches(
  expected: ScenarioCommit,
  actual: ActualCommit,
  label: string,
): Generator<StateMismatch> {
  const { allowsAnyMessage, message, allowedAuthors } = expected;
  if (allowsAnyMessage ? !/^.+$/.test(actual.message) : actual.message !== message) {
    const requirement = allowsAnyMessage ? "a message of one line" : `the message ${quoteReportText(message)}`;
    yield ["METADATA_WRONG", `${label} should have ${requirement}, not ${quoteReportText(actual.message)}`];
  }
  // A user who solves a task manually commits under their own name, so any committer counts as the agent.
  const isByAgent = allowedAuthors.includes(AGENT_AUTHOR) && actual.author === actual.committer;
  if (!allowedAuthors.includes(actual.author) && !isByAgent) {
    yield ["METADATA_WRONG", `${label} should be by ${allowedAuthors[0]}, not ${quoteReportText(actual.author)}`];
  }
}

/** Returns `expected`, with the feature list file of `actual` if the two lists have the same entries. */
export function substituteEquivalentFeatureFile(actual: GitTree | undefined, expected: GitTree): GitTree {
  const expectedFile = expected.get(FEATURES_FILE_PATH);
  const actualFile = actual?.get(FEATURES_FILE_PATH);
  const isEquivalent =
    actualFile &&
    expectedFile?.mode === actualFile.mode &&
    normalizeFeatureList(expectedFile) === normalizeFeatureList(actualFile);
  return isEquivalent ? new Map(expected).set(FEATURES_FILE_PATH, actualFile) : expected;
}

/** Returns the sorted entries as one string, or undefined if `file` is not a feature list. */
function normalizeFeatureList(file: GitFile): string | undefined {
  const list = /^enabled *= *\[([^\]]*)\]\s*$/.exec(file.bytes.toString())?.[1];
  const entries = list?.split(",").map((entry) => entry.trim());
  if (entries?.at(-1) === "") entries.pop();
  return entries?.sort().join();
}
