import {
  chmodSync,
  createReadStream,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, sep } from "node:path";
import { InputError } from "../util/errors.ts";
import { computeHash } from "../util/hash.ts";

const MAX_DIRECTORY_ENTRIES = 100_000;
const MAX_DIRECTORY_BYTES = 1024 ** 3;

export interface DirectoryEntry {
  /** Relative to the listed directory, with forward slashes. */
  path: string;
  source: string;
  kind: "file" | "directory" | "link";
  mode: number;
  size: number;
}

/**
 * Lists `dir` recursively, sorted, with parents first. Symlinks are listed as such unless
 * `symlinkRoot` is given: then they are followed, and must resolve to a path inside it.
 */
export function listDirectoryEntries(dir: string, symlinkRoot?: string): DirectoryEntry[] {
  const entries: DirectoryEntry[] = [];
  let totalBytes = 0;
  const collectEntriesRecursively = (prefix: string) => {
    for (const name of readdirSync(join(dir, prefix)).sort()) {
      const path = prefix + name;
      const source = join(dir, path);
      let stat = lstatSync(source);
      if (stat.isSymbolicLink() && symlinkRoot) stat = statSync(resolveSymlinkWithinRoot(source, symlinkRoot));
      const kind = stat.isFile() ? "file" : stat.isDirectory() ? "directory" : stat.isSymbolicLink() && "link";
      if (!kind) throw new InputError(`${source}: must be a regular file, a directory or a symlink`);
      totalBytes += stat.isFile() ? stat.size : 0;
      if (entries.length >= MAX_DIRECTORY_ENTRIES || totalBytes > MAX_DIRECTORY_BYTES) {
        const limit = `${MAX_DIRECTORY_ENTRIES} files or ${MAX_DIRECTORY_BYTES / 2 ** 30} GiB`;
        throw new InputError(`${dir}: contains more than ${limit}; put large data in a docker_image`);
      }
      entries.push({ path, source, kind, mode: stat.mode & 0o777, size: stat.size });
      if (kind === "directory") collectEntriesRecursively(`${path}/`);
    }
  };
  collectEntriesRecursively("");
  return entries;
}

function resolveSymlinkWithinRoot(link: string, root: string): string {
  const target = statSync(link, { throwIfNoEntry: false }) && realpathSync(link);
  if (target?.startsWith(realpathSync(root) + sep)) return target;
  throw new InputError(`${link}: is a symlink to a path outside ${root}; replace it with a copy`);
}

export function hashDirectoryEntries(entries: readonly DirectoryEntry[]): string {
  function* generateDirectoryHashInputs() {
    for (const { path, source, kind, mode } of entries) {
      // Stored campaign ids depend on the word "folder".
      yield* [path, kind === "directory" ? "folder" : kind];
      if (kind === "link") yield readlinkSync(source);
      if (kind === "file") yield* [mode & 0o100 ? "x" : "-", readFileSync(source)];
    }
  }
  return computeHash(generateDirectoryHashInputs());
}

/** Copies `entries` into `dir`. Modes are preserved regardless of the umask, plus owner access. */
export async function copyDirectoryEntries(entries: readonly DirectoryEntry[], dir: string): Promise<void> {
  mkdirSync(dir, { recursive: true });
  for (const [index, { path, source, kind, mode, size }] of entries.entries()) {
    const target = join(dir, path);
    if (kind === "directory") mkdirSync(target);
    else if (kind === "link") symlinkSync(readlinkSync(source), target);
    // For a few small files, a synchronous copy is faster than the thread pool.
    else if (index < 100 && size < 65_536) writeFileSync(target, readFileSync(source));
    else await writeFile(target, createReadStream(source));
    if (kind !== "link") chmodSync(target, mode | (kind === "directory" ? 0o700 : 0o600));
  }
}
