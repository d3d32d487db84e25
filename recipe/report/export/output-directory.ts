import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Files } from "../../harness/harness.ts";
import { getErrorMessage, InputError } from "../../util/errors.ts";

/** Whether every one of `files` exists in `directory` with identical content. */
export function directoryHasIdenticalFiles(directory: string, files: Files): boolean {
  return [...files].every(([name, content]) => {
    const path = join(directory, name);
    return statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).equals(content);
  });
}

/** Calls `write`, and converts its file system errors to an `InputError` that names `directory`. */
export function rethrowWriteErrorsAsInputErrors<T>(directory: string, write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot write to ${directory} (${getErrorMessage(error)}); choose another directory`);
  }
}
