import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { prewarmIsolateWorker } from "../agent/typescript/isolate/worker-pool.ts";
import { extractGuideFiles, type Harness, replaceHarnessGuide } from "../harness/harness.ts";
import { loadHarness } from "../harness/load.ts";
import type { CampaignHeader, SettingDefaults } from "../store/rows.ts";
import { findCampaignDirectory, listCampaignDirectories, withCampaignReader } from "../store/work-directory.ts";
import { assertNoProblems, collectInputErrors, getErrorMessage, InputError } from "../util/errors.ts";
import { buildCampaignDefinition, type CampaignDefinition, type CampaignRequest } from "./definition.ts";
import { type CampaignDifference, findCampaignDifferences, type StoredCampaignInputs } from "./differences.ts";
import { computeRunId, hasCustomRunner, listRunDirectoriesForId } from "./identity.ts";
import { inferCampaignOrigin, inferLegacySettingDefaults } from "./origin-migration.ts";
import { DEFAULTS, omitUndefined, parseSettings, type SettingsInput } from "./settings.ts";

export interface CampaignOptions extends CampaignRequest {
  /** Starts a new campaign even if this command has a stored one. */
  new?: boolean;
}

/** A campaign and its directory, before anything is opened for writing. */
export interface CampaignPlan extends CampaignDefinition {
  dir: string;
  /** Tell the user why a stored campaign is, or is not, continued. */
  warnings: string[];
}

interface StoredCampaign {
  dir: string;
  id: string;
  header: CampaignHeader;
  seed: Harness;
}

interface CampaignMatch extends StoredCampaignInputs {
  dir: string;
  definition: CampaignDefinition;
  differences: CampaignDifference[];
}

/**
 * Finds the campaign that `options` continue, or the directory for a new one. A release may change
 * what the id hashes, so the command is also compared with campaigns that have other ids.
 */
export async function planCampaign({ new: isNew, ...request }: CampaignOptions): Promise<CampaignPlan> {
  if (!request.episodes) prewarmIsolateWorker();
  const definition = await buildCampaignDefinition(request, { defaults: DEFAULTS });
  const { arm, suite, scripted, identity } = definition.header;
  const id = computeRunId(`${scripted ? "demo-" : ""}${arm ?? suite}`, identity);
  const { latestFirst, next } = listRunDirectoriesForId(definition.settings.work, id);
  const warnings: string[] = [];
  if (isNew || definition.armProblems.length > 0) return { ...definition, dir: next, warnings };

  const mismatches: CampaignMatch[] = [];
  const campaigns = readStoredCampaigns(definition.settings.work, latestFirst, warnings);
  for await (const match of matchStoredCampaigns(campaigns, request, definition)) {
    if (hasOnlyDifferenceKinds(match, "upgrade")) return planWithStoredInputs(request, match);
    mismatches.push(match);
  }
  const incompatible = mismatches.find((match) => hasOnlyDifferenceKinds(match, "upgrade", "incompatible"));
  if (incompatible) throw createCampaignMismatchError(incompatible);
  const edited = mismatches.find((match) => hasOnlyDifferenceKinds(match, "upgrade", "incompatible", "edit"));
  if (edited)
    warnings.push(
      `This is a new campaign. It differs from ${edited.dir} in: ${formatCampaignDifferences(edited.differences)}.`,
    );
  return { ...definition, dir: next, warnings };
}

/** Plans a stored campaign with its stored settings, which `options` override. */
export async function planCampaignResume(
  idOrDir: string,
  { new: _, ...options }: CampaignOptions,
): Promise<CampaignPlan> {
  const dir = findCampaignDirectory(idOrDir, parseSettings({ work: options.work }).work);
  const stored = readStoredCampaign(dir);
  if (!stored) throw new InputError(`${dir} contains no campaign`);
  if (hasCustomRunner(stored.header) && !options.episodes) {
    throw new InputError(`${dir} is scored by a program's own function, so only that program can resume it`);
  }
  const request = {
    ...(stored.header.settings as SettingsInput),
    // The seed and its guide are in the database, so their directories need not exist.
    guide: undefined,
    ...(options.proposerCommand !== undefined && { proposerDir: undefined }),
    ...omitUndefined(options),
    work: dirname(dir),
  };
  if (request.tasksRoot && !existsSync(request.tasksRoot)) {
    throw new InputError(`${request.tasksRoot}: no such directory; if the tasks have moved, pass --tasks-root`);
  }
  const definition = await buildCampaignDefinition(request, {
    defaults: getStoredSettingDefaults(stored),
    seed: stored.seed,
  });
  assertNoProblems(definition.armProblems);
  // A --seed or --guide that is passed again is only compared with the stored one.
  const guide = (options.guide && definition.arm?.guide) || extractGuideFiles(stored.seed);
  const seed = replaceHarnessGuide(options.seed ? loadHarness(options.seed) : stored.seed, guide);
  const match = await compareStoredCampaign(stored, { ...definition, seed });
  if (!hasOnlyDifferenceKinds(match, "upgrade")) throw createCampaignMismatchError(match);
  return planWithStoredInputs(request, match);
}

/**
 * Compares `request` with each campaign under that campaign's defaults, and then under the current
 * ones, because a user may omit a flag whose value has become the default.
 */
async function* matchStoredCampaigns(
  campaigns: Iterable<StoredCampaign>,
  request: CampaignRequest,
  current: CampaignDefinition,
): AsyncGenerator<CampaignMatch> {
  const serializeSettingDefaults = (defaults: SettingDefaults) =>
    JSON.stringify(defaults, Object.keys(defaults).sort());
  const definitions = new Map<string, Promise<CampaignDefinition | null>>();
  definitions.set(serializeSettingDefaults(current.header.origin.defaults), Promise.resolve(current));
  const withOtherDefaults: StoredCampaign[] = [];
  for (const stored of campaigns) {
    const defaults = getStoredSettingDefaults(stored);
    // A command that is invalid under these defaults did not start this campaign.
    const definition = await definitions.getOrInsertComputed(serializeSettingDefaults(defaults), () =>
      collectInputErrors([], () => buildCampaignDefinition(request, { defaults })),
    );
    if (definition) yield compareStoredCampaign(stored, definition);
    if (definition !== current) withOtherDefaults.push(stored);
  }
  for (const stored of withOtherDefaults) yield compareStoredCampaign(stored, current);
}

/** Yields `sameIdDirs` lazily, so that a corrupt older generation blocks no newer one; then the others, newest first. */
function* readStoredCampaigns(work: string, sameIdDirs: string[], warnings: string[]): Generator<StoredCampaign> {
  for (const dir of sameIdDirs) {
    const stored = readStoredCampaign(dir);
    if (stored) yield stored;
  }
  const others: StoredCampaign[] = [];
  for (const dir of listCampaignDirectories(work).filter((dir) => !sameIdDirs.includes(dir))) {
    try {
      const stored = readStoredCampaign(dir);
      // A directory whose name is not its id is the user's copy.
      if (stored?.id === basename(dir)) others.push(stored);
    } catch (error) {
      warnings.push(`Cannot check whether this command continues ${dir}: ${getErrorMessage(error)}`);
    }
  }
  yield* others.sort((a, b) => b.header.createdAt.localeCompare(a.header.createdAt));
}

function readStoredCampaign(dir: string): StoredCampaign | null {
  return withCampaignReader(dir, (reader) => {
    const header = reader.getCampaignHeader();
    return { dir, id: reader.getCampaignId(), header, seed: reader.getHarness(header.seedId) };
  });
}

function getStoredSettingDefaults({ header }: StoredCampaign): SettingDefaults {
  return header.origin?.defaults ?? inferLegacySettingDefaults(header);
}

async function compareStoredCampaign(stored: StoredCampaign, definition: CampaignDefinition): Promise<CampaignMatch> {
  const origin = stored.header.origin ?? (await inferCampaignOrigin(stored, definition));
  const inputs = { ...stored, header: { ...stored.header, origin }, isOriginInferred: !stored.header.origin };
  return { ...inputs, definition, differences: findCampaignDifferences(inputs, definition) };
}

/** Continues a campaign with its stored seed, policy and search tasks, whatever the release supplies now. */
async function planWithStoredInputs(request: CampaignRequest, match: CampaignMatch): Promise<CampaignPlan> {
  const { dir, header, seed, differences } = match;
  let { definition } = match;
  const warnings: string[] = [];
  if (differences.length > 0) {
    const { policy, tasks } = header.origin;
    const { defaults } = definition;
    definition = await buildCampaignDefinition(request, { defaults, seed, policy, searchTasks: tasks.search });
    warnings.push(
      `Continuing ${basename(dir)} as it started. Lorimer has changed since then: ${formatCampaignDifferences(differences)}. Pass --new to start a campaign with these changes.`,
    );
  }
  return {
    ...definition,
    dir,
    header: { ...header, settings: definition.settings },
    seed,
    harnesses: [seed],
    warnings,
  };
}

function hasOnlyDifferenceKinds({ differences }: CampaignMatch, ...kinds: CampaignDifference["kind"][]): boolean {
  return differences.every(({ kind }) => kinds.includes(kind));
}

function formatCampaignDifferences(differences: readonly CampaignDifference[]): string {
  return differences.map(({ description }) => description).join("; ");
}

function createCampaignMismatchError({ dir, differences }: CampaignMatch): InputError {
  const blocking = formatCampaignDifferences(differences.filter(({ kind }) => kind !== "upgrade"));
  return new InputError(
    `${dir} cannot continue, because these differ from what it was scored with: ${blocking}. Restore them, or start another campaign with --new`,
  );
}
