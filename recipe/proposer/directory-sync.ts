import { lstatSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";

/** `getContent` is called only if the file on disk does not have this `version`. */
export interface LazyFile {
  version: string;
  getContent(): string | Buffer;
}

export type LazyFileMap = ReadonlyMap<string, LazyFile>;

/** Episodes are timed on this thread, so the event loop must get a turn this often. */
const YIELD_INTERVAL_MS = 10;

/** Keeps a directory equal to a `LazyFileMap`, writing only what differs. */
export class DirectorySync {
  readonly #writtenFiles = new Map<string, { version: string; fingerprint: string }>();
  #nextYieldTime = 0;

  /** If anything else may have written to `dir`, call `removeUnexpectedFiles` first. */
  async syncFilesToDirectory(dir: string, files: LazyFileMap, signal?: AbortSignal): Promise<void> {
    const staleEntries = [...this.#writtenFiles].filter(
      ([path, written]) => files.get(path)?.version !== written.version,
    );
    for (const [path] of staleEntries) this.#writtenFiles.delete(path);
    if (staleEntries.some(([path]) => !files.has(path))) await this.removeUnexpectedFiles(dir);
    const createdDirs = new Set<string>();
    for (const [path, lazyFile] of files) {
      if (this.#writtenFiles.has(path)) continue;
      await this.#yieldToEventLoop();
      signal?.throwIfAborted();
      const filePath = `${dir}/${path}`;
      if (!createdDirs.has(dirname(filePath))) mkdirSync(dirname(filePath), { recursive: true });
      createdDirs.add(dirname(filePath));
      writeFileSync(filePath, lazyFile.getContent());
      this.#writtenFiles.set(path, { version: lazyFile.version, fingerprint: getFileFingerprint(filePath) });
    }
  }

  /** Removes whatever `syncFilesToDirectory` did not write or has been modified since. Follows no symlink. */
  async removeUnexpectedFiles(dir: string): Promise<void> {
    const intactPaths = new Set<string>();
    const removeUnexpectedFilesRecursively = async (prefix: string) => {
      const previousCount = intactPaths.size;
      for (const entry of readdirSync(`${dir}/${prefix}`, { withFileTypes: true })) {
        const path = prefix + entry.name;
        const filePath = `${dir}/${path}`;
        const isIntact = entry.isFile() && this.#writtenFiles.get(path)?.fingerprint === getFileFingerprint(filePath);
        if (isIntact) intactPaths.add(path);
        else if (!(entry.isDirectory() && (await removeUnexpectedFilesRecursively(`${path}/`))))
          rmSync(filePath, { recursive: true });
      }
      await this.#yieldToEventLoop();
      return intactPaths.size > previousCount;
    };
    await removeUnexpectedFilesRecursively("");
    for (const path of this.#writtenFiles.keys()) if (!intactPaths.has(path)) this.#writtenFiles.delete(path);
  }

  async #yieldToEventLoop(): Promise<void> {
    if (performance.now() < this.#nextYieldTime) return;
    await setImmediate();
    this.#nextYieldTime = performance.now() + YIELD_INTERVAL_MS;
  }
}

/** Any write, link or chmod updates the ctime, which no program can reset. */
function getFileFingerprint(filePath: string): string {
  const { ino, size, ctimeMs } = lstatSync(filePath);
  return `${ino} ${size} ${ctimeMs}`;
}
