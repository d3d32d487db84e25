import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { REMOTES_DIR, REPOSITORY_DIR, TRUNK_BRANCH } from "../../arm/workspace.ts";
import { runGit } from "./git.ts";
import {
  addGitObject,
  collectReachableCommits,
  type EncodedCommit,
  EXECUTABLE_FILE_MODE,
  type GitObjectMap,
  listChangedTreePaths,
  serializeGitObject,
} from "./objects.ts";
import {
  BRANCH_REF_PREFIX,
  LOCAL_GIT_DIR,
  ORIGIN_REMOTE,
  ORIGIN_URL,
  REMOTE_GIT_DIR,
  type RepositoryState,
  STASH_REF,
  TRACKING_REF_PREFIX,
} from "./state.ts";

/** File contents by relative path. */
type FileMap = Map<string, Buffer | string>;

const NULL_OBJECT_ID = "0".repeat(40);
const BARE_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n";

/** Returns the files of each Git directory of `start`, by its path from the root. Omits the uncommitted state. */
export function buildGitDirectoryFiles(start: RepositoryState): Map<string, FileMap> {
  const refs = new Map([...start.refs, ...start.trackingRefs]);
  const localFiles = buildObjectAndRefFiles(start.branch, refs, [
    ...start.stashes,
    ...start.reflog.map(({ commit }) => commit),
  ]);
  localFiles.set("config", formatRepositoryConfig(start));
  if (start.reflog.length > 0) {
    const reflog = formatReflog(start.reflog);
    localFiles.set("logs/HEAD", reflog).set(`logs/${BRANCH_REF_PREFIX}${start.branch}`, reflog);
  }
  const directories = new Map([[LOCAL_GIT_DIR, localFiles]]);
  if (start.remoteRefs.size > 0) {
    directories.set(
      REMOTE_GIT_DIR,
      buildObjectAndRefFiles(TRUNK_BRANCH, start.remoteRefs, []).set("config", BARE_CONFIG),
    );
  }
  return directories;
}

/** Writes `gitFiles` from `buildGitDirectoryFiles` under `root`, and checks out `HEAD`. */
export async function createRepository(root: string, gitFiles: Map<string, FileMap>): Promise<void> {
  mkdirSync(join(root, REMOTES_DIR), { recursive: true });
  for (const [gitDir, files] of gitFiles) writeFiles(join(root, gitDir), files);
  // Git does not need these directories, but GitButler does.
  for (const directory of ["objects/info", "objects/pack"]) mkdirSync(join(root, LOCAL_GIT_DIR, directory));
  await runGitInWorktree(root, ["read-tree", "--reset", "-u", "HEAD"]);
}

/** Adds the uncommitted changes, staged changes and stashes of `start` to the clean repository under `root`. */
export async function applyUncommittedChanges(root: string, start: RepositoryState): Promise<void> {
  for (const path of listChangedTreePaths(start.head.tree, start.worktree)) {
    const [file, target] = [start.worktree.get(path), join(root, REPOSITORY_DIR, path)];
    rmSync(target, { force: true });
    if (!file) continue;
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, file.bytes, { mode: file.mode === EXECUTABLE_FILE_MODE ? 0o755 : 0o644 });
  }
  const objects: GitObjectMap = new Map();
  const indexLines = listChangedTreePaths(start.head.tree, start.index).map((path) => {
    const file = start.index.get(path);
    const entry = file && `${file.mode} ${addGitObject("blob", file.bytes, objects)}`;
    return `${entry ?? `0 ${NULL_OBJECT_ID}`}\t${path}\n`;
  });
  const files = buildLooseObjectFiles(objects);
  const newestStash = start.stashes.at(-1);
  if (newestStash) {
    const entries = start.stashes.map((commit) => ({ commit, action: commit.message }));
    files.set(STASH_REF, `${newestStash.id}\n`).set(`logs/${STASH_REF}`, formatReflog(entries));
  }
  writeFiles(join(root, LOCAL_GIT_DIR), files);
  if (indexLines.length > 0) await runGitInWorktree(root, ["update-index", "--index-info"], indexLines.join(""));
}

export function formatRepositoryConfig(start: RepositoryState): string {
  // A sandbox may show files under another owner or inode, which must not look like a change.
  const core = "repositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\tcheckStat = minimal";
  const sections = [`[core]\n\t${core}\n`];
  if (start.remoteRefs.size > 0) {
    sections.push(
      `[remote "${ORIGIN_REMOTE}"]\n\turl = ${ORIGIN_URL}\n\tfetch = +${BRANCH_REF_PREFIX}*:${TRACKING_REF_PREFIX}*\n`,
    );
  }
  for (const ref of start.trackingRefs.keys()) {
    const name = ref.slice(TRACKING_REF_PREFIX.length);
    sections.push(`[branch "${name}"]\n\tremote = ${ORIGIN_REMOTE}\n\tmerge = ${BRANCH_REF_PREFIX}${name}\n`);
  }
  return sections.join("");
}

/** Returns the files of `refs`, a `HEAD` on `branch`, and the loose objects reachable from `refs` or `extraTips`. */
function buildObjectAndRefFiles(
  branch: string,
  refs: ReadonlyMap<string, EncodedCommit>,
  extraTips: EncodedCommit[],
): FileMap {
  const commits = collectReachableCommits([...refs.values(), ...extraTips]).values();
  const files = buildLooseObjectFiles(new Map(commits.flatMap((commit) => commit.objects)));
  for (const [name, commit] of refs) files.set(name, `${commit.id}\n`);
  return files.set("HEAD", `ref: ${BRANCH_REF_PREFIX}${branch}\n`);
}

function buildLooseObjectFiles(objects: GitObjectMap): FileMap {
  const files: FileMap = new Map();
  for (const [id, { type, body }] of objects) {
    files.set(`objects/${id.slice(0, 2)}/${id.slice(2)}`, deflateSync(serializeGitObject(type, body)));
  }
  return files;
}

function formatReflog(entries: RepositoryState["reflog"]): string {
  const lines = entries.map(({ commit, action }, index) => {
    const previousId = entries[index - 1]?.commit.id ?? NULL_OBJECT_ID;
    return `${previousId} ${commit.id} ${commit.author} ${commit.time} +0000\t${action}\n`;
  });
  return lines.join("");
}

function writeFiles(root: string, files: FileMap): void {
  for (const directory of new Set(files.keys().map(dirname))) mkdirSync(join(root, directory), { recursive: true });
  for (const [path, contents] of files) writeFileSync(join(root, path), contents);
}

function runGitInWorktree(root: string, args: string[], stdin?: string): Promise<string> {
  return runGit(args, { gitDir: join(root, LOCAL_GIT_DIR), env: { GIT_WORK_TREE: join(root, REPOSITORY_DIR) }, stdin });
}
