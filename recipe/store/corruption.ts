import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { z } from "zod";
import { episodeSpecSchema } from "../search/step.ts";
import { InputError } from "../util/errors.ts";
import type { EpisodeKey } from "./episode-files.ts";

export const LOG_FILE = "log.jsonl";
const TAIL_BYTES = 64 * 1024;
const loggedEpisodeSchema = z.object({ episode: episodeSpecSchema.extend({ step: z.int() }) });

export function createDatabaseCorruptionError(path: string, cause: string): InputError {
  return new InputError(
    `${path} is damaged (${cause}); restore it from a backup, or move its directory away to start a new campaign`,
  );
}

/** Runs `operation`, and converts corruption and permission errors to an InputError that names `path`. */
export function translateDatabaseErrors<T>(path: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    if (isSqliteCorruptionError(error)) throw createDatabaseCorruptionError(path, error.message);
    if (!isPermissionError(error)) throw error;
    throw new InputError(
      `${path} cannot be opened or written (${error.message}); check the permissions of the file and its directory, or use a copy of the directory`,
    );
  }
}

export function isSqliteCorruptionError(error: unknown): error is Error {
  return error instanceof Database.SqliteError && /NOTADB|CORRUPT/.test(error.code);
}

export function isPermissionError(error: unknown): error is Error {
  const { code = "" } = error as { code?: string };
  return /^(SQLITE_(READONLY|CANTOPEN|PERM)|EACCES|EPERM|EROFS)/.test(code);
}

/** Whether episodes have run in `dir`, which implies that its database once contained a campaign. */
export function hasEpisodeFiles(dir: string): boolean {
  return [LOG_FILE, "episodes"].every((name) => existsSync(join(dir, name)));
}

/** Returns the last episode in the log's tail. An episode is logged only after its row is durable. */
export function readLastLoggedEpisode(logPath: string): EpisodeKey | undefined {
  if (!existsSync(logPath)) return undefined;
  const fd = openSync(logPath, "r");
  const tail = Buffer.alloc(TAIL_BYTES);
  const position = Math.max(0, fstatSync(fd).size - TAIL_BYTES);
  const lines = tail.toString("utf8", 0, readSync(fd, tail, { position })).split("\n");
  closeSync(fd);
  for (const line of lines.reverse()) {
    try {
      // Skip redacted lines, in which a task name may have been replaced.
      if (!line.includes("${")) return loggedEpisodeSchema.parse(JSON.parse(line)).episode;
    } catch {
      // Another event, or a line truncated by a crash.
    }
  }
  return undefined;
}
