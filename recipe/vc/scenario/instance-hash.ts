// Campaigns store both hashes: a change to the parts or to their order stops stored campaigns from continuing.
import { computeHash } from "../../util/hash.ts";
import { collectReachableCommits, listChangedTreePaths } from "../repository/objects.ts";
import type { RepositoryState, ScenarioStates } from "../repository/state.ts";

type HashParts = Generator<string | Buffer>;

/** Identifies the instruction and the contents of the `start` and `expected` states. */
export function computeScenarioInstanceHash(instruction: string, { start, expected }: ScenarioStates): string {
  return computeHash([instruction, ...listContentHashInputs(start), ...listContentHashInputs(expected)]);
}

/**
 * Identifies everything that the grader reads of `start` and `expected`. A change of wording preserves it only if each
 * operation still makes the same number of random draws, because later draws generate subjects and branch names.
 */
export function computeScenarioStateHash({ start, expected }: ScenarioStates): string {
  return computeHash(
    [start, expected].flatMap((state) => [...listContentHashInputs(state), ...listGradingHashInputs(state)]),
  );
}

function* listContentHashInputs(state: RepositoryState): HashParts {
  for (const [ref, { id }] of [...state.refs, ...state.remoteRefs, ...state.trackingRefs]) yield ref + id;
  for (const { id } of [...state.stashes, ...state.reflog.map(({ commit }) => commit)]) yield id;
  for (const [path, file] of [...state.index, ...state.worktree]) yield* [path + file.mode, file.bytes];
}

/** The checked-out branch and the alternatives that the grader accepts, which no commit id covers. */
function* listGradingHashInputs(state: RepositoryState): HashParts {
  yield* [state.branch, String(state.allowsAnyBranchName)];
  for (const { id, allowsAnyMessage, allowedAuthors } of collectReachableCommits(state.refs.values()).values()) {
    yield [id, allowsAnyMessage, ...allowedAuthors].join();
  }
  for (const path of listChangedTreePaths(state.head.tree, state.worktree)) {
    for (const tree of state.listStageableTrees(path)) yield tree.get(path)?.bytes ?? "";
  }
}
