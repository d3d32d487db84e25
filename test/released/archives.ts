import { readdirSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { execa } from "execa";
import { FIXTURES_DIRECTORY, maskNumbers, normalizeOutput } from "./golden.ts";
import type { Project } from "./project.ts";
import { exportCampaign } from "./scenarios.ts";

/** A campaign to archive. `suite` is a key of `CAMPAIGN_COMMANDS`. */
export interface ArchiveSpec {
  suite: "packages" | "demo";
  state: "finished" | "mid-gate" | "mid-proposal";
}

export const ARCHIVE_SPECS: ArchiveSpec[] = [
  { suite: "packages", state: "finished" },
  { suite: "packages", state: "mid-gate" },
  { suite: "packages", state: "mid-proposal" },
  { suite: "demo", state: "finished" },
  { suite: "demo", state: "mid-gate" },
];

/** Format 1 was written by commit 5fe5a8f, and format 2 by commit 37a1fb2. */
export const FORMATS = [1, 2];

export const ARCHIVES = FORMATS.flatMap((format) =>
  ARCHIVE_SPECS.map((spec) => ({ ...spec, name: getArchiveName(format, spec) })),
);

export function getArchiveName(format: number, { suite, state }: ArchiveSpec): string {
  return `format-${format}.${suite}.${state}`;
}

export function getArchivePath(name: string): string {
  return join(FIXTURES_DIRECTORY, "campaigns", `${name}.tar.gz`);
}

/** Extracts an archive into the project directory, and returns the id of its campaign. */
export async function extractArchive(project: Project, name: string): Promise<string> {
  await execa("tar", ["-xzf", getArchivePath(name), "--no-same-owner", "-C", project.directory]);
  return readdirSync(project.resolvePath("work"))[0] as string;
}

/** Replaces the stored Git version with this machine's, as a campaign refuses any other. */
export async function patchGitVersion(project: Project, campaignId: string): Promise<void> {
  const version = /\d+\.\d+\S*/.exec((await execa("git", ["--version"])).stdout)?.[0];
  patchHeader(project, campaignId, { "$.versions.git": version as string });
}

/** Replaces the stored paths and URL with the project's, so that `resume` needs no flag. */
export function patchLocations(project: Project, campaignId: string): void {
  patchHeader(project, campaignId, {
    "$.settings.tasksRoot": project.resolvePath("tasks"),
    "$.settings.proposerDir": project.directory,
    "$.settings.baseUrl": project.model.baseUrl,
    "$.settings.lastBaseUrl": project.model.baseUrl,
  });
}

/** Returns the normalized output of the commands that only read a campaign. */
export async function readStoredCampaign(project: Project, campaignId: string) {
  const outputs = {
    status: await project.runJson("status"),
    report: await project.runJson(`report ${campaignId} --html report.html`),
    export: await exportCampaign(project, campaignId),
  };
  return normalizeOutput(outputs, project);
}

/** Returns the normalized part of a final `summary` that no interruption may change. */
export function getFinalResult(project: Project, summary: Record<string, unknown>): unknown {
  // Interrupted calls add to the spend. Demo token counts depend on Git's output and on prompts.
  const { spend: _, ...result } = summary;
  return normalizeOutput(summary.scripted ? maskNumbers(result, ["cost"]) : result, project);
}

/** Sets each JSON path of `values` that exists in the stored header. Adds no key. */
function patchHeader(project: Project, campaignId: string, values: Record<string, string>): void {
  const database = new Database(project.resolvePath("work", campaignId, "campaign.db"));
  try {
    const update = database.prepare("UPDATE campaign SET header = json_replace(header, ?, ?)");
    for (const [path, value] of Object.entries(values)) update.run(path, value);
  } finally {
    database.close();
  }
}
