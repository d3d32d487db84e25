import { isDeepStrictEqual } from "node:util";
import { GUIDE_PREFIX, type Harness } from "../harness/harness.ts";
import type { CampaignOrigin } from "../store/rows.ts";
import { formatTruncatedNameList } from "../util/format.ts";
import { isOsEditorOrCacheFile } from "../util/incidental-files.ts";
import { createSecretRedactor } from "../util/redaction.ts";
import type { CampaignDefinition } from "./definition.ts";
import { computeRunId, hasCustomRunner } from "./identity.ts";
import type { Settings } from "./settings.ts";

export interface StoredCampaignInputs extends Pick<CampaignDefinition, "header" | "seed"> {
  id: string;
  /** The campaign recorded one hash for all its tasks, so a change cannot be attributed to one of them. */
  isOriginInferred: boolean;
}

export interface CampaignDifference {
  /**
   * - `setting`: the command asks for another campaign.
   * - `edit`: the command is the same, but the user changed a file that it names.
   * - `incompatible`: the command is the same, but the stored scores are no longer valid for it.
   * - `upgrade`: a release changed a built-in input, and the campaign can keep its stored one.
   */
  kind: "setting" | "edit" | "incompatible" | "upgrade";
  description: string;
}

/** These parts of the identity mix the user's input with Lorimer's, so they are compared by origin. */
const MIXED_IDENTITY_KEYS = ["arm", "seed", "tasks"];

/** Lorimer derives these parts of the identity. If one differs under the same settings, a release changed it. */
const SETTINGS_BY_IDENTITY_KEY: Record<string, (keyof Settings)[]> = {
  runner: ["runner", "environment", "environmentKwarg", "agentKwarg", "passEnv"],
  limits: ["episodeTimeout", "episodeTurns", "episodeTokens", "outputBytes"],
};

/** Lists how `requested` differs from the `stored` campaign, and who caused each difference. */
export function findCampaignDifferences(
  stored: StoredCampaignInputs,
  requested: CampaignDefinition,
): CampaignDifference[] {
  const [before, after] = [stored.header, requested.header];
  const differences: CampaignDifference[] = [];
  const addCampaignDifference = (kind: CampaignDifference["kind"], description: string) =>
    differences.push({ kind, description });
  const hasSameSettings = (...names: (keyof Settings)[]) =>
    names.every((name) => isDeepStrictEqual(before.settings[name], after.settings[name]));

  // The stored identity is redacted, but the id is the hash of the original.
  const redact = createSecretRedactor(requested.secrets);
  const hasSameId = stored.id.includes(computeRunId("", after.identity));
  for (const key of hasSameId ? [] : findChangedKeys(before.identity, after.identity)) {
    if (MIXED_IDENTITY_KEYS.includes(key) || before.identity[key] === redact(after.identity[key] ?? "")) continue;
    const settingNames = [before, after].some(hasCustomRunner) ? undefined : SETTINGS_BY_IDENTITY_KEY[key];
    addCampaignDifference(settingNames && hasSameSettings(...settingNames) ? "incompatible" : "setting", key);
  }
  if (before.arm !== after.arm) addCampaignDifference("setting", "arm");
  else if (before.origin.policy !== after.origin.policy) addCampaignDifference("upgrade", "arm policy");

  const changedPaths = findChangedKeys(getFileContentsByPath(stored.seed), getFileContentsByPath(requested.seed));
  const { seed, guide } = Object.groupBy(changedPaths, (path) => (path.startsWith(GUIDE_PREFIX) ? "guide" : "seed"));
  // `resume` does not store --guide again, so it cannot be compared.
  const userChange = hasSameSettings("seed") ? "edit" : "setting";
  const isSameBuiltInSeed = before.origin.seed !== null && before.origin.seed === after.origin.seed;
  const isBuiltInGuide = before.origin.hasBuiltInGuide && after.origin.hasBuiltInGuide;
  if (seed)
    addCampaignDifference(isSameBuiltInSeed ? "upgrade" : userChange, `seed (${formatTruncatedNameList(seed)})`);
  if (guide)
    addCampaignDifference(isBuiltInGuide ? "upgrade" : userChange, `guide (${formatTruncatedNameList(guide)})`);

  const isSameSuite = before.suite === after.suite && hasSameSettings("task", "holdout");
  const isBuiltInSuite = before.origin.hasBuiltInSuite && after.origin.hasBuiltInSuite;
  // If the same tasks are split differently under the same settings, a release changed the split.
  const hasSameTaskContent = isDeepStrictEqual(mergeSplitTaskHashes(before.origin), mergeSplitTaskHashes(after.origin));
  const classifyTaskDifference = (split: "search" | "heldOut", name: string): CampaignDifference["kind"] => {
    const [storedHash, hash] = [before, after].map(({ origin }) => origin.tasks[split][name]);
    if (!isSameSuite) return "setting";
    if (storedHash === null) return "incompatible";
    if (!isBuiltInSuite) return hasSameTaskContent ? "incompatible" : "edit";
    // No stored score depends on an added task, and the search does not depend on a held-out one.
    return storedHash === undefined || (hash === undefined && split === "heldOut") ? "upgrade" : "incompatible";
  };
  const changedTasks = (["search", "heldOut"] as const).flatMap((split) =>
    findChangedKeys(before.origin.tasks[split], after.origin.tasks[split]).map((name) => ({ split, name })),
  );
  for (const [kind, tasks] of Map.groupBy(changedTasks, ({ split, name }) => classifyTaskDifference(split, name))) {
    const names = formatTruncatedNameList(tasks.map(({ name }) => name));
    addCampaignDifference(kind, `tasks (${stored.isOriginInferred ? `one or more of ${names}` : names})`);
  }

  for (const name of findChangedKeys(before.versions, after.versions)) {
    const [storedVersion = "absent", version = "absent"] = [before.versions[name], after.versions[name]];
    addCampaignDifference("incompatible", `${name} was ${storedVersion} and is now ${version}`);
  }
  return differences;
}

function mergeSplitTaskHashes({ tasks }: CampaignOrigin): Record<string, string | null> {
  return { ...tasks.search, ...tasks.heldOut };
}

function getFileContentsByPath({ files }: Harness): Record<string, Buffer> {
  return Object.fromEntries(files.entries().filter(([path]) => !isOsEditorOrCacheFile(path)));
}

function findChangedKeys(a: Record<string, unknown>, b: Record<string, unknown>): string[] {
  return Object.keys({ ...a, ...b }).filter((key) => !isDeepStrictEqual(a[key], b[key]));
}
