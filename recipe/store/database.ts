import { readFileSync, statSync } from "node:fs";
import Database from "better-sqlite3";
import { InputError } from "../util/errors.ts";
import { createDatabaseCorruptionError, isPermissionError, translateDatabaseErrors } from "./corruption.ts";

export type Db = Database.Database;

const PAGE_BYTES = 4096;

/** Entry `n` migrates a database from version `n` to `n + 1`. Released entries never change. */
const MIGRATIONS = [
  `CREATE TABLE campaign (
     id TEXT PRIMARY KEY, header TEXT NOT NULL, served_id TEXT NOT NULL, spend TEXT NOT NULL,
     status TEXT NOT NULL
   ) STRICT;
   CREATE TABLE reservations (entry INTEGER PRIMARY KEY, usage TEXT NOT NULL) STRICT;
   CREATE TABLE files (
     harness_id TEXT, path TEXT, content BLOB NOT NULL, PRIMARY KEY (harness_id, path)
   ) STRICT;
   CREATE TABLE proposals (attempt INTEGER PRIMARY KEY, proposal TEXT NOT NULL) STRICT;
   CREATE TABLE submissions (step INTEGER PRIMARY KEY, proposal TEXT NOT NULL) STRICT;
   CREATE TABLE replies (
     attempt INTEGER, request TEXT, reply TEXT NOT NULL, PRIMARY KEY (attempt, request)
   ) STRICT;
   CREATE TABLE steps (step INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;
   CREATE TABLE commits (
     seq INTEGER PRIMARY KEY, ref TEXT NOT NULL, harness_id TEXT NOT NULL, parent TEXT,
     message TEXT NOT NULL, time INTEGER NOT NULL, sha TEXT NOT NULL
   ) STRICT;
   CREATE INDEX commits_by_harness ON commits (harness_id);
   CREATE TABLE episodes (
     seq INTEGER PRIMARY KEY, step INTEGER NOT NULL, phase TEXT NOT NULL, harness_id TEXT NOT NULL,
     task TEXT NOT NULL, repeat INTEGER NOT NULL, outcome TEXT NOT NULL, reward REAL NOT NULL,
     failure_class TEXT, error TEXT, calls INTEGER NOT NULL, tokens REAL NOT NULL, usd REAL,
     seconds REAL NOT NULL, commands INTEGER NOT NULL, tool_calls TEXT,
     UNIQUE (step, phase, harness_id, task, repeat)
   ) STRICT;
   CREATE INDEX episodes_by_phase ON episodes (phase);
   CREATE TABLE voids (
     step INTEGER NOT NULL, phase TEXT NOT NULL, harness_id TEXT NOT NULL, task TEXT NOT NULL,
     repeat INTEGER NOT NULL, reason TEXT NOT NULL, isolated INTEGER NOT NULL
   ) STRICT;
   CREATE TABLE verdicts (round INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;`,
  "CREATE TABLE answered (shape TEXT PRIMARY KEY, request TEXT NOT NULL) STRICT",
];

export function openDatabase(path: string, { readonly }: { readonly: boolean }): Db {
  return translateDatabaseErrors(path, () => {
    assertDatabaseNotTruncated(path);
    try {
      return initializeDatabase(new Database(path, { readonly }), path, readonly);
    } catch (error) {
      const isDiskFull = (error as { code?: string }).code?.startsWith("SQLITE_IOERR_SHM");
      if (!readonly || !(isPermissionError(error) || isDiskFull) || hasNonEmptyWalFile(path)) throw error;
      return initializeDatabase(openInMemoryDatabaseCopy(path), path, readonly);
    }
  });
}

function initializeDatabase(db: Db, path: string, readonly: boolean): Db {
  try {
    const version = db.pragma("user_version", { simple: true }) as number;
    if (version > MIGRATIONS.length) {
      throw new InputError(
        `${path} was written by a newer version of Lorimer (format ${version}; this one reads up to ${MIGRATIONS.length}). Upgrade to open it.`,
      );
    }
    if (readonly) return db;
    db.pragma("journal_mode = WAL");
    runDurableTransaction(db, () => {
      for (const migration of MIGRATIONS.slice(version)) db.exec(migration);
      // Written even if unchanged, so that a read-only file fails before any money is spent.
      db.pragma(`user_version = ${MIGRATIONS.length}`);
    });
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** SQLite would read the missing end of a last page as zeros. */
function assertDatabaseNotTruncated(path: string): void {
  if (!hasNonEmptyWalFile(path) && getFileSize(path) % PAGE_BYTES !== 0)
    throw createDatabaseCorruptionError(path, "it is cut short");
}

/** For a read-only or full disk, where SQLite cannot create the WAL index that reading requires. */
function openInMemoryDatabaseCopy(path: string): Db {
  // Bytes 18 and 19 of the header are 2 in WAL mode, and 1 otherwise.
  return new Database(readFileSync(path).fill(1, 18, 20), { readonly: true });
}

function hasNonEmptyWalFile(path: string): boolean {
  return getFileSize(`${path}-wal`) > 0;
}

function getFileSize(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** Runs `write` in a transaction that is synced to disk, for results that were paid for. */
export function runDurableTransaction(db: Db, write: () => void): void {
  db.pragma("synchronous = FULL");
  try {
    translateDatabaseErrors(db.name, db.transaction(write));
  } finally {
    db.pragma("synchronous = NORMAL");
  }
}
