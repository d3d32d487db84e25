import { type GitOptions, spawnIsolatedGit } from "../repository/git.ts";
import { DIRECTORY_MODE, type GitCommit, type GitFile } from "../repository/objects.ts";
import { ObjectReader } from "./object-reader.ts";
import { CorruptRepositoryError } from "./untrusted-directory.ts";

export interface ActualCommit extends GitCommit {
  readonly committer: string;
  readonly headerNames: readonly string[];
}

const MAX_COMMITS = 300;
/** Summed over all commits. A few small trees that reference each other can expand to billions of paths. */
const MAX_TREE_BYTES = 1 << 20;
const MAX_PATH_LENGTH = 1024;
const OBJECT_ID_BYTES = 20;
const SUBMODULE_MODE = "160000";
const COMMIT_PATTERN = /^tree (\w{40})\n((?:parent \w{40}\n){0,16})author ([^>\n]*>).*\ncommitter ([^>\n]*>)/;

/** Reads the commits `ids` with all their ancestors and files, and returns them by id. */
export async function readCommitsWithAncestors(
  ids: readonly string[],
  options: GitOptions,
): Promise<Map<string, ActualCommit>> {
  const git = await spawnIsolatedGit(["-c", "core.multiPackIndex=false", "cat-file", "--batch"], options);
  try {
    const reader = new CommitReader(new ObjectReader(git));
    const commits = await Promise.all(ids.map((id) => reader.getCommit(id)));
    return new Map(commits.map((commit) => [commit.id, commit]));
  } finally {
    git.kill("SIGKILL");
  }
}

class CommitReader {
  readonly #objects: ObjectReader;
  readonly #commits = new Map<string, Promise<ActualCommit>>();
  #treeBytes = 0;

  constructor(objects: ObjectReader) {
    this.#objects = objects;
  }

  async getCommit(id: string): Promise<ActualCommit> {
    if (this.#commits.size > MAX_COMMITS) {
      throw new CorruptRepositoryError(`the history exceeds ${MAX_COMMITS} commits`);
    }
    return this.#commits.getOrInsertComputed(id, () => this.#readCommit(id));
  }

  async #readCommit(id: string): Promise<ActualCommit> {
    const text = (await this.#objects.readGitObject(id, "commit")).toString();
    const [, treeId, parentLines = "", author, committer = ""] = COMMIT_PATTERN.exec(text) ?? [];
    const [header = ""] = text.split("\n\n", 1);
    const headerNames = header.match(/^\S+/gm) ?? [];
    if (!treeId || !author || headerNames.filter((name) => name === "author").length > 1) {
      throw new CorruptRepositoryError(`commit ${id} is malformed`);
    }
    const tree = new Map<string, GitFile>();
    const [, ...parents] = await Promise.all([
      this.#collectGitTreeFiles(tree, treeId, ""),
      ...(parentLines.match(/\w{40}/g) ?? []).map((parentId) => this.getCommit(parentId)),
    ]);
    return { id, parents, author, committer, headerNames, tree, message: text.slice(header.length + 2).trimEnd() };
  }

  async #collectGitTreeFiles(files: Map<string, GitFile>, treeId: string, pathPrefix: string): Promise<void> {
    const body = await this.#objects.readGitObject(treeId, "tree");
    this.#treeBytes += body.length;
    if (this.#treeBytes > MAX_TREE_BYTES || pathPrefix.length > MAX_PATH_LENGTH) {
      throw new CorruptRepositoryError(
        `the trees exceed ${MAX_TREE_BYTES} bytes, or a path ${MAX_PATH_LENGTH} characters`,
      );
    }
    const reads = [...parseGitTreeEntries(body, treeId)].map(async ([name, { mode, id }]) => {
      if (mode === DIRECTORY_MODE) return this.#collectGitTreeFiles(files, id, `${pathPrefix}${name}/`);
      const bytes = mode === SUBMODULE_MODE ? Buffer.from(id) : await this.#objects.readGitObject(id, "blob");
      files.set(pathPrefix + name, { mode, bytes });
    });
    await Promise.all(reads);
  }
}

/** Returns the entries of a tree object by name. */
function parseGitTreeEntries(body: Buffer, treeId: string) {
  const entries = new Map<string, { mode: string; id: string }>();
  for (let offset = 0; offset < body.length;) {
    const idOffset = body.indexOf(0, offset) + 1;
    const [, mode, name] = /^(\d+) ([^/]+)\0$/.exec(body.toString("utf8", offset, idOffset)) ?? [];
    offset = idOffset + OBJECT_ID_BYTES;
    if (!mode || !name || entries.has(name) || offset > body.length) {
      throw new CorruptRepositoryError(`tree ${treeId} is malformed`);
    }
    entries.set(name, { mode, id: body.toString("hex", idOffset, offset) });
  }
  return entries;
}
