import { existsSync, lstatSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isOwnedByExitedProcess, PROCESS_OWNER_PREFIX } from "../util/process-owner.ts";
import { createScratchDirectory, removeScratchDirectory } from "../util/scratch-directory.ts";

const cleanupsByParent = new Map<string, Promise<unknown>>();

/**
 * Runs `callback` with a scratch directory outside any campaign, then removes it. If this process is
 * killed, the next one removes it.
 */
export async function withTempDirectory<T>(callback: (dir: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  const dir = createScratchDirectory(parent, PROCESS_OWNER_PREFIX);
  try {
    await removeOrphanedTempDirectories(parent);
    return await callback(dir);
  } finally {
    await removeScratchDirectory(dir);
  }
}

/** Removes the temporary directories of killed processes. Runs once per process for each `parent`. */
export async function removeOrphanedTempDirectories(parent = tmpdir()): Promise<void> {
  await cleanupsByParent.getOrInsertComputed(parent, () =>
    Promise.all(listOrphanedTempDirectories(parent).map(removeStaleScratchResources)),
  );
}

/** Removes the scratch directory of a killed driver, and the Docker resources labelled with it. */
export async function removeStaleScratchResources(scratchDir: string): Promise<void> {
  if (!existsSync(scratchDir)) return;
  await (await import("./docker/client.ts")).removeOrphanedDockerResources(scratchDir);
  await removeScratchDirectory(scratchDir);
}

/** Other users can write to `parent` too, so only directories owned by this user are listed. */
function listOrphanedTempDirectories(parent: string): string[] {
  try {
    return readdirSync(parent)
      .filter(isOwnedByExitedProcess)
      .map((name) => join(parent, name))
      .filter((path) => {
        const stat = lstatSync(path, { throwIfNoEntry: false });
        return stat?.isDirectory() && stat.uid === process.getuid?.();
      });
  } catch {
    // `parent` may be writable but not readable.
    return [];
  }
}
