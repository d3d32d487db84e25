import { AGENT_IDENTITY } from "../../arm/workspace.ts";
import type { DiffSelection, ReferenceStep } from "../reference/script.ts";
import type { ChangeSet, DraftCommit, ScenarioDraft } from "./draft.ts";

/** Applies one requested change to `draft`, and returns its part of the instruction and of the reference solution. */
export type ScenarioOperation = (draft: ScenarioDraft) => { instruction: string; steps: ReferenceStep[] };

export const AGENT_AUTHOR = `${AGENT_IDENTITY.name} <${AGENT_IDENTITY.email}>`;

export function toDiffSelection(changes: ChangeSet): DiffSelection {
  const { partial = [], whole = [] } = Object.groupBy([changes].flat(), (change) =>
    change.isPartial ? "partial" : "whole",
  );
  return [
    listChangeSetTopics(partial).join("|"),
    listChangeSetPaths(partial).join(" "),
    listChangeSetPaths(whole).join(" "),
  ];
}

/** Formats the paths of `changes` for an instruction. Scenario files import it as `files`. */
export function formatChangedFiles(changes: ChangeSet): string {
  return formatConjunctionList(listChangeSetPaths(changes).map((path) => `\`${path}\``));
}

export const describeChangeSetTopics = (changes: ChangeSet) =>
  `the changes about ${formatConjunctionList(listChangeSetTopics(changes))}`;
export const quoteCommitSubject = (commit: DraftCommit) => `"${commit.subject}"`;
const listChangeSetTopics = (changes: ChangeSet) => [...new Set([changes].flat().map(({ topic }) => topic))];
export const listChangeSetPaths = (changes: ChangeSet) => [...new Set([changes].flat().flatMap(({ paths }) => paths))];
export const excludeItems = <T>(items: readonly T[], excluded: readonly T[]) =>
  items.filter((item) => !excluded.includes(item));
export const formatConjunctionList = (items: string[]) => items.join(", ").replace(/, (?!.*, )/, " and ");
