import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { isDirectory } from "../harness/directory.ts";
import type { Harness } from "../harness/harness.ts";
import type { CampaignHeader } from "../store/rows.ts";
import { withCampaignReader } from "../store/work-directory.ts";
import type { TaskInfo } from "../task/task.ts";
import { computeHash } from "../util/hash.ts";
import type { RunConfig } from "./run-config.ts";

/** The named parts of an id. Keys and values are hashed, so both are a released format. */
type Identity = CampaignHeader["identity"];

/** `label` is only for display. */
export function computeRunId(label: string, identity: Identity): string {
  const parts = Object.entries(identity).sort(([a], [b]) => (a < b ? -1 : 1));
  return `${label.replace(/\W+/g, "-")}-${computeHash(parts.flat()).slice(0, 12)}`;
}

export function hashTasks(tasks: readonly Pick<TaskInfo, "name" | "hash">[]): string {
  return computeHash(tasks.flatMap(({ name, hash }) => [name, hash]));
}

export function hasCustomRunner({ identity }: CampaignHeader): boolean {
  return identity.runner?.startsWith("custom") ?? false;
}

/** Builds the header of a campaign or a measurement. `extraIdentity` has the parts that only one of them hashes. */
export async function buildCampaignHeader(
  { settings, suite, arm, runner, harnesses, target }: RunConfig,
  extraIdentity: Identity,
  tasks: readonly TaskInfo[],
): Promise<CampaignHeader> {
  const model = (runner.usesGateway ? target?.model : settings.directAccess && settings.model) || null;
  return {
    createdAt: new Date().toISOString(),
    identity: {
      ...runner.identity,
      arm: arm ? `${arm.name} ${computeHash([arm.policy])}` : "",
      model: model ?? "",
      effort: settings.effort ?? "",
      "random seed": String(settings.randomSeed),
      demo: String(settings.demo),
      ...extraIdentity,
    },
    versions: await runner.getVersions(),
    settings,
    seedId: (harnesses[0] as Harness).id,
    arm: arm?.name ?? null,
    suite: suite.name,
    model,
    proposerModel: null,
    objective: suite.objective,
    strategy: settings.strategy,
    tasks: tasks.map(({ name, family }) => ({ name, family })),
    scripted: settings.demo,
  };
}

/** Lists the directories of the runs that share `id` (..., `ID-2`, `ID`), and the directory for the next one. */
export function listRunDirectoriesForId(parentDir: string, id: string): { latestFirst: string[]; next: string } {
  const getGenerationDirectory = (generation: number) => join(parentDir, generation === 1 ? id : `${id}-${generation}`);
  const generations = (isDirectory(parentDir) ? readdirSync(parentDir) : [])
    .filter((name) => name.startsWith(id))
    .map((name) => (name === id ? 1 : Number(name.replace(`${id}-`, ""))))
    .filter(Number.isInteger);
  const latestFirst: string[] = [];
  let latest = 0;
  for (const generation of generations.sort((a, b) => a - b)) {
    const dir = getGenerationDirectory(generation);
    // After a gap in the numbers, this may be a copy that the user suffixed with a date.
    if (generation !== latest + 1 && readStoredCampaignId(dir) !== basename(dir)) continue;
    latestFirst.unshift(dir);
    latest = generation;
  }
  const isLatestEmpty = latest > 0 && readStoredCampaignId(getGenerationDirectory(latest)) === null;
  return { latestFirst, next: getGenerationDirectory(isLatestEmpty ? latest : latest + 1) };
}

/** Returns null if `dir` contains no run, and undefined if its database is corrupt. */
function readStoredCampaignId(dir: string): string | null | undefined {
  try {
    return withCampaignReader(dir, (reader) => reader.getCampaignId());
  } catch {
    return undefined;
  }
}
