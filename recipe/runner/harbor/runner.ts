import { convertRejectionToProblems } from "../../agent/agent.ts";
import { findHarborInstallation } from "../../harbor/installation.ts";
import { DEFAULT_HARBOR_SETTINGS } from "../../harbor/settings.ts";
import type { Task } from "../../task/task.ts";
import { InputError } from "../../util/errors.ts";
import { selectAgentsForHarnesses } from "../agent-selection.ts";
import { getEpisodeLimits, type Runner, type RunnerOptions } from "../runner.ts";
import { findHarborPackageProblems } from "./package-requirements.ts";
import { assertHarborBackendReady } from "./preflight.ts";

/** The arms whose policy holds in a container that has no other tool. */
const ENFORCEABLE_ARMS = ["git", "open"];

/** Runs each episode as a Harbor trial, on any of its backends. Lorimer enforces the limits and holds the keys. */
export function createHarborRunner(options: RunnerOptions): Runner {
  const { settings, suite, arm } = options;
  if (settings.sandbox) {
    throw new InputError("Harbor has its own sandboxes: use --environment, not --sandbox, or pass --runner lorimer");
  }
  if (arm && !ENFORCEABLE_ARMS.includes(arm.name)) {
    throw new InputError(
      `the Harbor runner cannot enforce the ${arm.name} arm: use --arm git or --arm open, or --runner lorimer`,
    );
  }
  const { agentSettings, findAgentProblems, ...shared } = selectAgentsForHarnesses(options);
  const { environment = DEFAULT_HARBOR_SETTINGS.environment, environmentKwarg: environmentKwargs, passEnv } = settings;
  const harbor = { environment, environmentKwargs, passEnv };
  const limits = getEpisodeLimits(settings);
  let initialCleanup: Promise<void> | undefined;
  return {
    ...shared,
    limits,
    identity: { runner: JSON.stringify([environment, settings.agentKwarg]), limits: JSON.stringify(limits) },
    async getVersions() {
      // `findProblems` reports a missing Harbor.
      const installation = await findHarborInstallation().catch(() => null);
      return { ...(await shared.getVersions()), ...(installation && { harbor: installation.version }) };
    },
    async findProblems(tasks: readonly Task[]) {
      const problems = await Promise.all([
        suite.findProblems?.() ?? [],
        convertRejectionToProblems(assertHarborBackendReady(harbor)),
        findAgentProblems(),
        passEnv.filter((name) => !process.env[name]).map((name) => `--pass-env ${name}: it is not set`),
        tasks.flatMap(({ dir }) => (dir ? findHarborPackageProblems(dir) : [])),
      ]);
      return problems.flat();
    },
    async runEpisode(harness, task: Task, episodeOptions) {
      initialCleanup ??= import("./cleanup.ts").then(({ removeTrialDockerResources }) =>
        removeTrialDockerResources(environment),
      );
      const [{ runHarborEpisode }] = await Promise.all([import("./episode.ts"), initialCleanup]);
      return runHarborEpisode(task, { ...episodeOptions, ...agentSettings, ...harbor, harness, arm, limits });
    },
  };
}
