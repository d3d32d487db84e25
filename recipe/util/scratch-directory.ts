import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { rmdir, unlink } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";

/** A directory with more entries is removed by a child process. */
const MAX_IN_PROCESS_ENTRIES = 500;

/** Creates a directory with mode 700 under `scratchDir`. */
export function createScratchDirectory(scratchDir: string, prefix: string): string {
  mkdirSync(scratchDir, { recursive: true });
  return mkdtempSync(join(resolve(scratchDir), `${prefix}-`));
}

/** Resolves links in as much of the path as exists. */
export function resolveRealPath(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  return join(resolveRealPath(dirname(resolve(path))), basename(path));
}

/**
 * Removes a directory that an agent wrote to, whatever its permissions, depth or size, without
 * following links. No process may be running in it. Never throws.
 */
export async function removeScratchDirectory(dir: string): Promise<void> {
  try {
    return await removeSmallDirectory(dir, { remainingEntries: MAX_IN_PROCESS_ENTRIES });
  } catch {
    if (!existsSync(dir)) return;
  }
  // Unlike a single system call, rm handles paths longer than PATH_MAX.
  const { execa } = await import("execa");
  const script = 'rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }';
  await execa("sh", ["-c", script, "sh", dir], { reject: false, stdio: "ignore" });
}

/** Only unlink and rmdir can block on the disk, so only they are asynchronous. */
async function removeSmallDirectory(dir: string, budget: { remainingEntries: number }): Promise<void> {
  chmodSync(dir, 0o700);
  const entries = readdirSync(dir, { withFileTypes: true });
  budget.remainingEntries -= entries.length;
  if (budget.remainingEntries < 0) throw new Error(`${dir} has more than ${MAX_IN_PROCESS_ENTRIES} entries`);
  await Promise.allSettled(
    entries.map((entry) => {
      const path = join(dir, entry.name);
      return entry.isDirectory() ? removeSmallDirectory(path, budget) : unlink(path);
    }),
  );
  await rmdir(dir);
}
