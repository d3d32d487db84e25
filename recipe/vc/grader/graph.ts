import { type GitCommit, getCommitSubject } from "../repository/objects.ts";
import { BRANCH_REF_PREFIX, ORIGIN_REMOTE, toBranchName } from "../repository/state.ts";
import { escapeReportText } from "./mismatch.ts";

const MAX_GRAPH_LINES = 40;

type NamedCommit = [name: string, commit: GitCommit];

/** Formats the history of `head` and of the branches among `localRefs` and `remoteRefs`. */
export function formatRepositoryGraph(
  localRefs: Iterable<NamedCommit>,
  remoteRefs: Iterable<NamedCommit>,
  head: GitCommit | undefined,
): string {
  const tips = new Map([...listBranchTips(localRefs, ""), ...listBranchTips(remoteRefs, `${ORIGIN_REMOTE}/`)]);
  return formatCommitGraph(head ? tips.set("HEAD", head) : tips);
}

function listBranchTips(refs: Iterable<NamedCommit>, namePrefix: string): NamedCommit[] {
  return [...refs]
    .filter(([ref]) => ref.startsWith(BRANCH_REF_PREFIX))
    .map(([ref, tip]): NamedCommit => [namePrefix + toBranchName(ref), tip])
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

/**
 * Formats the first-parent history of `tips`, newest first. Each fork is indented above the commit that it forks from.
 * A merge commit is marked `M`.
 */
function formatCommitGraph(tips: ReadonlyMap<string, GitCommit>): string {
  const commits = new Map<string, GitCommit>();
  for (const tip of tips.values()) {
    for (let commit: GitCommit | undefined = tip; commit; commit = commit.parents[0]) commits.set(commit.id, commit);
  }
  const childrenByParentId = Map.groupBy(commits.values(), (commit) => commit.parents[0]?.id);
  const formatCommitAndDescendants = (commit: GitCommit): string[] => {
    const [firstChild, ...forks] = childrenByParentId.get(commit.id) ?? [];
    const names = [...tips].filter(([, tip]) => tip.id === commit.id).map(([name]) => name);
    const labels = names.length > 0 ? ` (${escapeReportText(names.join(", "))})` : "";
    return [
      ...(firstChild ? formatCommitAndDescendants(firstChild) : []),
      ...forks.flatMap((fork) => [...formatCommitAndDescendants(fork).map((line) => `| ${line}`), "|/"]),
      `${commit.parents.length > 1 ? "M" : "*"} ${escapeReportText(getCommitSubject(commit))}${labels}`,
    ];
  };
  const lines = (childrenByParentId.get(undefined) ?? [])
    .flatMap((root) => ["", ...formatCommitAndDescendants(root)])
    .slice(1);
  return lines.slice(0, MAX_GRAPH_LINES).join("\n") + (lines.length > MAX_GRAPH_LINES ? "\n..." : "");
}
