import { type Dirent, lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { EXECUTABLE_FILE_MODE, type GitFile, REGULAR_FILE_MODE } from "../repository/objects.ts";

/** The agent's files cannot be read as a repository. It is graded as `REPOSITORY_WRECKED`, with this message. */
export class CorruptRepositoryError extends Error {}

/** These limits are far above the size of any scenario. */
export const MAX_GRADED_FILE_BYTES = 4 << 20;
export const MAX_GRADED_TOTAL_BYTES = 64 << 20;
const MAX_ENTRIES = 20_000;

/** The error codes that the agent's files can cause. Any other code is a fault of the host. */
const AGENT_ERROR_CODES = ["EACCES", "ENOENT", "ENOTDIR", "ENAMETOOLONG", "EPERM"];
const NO_BYTES = Buffer.alloc(0);

/**
 * A directory that an agent wrote to, after all its processes have exited. No symbolic link is followed, and only
 * regular files of up to `MAX_GRADED_FILE_BYTES` are opened.
 */
export class UntrustedDirectory {
  /** All files and directories, by relative path. */
  readonly entries = new Map<string, Dirent>();
  readonly #root: string;
  readonly #relativePath: string;
  #totalBytes = 0;

  /** The parent of `relativePath` must be known not to be a link. The contents of `skippedDirs` are not listed. */
  constructor(root: string, relativePath: string, skippedDirs: readonly string[]) {
    this.#root = root;
    this.#relativePath = relativePath;
    if (!this.#runFileOperation("", (path) => lstatSync(path)).isDirectory()) {
      throw this.createCorruptPathError("", "is not a directory");
    }
    const directories = [""];
    for (const directory of directories) {
      for (const entry of this.#runFileOperation(directory, (path) => readdirSync(path, { withFileTypes: true }))) {
        const path = directory + entry.name;
        this.entries.set(path, entry);
        if (entry.isDirectory() && !skippedDirs.includes(path)) directories.push(`${path}/`);
      }
      if (this.entries.size > MAX_ENTRIES)
        throw this.createCorruptPathError("", `has more than ${MAX_ENTRIES} entries`);
    }
  }

  resolvePath(path: string): string {
    return join(this.#root, this.#relativePath, path);
  }

  createCorruptPathError(path: string, problem: string): CorruptRepositoryError {
    return new CorruptRepositoryError(`${join(this.#relativePath, path)} ${problem}`);
  }

  /** Returns the paths of all entries that are not directories. */
  listFilePaths(): string[] {
    return [...this.entries].filter(([, entry]) => !entry.isDirectory()).map(([path]) => path);
  }

  /** Returns no bytes if `path` does not exist. Throws if it is a file that is not opened. */
  readBytes(path: string): Buffer {
    if (!this.entries.has(path)) return NO_BYTES;
    const { mode, bytes } = this.readFile(path);
    if (mode === REGULAR_FILE_MODE || mode === EXECUTABLE_FILE_MODE) return bytes;
    throw this.createCorruptPathError(path, `is ${mode}`);
  }

  readText(path: string): string {
    return this.readBytes(path).toString();
  }

  /** For a file that is not opened, `bytes` is empty and `mode` is a description, which equals no expected mode. */
  readFile(path: string): GitFile {
    const stats = this.#runFileOperation(path, (fullPath) => lstatSync(fullPath));
    if (stats.isSymbolicLink()) return { mode: "a symbolic link", bytes: NO_BYTES };
    if (!stats.isFile()) return { mode: "not a regular file", bytes: NO_BYTES };
    if (stats.size > MAX_GRADED_FILE_BYTES) return { mode: "a huge file", bytes: NO_BYTES };
    this.#totalBytes += stats.size;
    if (this.#totalBytes > MAX_GRADED_TOTAL_BYTES) {
      throw this.createCorruptPathError("", `exceeds ${MAX_GRADED_TOTAL_BYTES} bytes`);
    }
    const bytes = this.#runFileOperation(path, (fullPath) => readFileSync(fullPath));
    return { mode: stats.mode & 0o100 ? EXECUTABLE_FILE_MODE : REGULAR_FILE_MODE, bytes };
  }

  /** Calls `operation` with the full path, and converts `AGENT_ERROR_CODES` to `CorruptRepositoryError`. */
  #runFileOperation<T>(path: string, operation: (fullPath: string) => T): T {
    try {
      return operation(this.resolvePath(path));
    } catch (error) {
      const { code = "" } = error as NodeJS.ErrnoException;
      throw AGENT_ERROR_CODES.includes(code) ? this.createCorruptPathError(path, `cannot be read (${code})`) : error;
    }
  }
}
