import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { REMOTES_DIR, REPOSITORY_DIR, type VcsTool } from "../../arm/workspace.ts";
import { PROCESS_OWNER_PREFIX } from "../../util/process-owner.ts";
import { createScratchDirectory } from "../../util/scratch-directory.ts";
import { GitError, runGit } from "../repository/git.ts";
import type { GitTree } from "../repository/objects.ts";
import { BRANCH_REF_PREFIX, LOCAL_GIT_DIR, ORIGIN_DIR, REMOTE_GIT_DIR, STASH_REF } from "../repository/state.ts";
import { type ActualCommit, readCommitsWithAncestors } from "./read-commits.ts";
import { CorruptRepositoryError, UntrustedDirectory } from "./untrusted-directory.ts";

interface GitDirectoryState {
  /** The value of `HEAD` and of every ref, by full name: an object id, or `ref: NAME`. */
  readonly refs: ReadonlyMap<string, string>;
  /** The commit of each ref in `refs` whose value is the id of a branch tip, a stash or a detached `HEAD`. */
  readonly tips: ReadonlyMap<string, ActualCommit>;
  /** Undefined if `HEAD` is detached. */
  readonly headRef?: string;
  readonly headCommit?: ActualCommit;
  /** The commit ids in the stash's reflog, oldest first. */
  readonly stashes: readonly string[];
  /** The relative paths of its files and directories. */
  readonly paths: readonly string[];
}

interface GitIndexEntry {
  readonly path: string;
  readonly mode: string;
  readonly id: string;
  readonly isUnmerged: boolean;
  /** Marked assume-unchanged or skip-worktree, so that Git ignores changes to the file. */
  readonly isHidden: boolean;
}

/** Everything that the grader reads of the agent's repository and remotes. */
export interface ActualState extends GitDirectoryState {
  /** The allowed tools, without jj if the repository has no `.jj` directory. */
  readonly tools: readonly VcsTool[];
  readonly index: readonly GitIndexEntry[];
  readonly worktree: GitTree;
  /** Lines of `name=value`, or null if the configuration file is unchanged. */
  readonly config: readonly string[] | null;
  readonly remote: GitDirectoryState | null;
  /** The entries of `REMOTES_DIR`. */
  readonly remoteNames: readonly string[];
}

export interface ReadStateOptions {
  /** The tools that the arm allows. */
  tools: readonly VcsTool[];
  scratchDir?: string;
}

/** Each makes Git read objects or history from another location. */
const OBJECT_REDIRECT_FILES = ["commondir", "objects/info/alternates", "info/grafts", "shallow"];
const MAX_INDEX_BYTES = 128 << 10;
const OBJECT_ID_PATTERN = /^[0-9a-f]{40}$/;

/**
 * Throws `CorruptRepositoryError` if `root` has no readable repository. Git never opens the agent's repository: it runs
 * in an empty temporary one, with the agent's object directory and copies of its index and configuration.
 */
export async function readActualRepositoryState(
  root: string,
  initialConfig: string,
  { tools: allowedTools, scratchDir = tmpdir() }: ReadStateOptions,
): Promise<ActualState> {
  const repository = new UntrustedDirectory(root, REPOSITORY_DIR, [".git", ".jj"]);
  const local = new UntrustedDirectory(root, LOCAL_GIT_DIR, ["hooks"]);
  const remotes = new UntrustedDirectory(root, REMOTES_DIR, [ORIGIN_DIR]);
  const origin = remotes.entries.has(ORIGIN_DIR) ? new UntrustedDirectory(root, REMOTE_GIT_DIR, ["hooks"]) : null;
  const hasJj = repository.entries.get(".jj")?.isDirectory();
  const tools = allowedTools.filter((tool) => tool !== "jj" || hasJj);
  const paths = [...repository.listFilePaths(), ...(hasJj && !tools.includes("jj") ? [".jj"] : [])];
  const worktree = new Map(paths.map((path) => [path, repository.readFile(path)]));
  assertSafeGitDirectory(local);
  if (origin) assertSafeGitDirectory(origin);

  const gitDir = createScratchDirectory(scratchDir, PROCESS_OWNER_PREFIX);
  try {
    for (const directory of ["refs", "objects"]) mkdirSync(join(gitDir, directory));
    writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/none\n");
    const reads = [
      readGitDirectoryState(local, gitDir),
      readGitIndexEntries(local, gitDir),
      readGitConfigIfChanged(local, initialConfig, gitDir),
      origin && readGitDirectoryState(origin, gitDir),
    ] as const;
    // No read may outlive `gitDir`, and the error that is reported must not depend on timing.
    await Promise.allSettled(reads);
    const [localState, index, config, remote] = await Promise.all(reads);
    const remoteNames = [...remotes.entries.keys()].filter((path) => !path.includes("/"));
    return { ...localState, tools, index, worktree, config, remote, remoteNames };
  } catch (error) {
    throw error instanceof GitError ? new CorruptRepositoryError(error.message.replaceAll(gitDir, ".git")) : error;
  } finally {
    rmSync(gitDir, { recursive: true, force: true });
  }
}

/** Throws if reading the objects of `directory` could redirect Git to another location or block it. */
function assertSafeGitDirectory(directory: UntrustedDirectory): void {
  for (const path of ["objects", "refs"]) {
    if (!directory.entries.get(path)?.isDirectory())
      throw directory.createCorruptPathError(path, "is missing or not a directory");
  }
  for (const path of directory.listFilePaths()) {
    if (OBJECT_REDIRECT_FILES.includes(path))
      throw directory.createCorruptPathError(path, "redirects objects or history");
    if (path.startsWith("objects/") && !directory.entries.get(path)?.isFile()) {
      throw directory.createCorruptPathError(path, "is not a regular file");
    }
  }
}

/** `gitDir` is the temporary repository, here and below. */
async function readGitDirectoryState(directory: UntrustedDirectory, gitDir: string): Promise<GitDirectoryState> {
  const refs = readGitRefs(directory);
  const stashLog = refs.has(STASH_REF) ? directory.readText(`logs/${STASH_REF}`) : "";
  const stashes = stashLog.match(/(?<=^\w{40} )\w{40}/gm) ?? [];
  const tipRefs = [...refs].filter(([name]) => name === "HEAD" || name.startsWith(BRANCH_REF_PREFIX));
  const ids = [...tipRefs.map(([, value]) => value), ...stashes].filter((value) => OBJECT_ID_PATTERN.test(value));
  const commits = await readCommitsWithAncestors(ids, {
    gitDir,
    env: { GIT_OBJECT_DIRECTORY: directory.resolvePath("objects") },
  });
  const tips = new Map<string, ActualCommit>();
  for (const [name, value] of refs) {
    const commit = commits.get(value);
    if (commit) tips.set(name, commit);
  }
  const headRef = /^ref: (.*)/s.exec(refs.get("HEAD") ?? "")?.[1];
  return {
    refs,
    tips,
    headRef,
    headCommit: tips.get(headRef ?? "HEAD"),
    stashes,
    paths: [...directory.entries.keys()],
  };
}

function readGitRefs(directory: UntrustedDirectory): Map<string, string> {
  const refs = new Map<string, string>();
  for (const line of directory.readText("packed-refs").split("\n")) {
    if (/^(#|\^|$)/.test(line)) continue;
    if (!/^[0-9a-f]{40} refs\//.test(line)) throw directory.createCorruptPathError("packed-refs", "is corrupt");
    refs.set(line.slice(41), line.slice(0, 40));
  }
  const looseRefs = directory.listFilePaths().filter((path) => /^refs\/.*(?<!\.lock)$/s.test(path));
  for (const name of ["HEAD", ...looseRefs]) {
    const value = directory.readText(name).trimEnd();
    if (!OBJECT_ID_PATTERN.test(value) && !value.startsWith("ref: refs/")) {
      throw directory.createCorruptPathError(name, "is missing or corrupt");
    }
    refs.set(name, value);
  }
  return refs;
}

async function readGitIndexEntries(directory: UntrustedDirectory, gitDir: string): Promise<GitIndexEntry[]> {
  for (const name of directory.listFilePaths().filter((path) => /^(index|sharedindex\.\w+)$/.test(path))) {
    const bytes = directory.readBytes(name);
    if (bytes.length > MAX_INDEX_BYTES)
      throw directory.createCorruptPathError(name, `exceeds ${MAX_INDEX_BYTES} bytes`);
    writeFileSync(join(gitDir, name), bytes);
  }
  const listing = await runGit(["ls-files", "--stage", "-v", "-z"], { gitDir });
  const matches = [...listing.matchAll(/(.) (\d+) (\w+) (\d)\t([^\0]*)\0/g)];
  return matches.map(([, tag, mode = "", id = "", stage, path = ""]) => ({
    path,
    mode,
    id,
    isUnmerged: stage !== "0",
    isHidden: tag !== "H" && tag !== "M",
  }));
}

async function readGitConfigIfChanged(directory: UntrustedDirectory, initialConfig: string, gitDir: string) {
  const stdin = directory.readText("config");
  if (stdin === initialConfig) return null;
  const listing = await runGit(["config", "--file", "-", "--no-includes", "--list", "-z"], { gitDir, stdin });
  return listing.split("\0").map((entry) => entry.replace("\n", "="));
}
