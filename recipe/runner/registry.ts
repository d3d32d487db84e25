import { InputError } from "../util/errors.ts";
import { listAgentsForHarnesses } from "./agent-selection.ts";
import { type CustomEpisodes, createCustomRunner } from "./custom.ts";
import { createHarborRunner } from "./harbor/runner.ts";
import { createLocalRunner } from "./local.ts";
import type { Runner, RunnerOptions } from "./runner.ts";

/** Keyed by the value of `--runner`. Every run imports these modules, so they must load heavy code lazily. */
const RUNNERS = { lorimer: createLocalRunner, harbor: createHarborRunner };

/** Selects a runner by `episodes`, `--runner`, a flag that implies Harbor, or an agent's default, in that order. */
export function createRunner(options: RunnerOptions & { episodes?: CustomEpisodes }): Runner {
  const { settings, harnesses, episodes } = options;
  if (episodes) return createCustomRunner(episodes, settings);
  const harborFlag = [
    settings.environment && "--environment",
    Object.keys(settings.environmentKwarg).length > 0 && "--environment-kwarg",
    settings.passEnv.length > 0 && "--pass-env",
  ].find(Boolean);
  if (harborFlag && settings.runner === "lorimer") throw new InputError(`${harborFlag} needs --runner harbor`);
  const defaultRunner = harborFlag
    ? "harbor"
    : listAgentsForHarnesses(harnesses).find((agent) => agent.defaultRunner)?.defaultRunner;
  return RUNNERS[settings.runner ?? defaultRunner ?? "lorimer"](options);
}
