import { REMOTES_DIR, REPOSITORY_DIR } from "../../arm/workspace.ts";
import type { EncodedCommit, GitTree } from "./objects.ts";

export const BRANCH_REF_PREFIX = "refs/heads/";
export const STASH_REF = "refs/stash";
export const ORIGIN_REMOTE = "origin";
export const TRACKING_REF_PREFIX = `refs/remotes/${ORIGIN_REMOTE}/`;
export const ORIGIN_DIR = `${ORIGIN_REMOTE}.git`;
export const ORIGIN_URL = `../remotes/${ORIGIN_DIR}`;
/** Relative to the root of a task, as is `REMOTE_GIT_DIR`. */
export const LOCAL_GIT_DIR = `${REPOSITORY_DIR}/.git`;
export const REMOTE_GIT_DIR = `${REMOTES_DIR}/${ORIGIN_DIR}`;

/** Removes `BRANCH_REF_PREFIX` from `ref`. */
export function toBranchName(ref: string): string {
  return ref.slice(BRANCH_REF_PREFIX.length);
}

/** A commit of a scenario, with the variations of it that the grader accepts. */
export interface ScenarioCommit extends EncodedCommit {
  readonly allowedAuthors: readonly string[];
  /** If true, any one-line message is accepted. */
  readonly allowsAnyMessage: boolean;
}

/** The repository that the agent is given, and the one that it must produce. */
export interface ScenarioStates {
  readonly start: RepositoryState;
  readonly expected: RepositoryState;
}

export interface RepositoryState {
  /** Branches and tags, by full name. */
  readonly refs: ReadonlyMap<string, ScenarioCommit>;
  /** The branch that is checked out, and its tip. */
  readonly branch: string;
  readonly head: ScenarioCommit;
  /** If true, any name is accepted for `branch`. */
  readonly allowsAnyBranchName: boolean;
  readonly index: GitTree;
  readonly worktree: GitTree;
  /** Returns the tree of `head`, then each tree that results from staging some uncommitted changes to `path`. */
  listStageableTrees(path: string): GitTree[];
  /** Oldest first. */
  readonly stashes: readonly EncodedCommit[];
  /** The reflog of `branch` and of `HEAD`, oldest first. */
  readonly reflog: readonly { readonly commit: EncodedCommit; readonly action: string }[];
  /** The remote's refs and the local remote-tracking refs. Both are empty without a remote. */
  readonly remoteRefs: ReadonlyMap<string, ScenarioCommit>;
  readonly trackingRefs: ReadonlyMap<string, ScenarioCommit>;
}
