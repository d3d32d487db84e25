import { readdirSync } from "node:fs";
import { basename, extname } from "node:path";
import { InputError } from "../util/errors.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import type { ScenarioInstance } from "./instance.ts";
import { instantiateScenario, type Scenario } from "./scenario/scenario.ts";

export type VcSuiteName = "vc" | "vc-starter";

/** Each suite's scenarios by name, in alphabetical order. */
export const SCENARIOS: Record<VcSuiteName, ReadonlyMap<string, Scenario>> = {
  vc: await loadScenarios("vc"),
  "vc-starter": await loadScenarios("vc-starter"),
};

/** Creates the task `name` of `suite`. `name` is `SCENARIO-N`, for any N. */
export function createVcScenarioInstance(suite: VcSuiteName, name: string, randomSeed: number): ScenarioInstance {
  const family = name.replace(/-\d+$/, "");
  const scenario = SCENARIOS[suite].get(family);
  if (!scenario || family === name) throw new InputError(`the suite ${suite} has no task ${name}`);
  return instantiateScenario(scenario, { name, family, seed: `${suite}/${name}/${randomSeed}` });
}

async function loadScenarios(suite: VcSuiteName): Promise<Map<string, Scenario>> {
  // Lists the sources, because dist/ keeps the output of a deleted scenario.
  const sources = readdirSync(resolvePackagePath("tasks", suite)).filter((file) => /^[\w-]+\.ts$/.test(file));
  const names = sources.map((file) => basename(file, ".ts")).sort();
  const entries = names.map(async (name) => {
    const url = new URL(`../../tasks/${suite}/${name}${extname(import.meta.url)}`, import.meta.url);
    const module: { default: Scenario } = await import(url.href);
    return [name, module.default] as const;
  });
  return new Map(await Promise.all(entries));
}
