import { type Arm, loadArm } from "../arm/arm.ts";
import { listArmNames } from "../arm/config.ts";
import { extractGuideFiles, type Harness, replaceHarnessGuide } from "../harness/harness.ts";
import { isOracleOrNopHarness, loadHarness } from "../harness/load.ts";
import { type Endpoint, PROPOSER_API_KEY_VARIABLE } from "../model/endpoint.ts";
import { getModelProviderForApi } from "../model/registry.ts";
import { type CustomEpisodes, createCustomSuite } from "../runner/custom.ts";
import { createRunner } from "../runner/registry.ts";
import type { Runner } from "../runner/runner.ts";
import { getSearchStrategy } from "../search/strategies/registry.ts";
import type { SettingDefaults } from "../store/rows.ts";
import { loadSuite } from "../suite/suite.ts";
import type { SplitOptions } from "../task/split.ts";
import type { Suite, TaskInfo } from "../task/task.ts";
import { collectInputErrors, InputError } from "../util/errors.ts";
import { findSecretEnvVariables, type Secrets } from "../util/redaction.ts";
import { type ApiKeyOptions, resolveModelEndpoints } from "./endpoints.ts";
import type { CampaignEventListener } from "./events.ts";
import { DEFAULTS, parseSettings, type Settings, type SettingsInput } from "./settings.ts";

/** The options of every run: its settings, and values that cannot be stored. */
export interface RunOptions extends SettingsInput, ApiKeyOptions {
  /** Stops the run, which then rejects with the signal's reason and can be resumed. */
  signal?: AbortSignal;
  onEvent?: CampaignEventListener;
  /** Replaces Lorimer's tasks and sandboxes. */
  episodes?: CustomEpisodes;
}

/** A run's resolved inputs. Creating one starts nothing and spends nothing. */
export interface RunConfig {
  settings: Settings;
  defaults: SettingDefaults;
  suite: Suite<TaskInfo>;
  arm: Arm | null;
  runner: Runner;
  /** In the order requested, each with its guide. */
  harnesses: Harness[];
  target: Endpoint | null;
  proposer: Endpoint | null;
  secrets: Secrets;
  /** Why the arm could not be loaded. A dry run continues without it. */
  armProblems: string[];
  signal: AbortSignal;
  onEvent: CampaignEventListener;
}

/** The inputs that a stored campaign keeps when a release changes the built-in ones. */
export interface StoredInputs {
  defaults: SettingDefaults;
  policy?: string | null;
  /** Keyed by task name. */
  searchTasks?: Record<string, unknown>;
}

/** Each of `harnessSources` is a seed name, a directory, or a harness that is used unchanged. */
export async function resolveRunConfig(
  options: RunOptions,
  harnessSources: readonly (string | Harness)[],
  { defaults, policy, searchTasks }: StoredInputs = { defaults: DEFAULTS },
): Promise<RunConfig> {
  const {
    signal = new AbortController().signal,
    onEvent = () => {},
    apiKey,
    proposerApiKey,
    episodes,
    ...input
  } = options;
  const parsed = parseSettings(input, defaults);
  const { baseUrl, target, proposer } = resolveModelEndpoints(parsed, { apiKey, proposerApiKey });
  const settings = { ...parsed, lastBaseUrl: parsed.demo ? undefined : baseUrl };
  const apiKeys = {
    [getModelProviderForApi(settings.api).apiKeyVariable]: target?.apiKey,
    [PROPOSER_API_KEY_VARIABLE]: proposer?.apiKey,
  };
  const secrets = { ...findSecretEnvVariables(process.env), ...findSecretEnvVariables(apiKeys) };
  const problems: string[] = [];
  const base = { settings, defaults, target, proposer, secrets, signal, onEvent, armProblems: problems };
  const loadHarnesses = (arm: Arm | null, armName?: string) =>
    harnessSources.map((source) =>
      typeof source === "string" ? attachArmGuide(loadHarness(source, armName), arm, settings) : source,
    );
  if (episodes) {
    const suite = createCustomSuite(episodes, getHoldoutSplitOptions(settings, defaults));
    const inputs = { suite, arm: null, harnesses: loadHarnesses(null) };
    return { ...base, ...inputs, runner: createRunner({ settings, ...inputs, episodes }) };
  }

  const fullSuite = await collectInputErrors(problems, () => loadConfiguredSuite(settings, defaults));
  const suite = fullSuite && searchTasks ? restrictSearchTasks(fullSuite, searchTasks) : fullSuite;
  const armName = settings.arm ?? defaults.arm ?? suite?.defaultArm ?? undefined;
  const installedArm = await collectInputErrors(problems, () => loadConfiguredArm(armName, settings));
  const arm = installedArm && policy ? { ...installedArm, policy } : installedArm;
  const harnesses = await collectInputErrors(problems, async () => loadHarnesses(arm, armName));
  if (arm?.brokeredTool && suite?.all.some((task) => task.dir !== null)) {
    throw new InputError(`--arm ${arm.name} is for the version-control suites: a task package brings its own tools`);
  }
  const isUnknownArm = armName !== undefined && !listArmNames().includes(armName);
  if (!suite || !harnesses || isUnknownArm) throw new InputError(problems.join("\n"));
  return { ...base, suite, arm, runner: createRunner({ settings, suite, arm, harnesses }), harnesses };
}

export function loadConfiguredSuite(settings: Settings, defaults: SettingDefaults = DEFAULTS): Promise<Suite> {
  const { tasksRoot = null, suite = tasksRoot ? null : defaults.suite, task: tasks } = settings;
  return loadSuite({ suite, tasksRoot, tasks, ...getHoldoutSplitOptions(settings, defaults) });
}

export async function loadConfiguredArm(
  name: string | undefined,
  { guide: guideDir, armBinary: binary, sandbox }: Settings,
  { isManual = false } = {},
): Promise<Arm | null> {
  if (name !== undefined) return loadArm(name, { guideDir, binary, sandbox, isManual });
  if (guideDir || binary) throw new InputError(`${guideDir ? "--guide" : "--arm-binary"} needs --arm`);
  return null;
}

/** A harness that has a guide keeps it, unless --guide is set. */
export function attachArmGuide(harness: Harness, arm: Arm | null, settings: Settings): Harness {
  const keepsGuide = !arm || isOracleOrNopHarness(harness) || (extractGuideFiles(harness).size > 0 && !settings.guide);
  return keepsGuide ? harness : replaceHarnessGuide(harness, arm.guide);
}

/** A null `holdout` selects the named suite's own split. */
function getHoldoutSplitOptions(
  { holdout, strategy, suite, randomSeed }: Settings,
  defaults: SettingDefaults,
): SplitOptions {
  return {
    holdout: holdout ?? getSearchStrategy(strategy).defaults.holdout ?? (suite ? null : defaults.holdout),
    randomSeed,
  };
}

function restrictSearchTasks(suite: Suite, tasksByName: Record<string, unknown>): Suite {
  const search = suite.search.filter(({ name }) => Object.hasOwn(tasksByName, name));
  const families = new Set(search.map(({ family }) => family));
  const getFamiliarTasks = (round: number) =>
    suite.getFamiliarTasks(round).filter(({ family }) => families.has(family));
  return { ...suite, search, getFamiliarTasks };
}
