// Release 0.1.0 stored no origin with a campaign. This module derives one from facts about that release.
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { createHarness, extractGuideFiles, type Harness } from "../harness/harness.ts";
import type { CampaignHeader, CampaignOrigin, SettingDefaults } from "../store/rows.ts";
import type { Suite, Task, TaskInfo } from "../task/task.ts";
import { computeUnfilteredPackageHash } from "../task-package/package.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import type { CampaignDefinition } from "./definition.ts";
import { hasCustomRunner, hashTasks } from "./identity.ts";

interface ReleaseFacts {
  defaults: SettingDefaults;
  seeds: string[];
  /** The hashes of the guides under arms/. */
  guides: string[];
  /** By suite and scenario, the state hash of instance 1 at random seed 0. */
  scenarios: Record<string, Record<string, string>>;
}

const RELEASE: ReleaseFacts = JSON.parse(
  readFileSync(resolvePackagePath("recipe/campaign/release-0.1.0.json"), "utf8"),
);

/** Computing one reads every package, and a command may be compared with many campaigns. */
const unfilteredHashes = new WeakMap<Suite<TaskInfo>, string>();

export function inferLegacySettingDefaults(header: CampaignHeader): SettingDefaults {
  const isVcSuite = hasGeneratedSuite(header);
  const objective = isVcSuite && header.suite === "vc" && header.strategy !== "reef" ? "reward-then-cost" : "reward";
  return { ...RELEASE.defaults, arm: isVcSuite ? "git" : null, objective };
}

/** What the campaign did not record is taken from `requested`, where its stored hashes confirm that. */
export async function inferCampaignOrigin(
  { header, seed }: { header: CampaignHeader; seed: Harness },
  requested: CampaignDefinition,
): Promise<CampaignOrigin> {
  const guide = extractGuideFiles(seed);
  // The id omits a guide that the arm's tool generated.
  const isGuideGenerated = header.identity.seed !== seed.id;
  return {
    defaults: inferLegacySettingDefaults(header),
    seed: RELEASE.seeds.find((name) => name === header.settings.seed) ?? null,
    hasBuiltInGuide: isGuideGenerated || RELEASE.guides.includes(createHarness(guide).id),
    hasBuiltInSuite: hasGeneratedSuite(header) || (header.settings.suite !== undefined && !hasCustomRunner(header)),
    policy: requested.header.origin.policy,
    tasks: await inferLegacyTaskHashes(header, requested),
  };
}

function hasGeneratedSuite(header: CampaignHeader): boolean {
  return header.settings.tasksRoot === undefined && !hasCustomRunner(header) && header.suite in RELEASE.scenarios;
}

/** The stored hash covers all tasks at once, with their generated wording and incidental files. */
async function inferLegacyTaskHashes(
  header: CampaignHeader,
  requested: CampaignDefinition,
): Promise<CampaignOrigin["tasks"]> {
  const { suite } = requested;
  const current = requested.header.origin.tasks;
  if (header.identity.tasks === requested.header.identity.tasks) return current;
  const heldOut = suite.getHeldOutTasks(0);
  // The held-out tasks were not stored by name, so they are known only if the same --task selected them.
  if (hasGeneratedSuite(header) && isDeepStrictEqual(header.settings.task, requested.settings.task)) {
    const { createVcScenarioInstance, SCENARIOS } = await import("../vc/catalog.ts");
    const suiteName = header.suite as keyof typeof SCENARIOS;
    const isScenarioSameAsRelease = (family: string) =>
      SCENARIOS[suiteName].has(family) &&
      createVcScenarioInstance(suiteName, `${family}-1`, 0).stateHash === RELEASE.scenarios[suiteName]?.[family];
    const selectUnchangedTaskHashes = (
      tasks: readonly Pick<TaskInfo, "name" | "family">[],
      hashes: Record<string, string | null>,
    ) =>
      Object.fromEntries(
        tasks.map(({ name, family }) => [name, (isScenarioSameAsRelease(family) && hashes[name]) || null]),
      );
    const releasedHeldOut = heldOut.filter(({ family }) => RELEASE.scenarios[suiteName]?.[family]);
    return {
      search: selectUnchangedTaskHashes(header.tasks, current.search),
      heldOut: selectUnchangedTaskHashes(releasedHeldOut, current.heldOut),
    };
  }
  const unfiltered = unfilteredHashes.getOrInsertComputed(suite, () =>
    [suite.search, heldOut].map((tasks) => hashTasks(tasks.map(addIncidentalFilesToHash))).join(" "),
  );
  if (unfiltered === header.identity.tasks) return current;
  // With incidental files present, an edit cannot be distinguished from a change to those files.
  const hash = unfiltered === requested.header.identity.tasks ? "changed" : null;
  const assignHashToTasks = (tasks: readonly { name: string }[]) =>
    Object.fromEntries(tasks.map(({ name }) => [name, hash]));
  return { search: assignHashToTasks(header.tasks), heldOut: assignHashToTasks(heldOut) };
}

function addIncidentalFilesToHash({ name, hash, dir }: TaskInfo & Partial<Pick<Task, "dir">>) {
  return { name, hash: dir ? computeUnfilteredPackageHash(dir) : hash };
}
