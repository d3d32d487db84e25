import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  type Stats,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import type { Arm } from "../arm/arm.ts";
import { LruCache } from "../util/lru-cache.ts";

/** A snapshot takes about 100 kB. */
const MAX_SNAPSHOTS_PER_ARM = 128;
const SNAPSHOT_DIRS = ["root", "home"];

interface SnapshotEntry {
  path: string;
  stat: Stats;
  /** A file's bytes or a symlink's target; null for a directory. */
  content: Buffer | null;
}

const snapshotsByArm = new WeakMap<Arm, LruCache<string, SnapshotEntry[]>>();

/** Fills the SNAPSHOT_DIRS of `dir` by calling `setUp`, or from an in-memory snapshot of an earlier call for `key`. */
export async function runCachedRepositorySetup(
  setUp: () => Promise<void>,
  { arm, key, dir }: { arm: Arm; key: string; dir: string },
): Promise<void> {
  const snapshots = snapshotsByArm.getOrInsertComputed(arm, () => new LruCache(MAX_SNAPSHOTS_PER_ARM));
  const snapshot = snapshots.get(key);
  if (snapshot) return restoreDirectorySnapshot(dir, snapshot);
  await setUp();
  snapshots.set(
    key,
    SNAPSHOT_DIRS.flatMap((path) => captureDirectorySnapshot(dir, path)),
  );
}

function captureDirectorySnapshot(dir: string, path: string): SnapshotEntry[] {
  const fullPath = join(dir, path);
  const stat = lstatSync(fullPath);
  if (!stat.isDirectory()) {
    return [{ path, stat, content: stat.isFile() ? readFileSync(fullPath) : readlinkSync(fullPath, "buffer") }];
  }
  return [
    { path, stat, content: null },
    ...readdirSync(fullPath).flatMap((name) => captureDirectorySnapshot(dir, join(path, name))),
  ];
}

function restoreDirectorySnapshot(dir: string, entries: readonly SnapshotEntry[]): void {
  for (const { path, stat, content } of entries) {
    const fullPath = join(dir, path);
    if (content === null) mkdirSync(fullPath, { recursive: true });
    else if (stat.isSymbolicLink()) symlinkSync(content, fullPath);
    else {
      writeFileSync(fullPath, content, { mode: stat.mode });
      // Git detects unchanged files by mtime, and cannot refresh a read-only index.
      utimesSync(fullPath, stat.atime, stat.mtimeMs / 1000);
    }
  }
}
