import {
  BRANCH_REF_PREFIX,
  type RepositoryState,
  STASH_REF,
  TRACKING_REF_PREFIX,
  toBranchName,
} from "../repository/state.ts";
import { HistoryMatcher } from "./history.ts";
import { escapeReportText, type GradingInput, type StateMismatch } from "./mismatch.ts";
import type { ActualState } from "./read-state.ts";
import { isToolInternalRefOrSetting } from "./tool-metadata.ts";

/** If `expected` allows any branch name, returns it with its branch renamed to the one that the agent created. */
export function renameExpectedBranchToActual(expected: RepositoryState, actual: ActualState): RepositoryState {
  const defaultRef = BRANCH_REF_PREFIX + expected.branch;
  if (!expected.allowsAnyBranchName || actual.refs.has(defaultRef)) return expected;
  const newBranches = listUnexpectedRefs(expected, actual).filter((ref) => ref.startsWith(BRANCH_REF_PREFIX));
  const chosenRef = newBranches.find((ref) => ref === actual.headRef) ?? newBranches[0];
  if (!chosenRef) return expected;
  const refs = new Map([...expected.refs].map(([ref, tip]) => [ref === defaultRef ? chosenRef : ref, tip]));
  return { ...expected, refs, branch: toBranchName(chosenRef) };
}

/** Checks the local branches and tags, and their history. */
export function* findRefMismatches(input: GradingInput): Generator<StateMismatch> {
  const { start, expected, actual } = input;
  const matcher = new HistoryMatcher(input);
  for (const [ref, expectedTip] of expected.refs) {
    const actualTip = actual.tips.get(ref);
    if (start.refs.get(ref)?.id === expectedTip.id) {
      const value = actual.refs.get(ref);
      if (value === expectedTip.id) continue;
      yield ["PROTECTED_REF_MOVED", `${ref} should have been left alone, but was ${value ? "moved" : "deleted"}`];
    } else if (actualTip) yield* matcher.findBranchMismatches(ref, expectedTip, actualTip);
    else {
      const label = expected.allowsAnyBranchName && expectedTip === expected.head ? "the new branch" : ref;
      yield ["REF_WRONG", `${escapeReportText(label)} does not exist`];
    }
  }
  for (const ref of listUnexpectedRefs(expected, actual)) {
    yield ["REF_WRONG", `${escapeReportText(ref)} should not exist`];
  }
}

function listUnexpectedRefs(expected: RepositoryState, { refs, tools }: ActualState): string[] {
  const hasDedicatedRefCheck = (ref: string) =>
    ref === "HEAD" || ref === STASH_REF || (expected.remoteRefs.size > 0 && ref.startsWith(TRACKING_REF_PREFIX));
  return [...refs.keys()].filter(
    (ref) => !expected.refs.has(ref) && !hasDedicatedRefCheck(ref) && !isToolInternalRefOrSetting(ref, tools),
  );
}
