import { collectReachableCommits, listChangedTreePaths } from "../repository/objects.ts";
import { type ScenarioStates, toBranchName } from "../repository/state.ts";
import { formatConjunctionList } from "./operation.ts";

const KEEP_UNCOMMITTED_RULE = "All other uncommitted work must stay on disk, uncommitted and unaltered.";
const NO_OTHER_CHANGES_RULE =
  "Change nothing else (branches, commits, messages, authors, stashes, remotes, files), " +
  "and leave nothing extra behind, not even a backup.";

/** Lists the operations' `requests`, followed by every other condition that the grader checks. */
export function buildScenarioInstruction(requests: readonly string[], states: ScenarioStates): string {
  const { start, expected } = states;
  const introduction = `The repository in the current folder is on the branch \`${start.branch}\`.`;
  const lines = requests.length > 1 ? requests.map((request, index) => `${index + 1}. ${request}`) : requests;
  const rules = [
    buildStackedBranchInstruction(states),
    `Finish on ${expected.allowsAnyBranchName ? "the new branch" : `\`${expected.branch}\``}.`,
    listChangedTreePaths(expected.head.tree, expected.worktree).length > 0 && KEEP_UNCOMMITTED_RULE,
    NO_OTHER_CHANGES_RULE,
  ];
  return `${introduction}\n\n${lines.join("\n")}\n\n${rules.filter(Boolean).join(" ")}\n`;
}

/** Names the branches below the current one that its rewrite moves. Returns null if there are none. */
function buildStackedBranchInstruction({ start, expected }: ScenarioStates): string | null {
  const ancestors = collectReachableCommits(expected.head.parents);
  const names = [...expected.refs]
    .filter(([ref, { id }]) => id !== start.refs.get(ref)?.id && ancestors.has(id))
    .map(([ref]) => `\`${toBranchName(ref)}\``);
  if (names.length === 0) return null;
  return `This branch is stacked on ${formatConjunctionList(names)}, which must follow the rewrite and stay stacked, each with whatever remains of its own commits.`;
}
