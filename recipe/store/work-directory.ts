import { existsSync, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../util/errors.ts";
import {
  createDatabaseCorruptionError,
  hasEpisodeFiles,
  LOG_FILE,
  readLastLoggedEpisode,
  translateDatabaseErrors,
} from "./corruption.ts";
import { openDatabase } from "./database.ts";
import { CampaignReader, DATABASE_FILE, getDatabasePath } from "./reader.ts";

const MISSING_WAL_MESSAGE = `was copied without ${DATABASE_FILE}-wal`;

/** Returns null if `dir` contains no campaign. The caller closes the reader. */
export function openCampaignReader(dir: string): CampaignReader | null {
  const path = getDatabasePath(dir);
  // Read before the database, so that a running driver cannot make the database appear older than the log.
  const hasEpisodes = hasEpisodeFiles(dir);
  const logPath = join(dir, LOG_FILE);
  const logged = translateDatabaseErrors(logPath, () => readLastLoggedEpisode(logPath));
  const reader = existsSync(path) ? new CampaignReader(dir, openDatabase(path, { readonly: true })) : null;
  using cleanup = new DisposableStack();
  cleanup.use(reader);
  if (!reader?.hasCampaign()) {
    if (hasEpisodes) throw createDatabaseCorruptionError(path, `it is missing or empty, or ${MISSING_WAL_MESSAGE}`);
    return null;
  }
  if (logged && !reader.getEpisode(logged)) {
    throw new InputError(
      `${path} lacks episodes that ${LOG_FILE} lists as paid for: it is an older copy, or ${MISSING_WAL_MESSAGE}. Restore it, or rename ${LOG_FILE} to continue from its content`,
    );
  }
  cleanup.move();
  return reader;
}

/** Reads one consistent state of a campaign. Returns null if `dir` contains none. */
export function withCampaignReader<T>(dir: string, read: (reader: CampaignReader) => T): T | null {
  using reader = openCampaignReader(dir);
  return reader ? reader.runInReadTransaction(() => read(reader)) : null;
}

export function listCampaignDirectories(work: string): string[] {
  if (!existsSync(work)) return [];
  if (!statSync(work).isDirectory()) throw new InputError(`--work ${work} is not a directory`);
  const names = readdirSync(work).sort();
  return names.map((name) => join(work, name)).filter(isCampaignDirectory);
}

/** Also true for a campaign whose database is missing. */
function isCampaignDirectory(dir: string): boolean {
  return existsSync(getDatabasePath(dir)) || hasEpisodeFiles(dir);
}

/** Where `eval`, `compare` and `bench` keep their episodes. */
export function getMeasurementsDirectory(work: string): string {
  return join(work, "measurements");
}

/** Lists the directories to hide from a proposer. `work` itself may contain the user's own files. */
export function listDirectoriesHiddenFromProposer(work: string): string[] {
  return [...listCampaignDirectories(work), getMeasurementsDirectory(work)].filter(existsSync);
}

/** Resolves a campaign id, an id prefix or a path to the campaign's directory. */
export function findCampaignDirectory(idOrDir: string, work: string): string {
  const exact = [resolve(idOrDir), join(work, idOrDir)].find(isCampaignDirectory);
  const matches = exact ? [exact] : listCampaignDirectories(work).filter((dir) => dir.startsWith(join(work, idOrDir)));
  if (matches.length > 1) throw new InputError(`"${idOrDir}" matches several campaigns:\n${matches.join("\n")}`);
  if (matches[0] && withCampaignReader(matches[0], () => true)) return matches[0];
  throw new InputError(
    `no campaign "${idOrDir}" in ${work}; \`status\` lists them, and --work names another directory`,
  );
}
