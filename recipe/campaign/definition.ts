import { createHarness, extractGuideFiles, type Harness, replaceHarnessGuide } from "../harness/harness.ts";
import { isOracleOrNopHarness, listSeedNames } from "../harness/load.ts";
import type { Proposer } from "../proposer/proposer.ts";
import { getSearchStrategy } from "../search/strategies/registry.ts";
import type { CampaignHeader, CampaignOrigin } from "../store/rows.ts";
import type { TaskInfo } from "../task/task.ts";
import { InputError } from "../util/errors.ts";
import { buildCampaignHeader, hashTasks } from "./identity.ts";
import { type RunConfig, type RunOptions, resolveRunConfig, type StoredInputs } from "./run-config.ts";

export interface CampaignRequest extends RunOptions {
  /** Replaces the proposer model. */
  propose?: Proposer;
}

/** What a command asks for, before it is matched to a directory. */
export interface CampaignDefinition extends RunConfig {
  header: CampaignHeader & { origin: CampaignOrigin };
  seed: Harness;
  propose: Proposer | undefined;
}

/** `inputs` replace what the installed release would supply. */
export async function buildCampaignDefinition(
  { propose, ...options }: CampaignRequest,
  inputs: StoredInputs & { seed?: Harness },
): Promise<CampaignDefinition> {
  const config = await resolveRunConfig(options, [inputs.seed ?? options.seed ?? inputs.defaults.seed], inputs);
  const { settings, defaults, suite, arm } = config;
  const [seed] = config.harnesses as [Harness];
  if (isOracleOrNopHarness(seed))
    throw new InputError(`--seed ${seed.id} has no files to evolve; use it with \`eval\``);
  const proposer = propose || settings.proposerCommand ? null : config.proposer;
  const defaultObjective =
    defaults.objective ?? getSearchStrategy(settings.strategy).defaults.objective ?? suite.objective;
  const objective = settings.objective ?? defaultObjective;
  const hasArmGuide = arm !== null && createHarness(extractGuideFiles(seed)).id === createHarness(arm.guide).id;
  const heldOut = suite.getHeldOutTasks(0);
  const identity = {
    repeats: String(settings.repeats),
    tasks: `${hashTasks(suite.search)} ${hashTasks(heldOut)}`,
    // A guide that the arm's tool generates changes with the tool's version, which the header records.
    seed: (hasArmGuide && arm.isGuideGenerated ? replaceHarnessGuide(seed, new Map()) : seed).id,
    "proposer model": proposer ? `${proposer.model} ${proposer.effort ?? ""}` : "",
    objective,
    strategy: settings.strategy,
    scope: JSON.stringify(settings.only.toSorted()),
  };
  let taskHashes: CampaignOrigin["tasks"] | undefined;
  const origin: CampaignOrigin = {
    defaults: { arm: suite.defaultArm, ...defaults, objective: defaultObjective },
    seed: listSeedNames().includes(settings.seed) ? settings.seed : null,
    hasBuiltInGuide: hasArmGuide && !settings.guide,
    hasBuiltInSuite: !options.episodes && (settings.suite !== undefined || !settings.tasksRoot),
    policy: arm?.policy ?? null,
    // Lazy, because the dry run of a new campaign needs no state hashes.
    get tasks() {
      taskHashes ??= { search: getStateHashesByTaskName(suite.search), heldOut: getStateHashesByTaskName(heldOut) };
      return taskHashes;
    },
  };
  const baseHeader = await buildCampaignHeader(config, identity, suite.search);
  const header = { ...baseHeader, objective, proposerModel: proposer?.model ?? null, origin };
  return { ...config, proposer, header, seed, propose };
}

function getStateHashesByTaskName(tasks: readonly TaskInfo[]): Record<string, string> {
  return Object.fromEntries(tasks.map((task) => [task.name, task.stateHash ?? task.hash]));
}
