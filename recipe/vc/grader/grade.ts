import type { Grade } from "../../task/task.ts";
import { formatRepositoryConfig } from "../repository/layout.ts";
import type { RepositoryState, ScenarioStates } from "../repository/state.ts";
import { findCheckoutMismatches } from "./checkout.ts";
import { formatRepositoryGraph } from "./graph.ts";
import { escapeReportText, FAILURE_CLASSES, type GradingInput, type StateMismatch } from "./mismatch.ts";
import { type ActualState, type ReadStateOptions, readActualRepositoryState } from "./read-state.ts";
import { findRefMismatches, renameExpectedBranchToActual } from "./refs.ts";
import { findRemoteMismatches } from "./remotes.ts";
import { isToolInternalRefOrSetting } from "./tool-metadata.ts";
import { findUnfinishedGitOperations } from "./unfinished-operations.ts";
import { CorruptRepositoryError } from "./untrusted-directory.ts";

const MAX_REPORTED_MISMATCHES = 8;

/** Compares the repository and the remotes under `root` with `expected`. */
export async function gradeRepository(
  root: string,
  { start, expected }: ScenarioStates,
  options: ReadStateOptions,
): Promise<Grade> {
  let actual: ActualState;
  try {
    actual = await readActualRepositoryState(root, formatRepositoryConfig(start), options);
  } catch (error) {
    if (!(error instanceof CorruptRepositoryError)) throw error;
    return buildFailingGrade([["REPOSITORY_WRECKED", escapeReportText(error.message)]], expected, "(unreadable)");
  }
  const mismatches = findRepositoryMismatches({
    start,
    expected: renameExpectedBranchToActual(expected, actual),
    actual,
  });
  if (mismatches.length === 0) {
    return { reward: 1, failureClass: null, report: "The repository is as the task asks.", violation: false };
  }
  if (findRepositoryMismatches({ start, expected: start, actual }).length === 0) {
    mismatches.push(["NO_OP", "the repository is as it was at the start"]);
  }
  const [localTips = [], remoteTips = []] = [actual, actual.remote].map((state) =>
    state?.tips.entries().filter(([ref]) => !isToolInternalRefOrSetting(ref, actual.tools)),
  );
  return buildFailingGrade(mismatches, expected, formatRepositoryGraph(localTips, remoteTips, actual.headCommit));
}

function findRepositoryMismatches(input: GradingInput): StateMismatch[] {
  const checks = [findUnfinishedGitOperations, findRefMismatches, findCheckoutMismatches, findRemoteMismatches];
  return checks.flatMap((check) => [...check(input)]);
}

function buildFailingGrade(mismatches: StateMismatch[], expected: RepositoryState, actualGraph: string): Grade {
  const sorted = mismatches.toSorted(([a], [b]) => FAILURE_CLASSES.indexOf(a) - FAILURE_CLASSES.indexOf(b));
  const lines = sorted
    .slice(0, MAX_REPORTED_MISMATCHES)
    .map(([failureClass, message]) => `${failureClass}: ${message}.`);
  if (sorted.length > lines.length) lines.push(`And ${sorted.length - lines.length} more.`);
  return {
    reward: 0,
    failureClass: sorted[0]?.[0] ?? null,
    report: lines.join("\n"),
    violation: false,
    graphs: { expected: formatRepositoryGraph(expected.refs, expected.remoteRefs, expected.head), actual: actualGraph },
  };
}
