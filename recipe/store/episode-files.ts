import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Episode } from "../episode/episode.ts";
import type { EpisodeSpec } from "../search/step.ts";
import { computeHash } from "../util/hash.ts";
import type { Redact } from "../util/redaction.ts";

/** Names one episode of a campaign. In a verdict, `step` is the round. */
export interface EpisodeKey extends EpisodeSpec {
  step: number;
}

/** The parts of an episode that are stored as files, not in its row. */
export type EpisodeFiles = Pick<Episode, "report" | "trajectory" | "graphs">;

export function getEpisodeDirectory(campaignDir: string, key: EpisodeKey): string {
  const slug = key.task.replace(/[^a-z0-9-]+/g, "_").slice(0, 80);
  const task = slug === key.task ? slug : `${slug}_${computeHash([key.task]).slice(0, 6)}`;
  const group = `${key.step}-${key.phase}-${key.harnessId}`;
  return join(campaignDir, "episodes", group, `${task}.${key.repeat}`);
}

export function writeEpisodeFiles(dir: string, files: EpisodeFiles, redact: Redact): void {
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, "report.txt"), redact(files.report));
  for (const name of ["trajectory", "graphs"] as const) {
    if (files[name]) writeFileSync(join(dir, `${name}.json`), redact(JSON.stringify(files[name])));
  }
}

/** The score is in the database, so a user may delete these files to free space. */
export function readEpisodeFiles(dir: string): EpisodeFiles {
  const readOptionalFile = <T>(name: string, parse: (text: string) => T): T | undefined => {
    try {
      return parse(readFileSync(join(dir, name), "utf8"));
    } catch {
      return undefined;
    }
  };
  return {
    report: readOptionalFile("report.txt", String) ?? "(This episode's files are missing.)",
    trajectory: readOptionalFile("trajectory.json", JSON.parse) ?? null,
    graphs: readOptionalFile("graphs.json", JSON.parse),
  };
}
