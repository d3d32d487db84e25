import { hash } from "node:crypto";
import { basename } from "node:path";

export const REGULAR_FILE_MODE = "100644";
export const EXECUTABLE_FILE_MODE = "100755";
export const DIRECTORY_MODE = "40000";

export interface GitFile {
  readonly mode: string;
  readonly bytes: Buffer;
}

/** Files by their path from the root of the repository. */
export type GitTree = ReadonlyMap<string, GitFile>;

export interface GitCommit {
  readonly id: string;
  readonly parents: readonly this[];
  /** `Name <address>`. */
  readonly author: string;
  readonly message: string;
  readonly tree: GitTree;
}

/** A generated commit. `objects` contains its commit, tree and blob objects. */
export interface EncodedCommit extends GitCommit {
  readonly time: number;
  readonly objects: GitObjectMap;
}

/** By id. */
export type GitObjectMap = Map<string, { type: string; body: Buffer }>;

/** Prepends Git's object header to `body`. */
export function serializeGitObject(type: string, body: Buffer): Buffer {
  return Buffer.concat([Buffer.from(`${type} ${body.length}\0`), body]);
}

export function computeGitObjectId(type: string, body: Buffer): string {
  return hash("sha1", serializeGitObject(type, body));
}

/** Encodes a commit as Git would, so its id is known without starting Git. */
export function encodeGitCommit(commit: Omit<EncodedCommit, "id" | "objects">): EncodedCommit {
  const objects: GitObjectMap = new Map();
  const signature = `${commit.author} ${commit.time} +0000`;
  const lines = [
    `tree ${addGitTreeObject(commit.tree, objects)}`,
    ...commit.parents.map((parent) => `parent ${parent.id}`),
    `author ${signature}`,
    `committer ${signature}`,
    "",
    `${commit.message}\n`,
  ];
  return { ...commit, id: addGitObject("commit", Buffer.from(lines.join("\n")), objects), objects };
}

/** Adds the tree of the directory `prefix`, which contains all of `files`, to `objects`. Returns its id. */
function addGitTreeObject(files: Iterable<[string, GitFile]>, objects: GitObjectMap, prefix = ""): string {
  // Git sorts a directory as if its name ended in a slash.
  const filesByChild = Map.groupBy(files, ([path]) => path.slice(0, path.indexOf("/", prefix.length) + 1) || path);
  const entries = [...filesByChild.keys()].sort().map((path) => {
    const childFiles = filesByChild.get(path) ?? [];
    const file = path.endsWith("/") ? undefined : childFiles[0]?.[1];
    const id = file ? addGitObject("blob", file.bytes, objects) : addGitTreeObject(childFiles, objects, path);
    return Buffer.from(`${file?.mode ?? DIRECTORY_MODE} ${basename(path)}\0`).toString("hex") + id;
  });
  return addGitObject("tree", Buffer.from(entries.join(""), "hex"), objects);
}

/** Avoids hashing a file again for each commit that leaves it unchanged. */
const objectIdCache = new WeakMap<Buffer, string>();

export function addGitObject(type: string, body: Buffer, objects: GitObjectMap): string {
  const id = objectIdCache.getOrInsertComputed(body, () => computeGitObjectId(type, body));
  objects.set(id, { type, body });
  return id;
}

/** Returns `tips` and all their ancestors, by id. */
export function collectReachableCommits<Commit extends GitCommit>(tips: Iterable<Commit>): Map<string, Commit> {
  const reachable = new Map([...tips].map((tip) => [tip.id, tip]));
  for (const commit of reachable.values()) {
    for (const parent of commit.parents) reachable.set(parent.id, parent);
  }
  return reachable;
}

export function getCommitSubject(commit: GitCommit): string {
  return commit.message.split("\n", 1)[0] ?? "";
}

export function isSameGitFile(a: GitFile | undefined, b: GitFile | undefined): boolean {
  return a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;
}

/** The paths at which two trees differ, sorted. */
export function listChangedTreePaths(a: GitTree, b: GitTree): string[] {
  const paths = new Set([...a.keys(), ...b.keys()]);
  return [...paths].filter((path) => !isSameGitFile(a.get(path), b.get(path))).sort();
}
