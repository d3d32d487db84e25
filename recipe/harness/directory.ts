import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { getErrorMessage, InputError } from "../util/errors.ts";
import { type Files, findHarnessSizeProblem } from "./harness.ts";

/** Written beside an exported harness. */
export const PROVENANCE_FILE = ".lorimer-provenance.json";

/** Files and directories with these names are never part of a harness. */
export const IGNORED_FILE_NAMES = new Set([
  ".git",
  "node_modules",
  "__pycache__",
  ".DS_Store",
  "Thumbs.db",
  PROVENANCE_FILE,
]);

export function isDirectory(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** Runs `read` on a user-supplied `dir`, and converts file system errors to InputError. */
export function runUserDirectoryRead<T>(dir: string, read: () => T): T {
  if (!isDirectory(dir)) {
    const problem = existsSync(dir) ? "is a file; pass the directory that contains it" : "no such directory";
    throw new InputError(`${dir}: ${problem}`);
  }
  try {
    return read();
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new InputError(`${dir}: ${getErrorMessage(error)}`);
  }
}

/** Reads a harness or a guide. Rejects links that point outside `dir`, and oversized directories. */
export function readDirectoryFiles(dir: string): Files {
  return runUserDirectoryRead(dir, () => readFilesRecursively(dir));
}

function readFilesRecursively(dir: string): Files {
  const root = realpathSync(dir);
  const files = new Map<string, Buffer>();
  let bytes = 0;
  const collectSubdirectoryFiles = (prefix: string) => {
    for (const entry of readdirSync(join(root, prefix), { withFileTypes: true })) {
      const path = prefix + entry.name;
      if (IGNORED_FILE_NAMES.has(entry.name)) continue;
      if (entry.isDirectory()) {
        collectSubdirectoryFiles(`${path}/`);
        continue;
      }
      const stat = statSync(join(root, path), { throwIfNoEntry: false });
      if (!stat?.isFile() || !realpathSync(join(root, path)).startsWith(root + sep)) {
        throw new InputError(`${join(dir, path)}: must be a plain file inside the directory`);
      }
      bytes += stat.size;
      const problem = findHarnessSizeProblem(files.size + 1, bytes);
      if (problem) throw new InputError(`${dir}: ${problem}, counting up to ${path}`);
      files.set(path, readFileSync(join(root, path)));
    }
  };
  collectSubdirectoryFiles("");
  return files;
}

export function writeDirectoryFiles(dir: string, files: Files): void {
  mkdirSync(dir, { recursive: true });
  for (const [path, bytes] of files) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), bytes);
  }
}
