import { existsSync, truncateSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { isSqliteCorruptionError } from "./corruption.ts";
import { getDatabasePath } from "./reader.ts";

const LOCK_FILE = "driver.lock";
/** Longer than the shared lock that `isDriverLockHeld` takes. */
const BUSY_TIMEOUT_MS = 200;

/**
 * Acquires the driver lock of `dir` and returns a function that releases it, or null if another driver
 * holds it. It is a SQLite file lock, which the operating system releases when the process dies.
 */
export function acquireDriverLock(dir: string): (() => void) | null {
  const path = join(dir, LOCK_FILE);
  // A user may have deleted the lock file of a driver that is still running.
  if (existsSync(getDatabasePath(dir)) && !existsSync(path) && isDatabaseOpen(getDatabasePath(dir))) return null;
  try {
    return tryLockFile(path);
  } catch (error) {
    if (!isSqliteCorruptionError(error)) throw error;
    truncateSync(path);
    return tryLockFile(path);
  }
}

export function isDriverLockHeld(dir: string): boolean {
  const path = join(dir, LOCK_FILE);
  if (!existsSync(path)) return false;
  const db = new Database(path, { readonly: true, timeout: 0 });
  try {
    return !tryRunUnlessDatabaseBusy(db, () => db.exec("PRAGMA user_version").close());
  } catch (error) {
    // SQLite could read the file's invalid content, so no driver holds the lock.
    if (isSqliteCorruptionError(error)) return false;
    throw error;
  }
}

function tryLockFile(path: string): (() => void) | null {
  const db = new Database(path, { timeout: BUSY_TIMEOUT_MS });
  const isAcquired = tryRunUnlessDatabaseBusy(db, () => db.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE"));
  return isAcquired ? () => void db.close() : null;
}

function isDatabaseOpen(path: string): boolean {
  const db = new Database(path, { timeout: BUSY_TIMEOUT_MS });
  return !tryRunUnlessDatabaseBusy(db, () => db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").close());
}

function tryRunUnlessDatabaseBusy(db: Database.Database, operation: () => unknown): boolean {
  try {
    operation();
    return true;
  } catch (error) {
    db.close();
    if (error instanceof Database.SqliteError && error.code === "SQLITE_BUSY") return false;
    throw error;
  }
}
