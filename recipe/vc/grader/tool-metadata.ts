import type { VcsTool } from "../../arm/workspace.ts";
import { BRANCH_REF_PREFIX } from "../repository/state.ts";
import type { ActualCommit } from "./read-commits.ts";

export const GITBUTLER_WORKSPACE_REF = `${BRANCH_REF_PREFIX}gitbutler/workspace`;
export const GITBUTLER_EDIT_REF = `${BRANCH_REF_PREFIX}gitbutler/edit`;

/** The refs and settings that each tool creates for its own use. */
const METADATA_PATTERNS: Record<VcsTool, RegExp | null> = {
  git: null,
  jj: /^refs\/jj\//,
  but: /^refs\/(heads\/gitbutler\/(workspace|target|edit)$|gitbutler\/|remotes\/gb-local\/)|^remote\.gb-local\./,
};

export function isToolInternalRefOrSetting(refOrSetting: string, tools: readonly VcsTool[]): boolean {
  return tools.some((tool) => METADATA_PATTERNS[tool]?.test(refOrSetting));
}

/** Whether jj or GitButler marked the commit as conflicted. Its files need not contain conflict markers. */
export function isCommitMarkedConflicted({ headerNames, message, tree }: ActualCommit): boolean {
  return (
    headerNames.includes("jj:trees") ||
    headerNames.includes("gitbutler-conflicted") ||
    /^GitButler-Conflict\b/m.test(message) ||
    [...tree.keys()].some((path) => /^\.(jjconflict|conflict)-(side|base)-/.test(path))
  );
}
