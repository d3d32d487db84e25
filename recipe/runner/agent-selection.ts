import { readFileSync } from "node:fs";
import { type Agent, type AgentSettings, assertGatewayAgentSettings } from "../agent/agent.ts";
import { requireAgentForHarness, validateAgentHarness } from "../agent/registry.ts";
import type { Harness } from "../harness/harness.ts";
import { isOracleOrNopHarness } from "../harness/load.ts";
import { InputError } from "../util/errors.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import type { Runner, RunnerOptions, RunnerSettings } from "./runner.ts";

/** The agents of a run's harnesses, and the members of Runner that depend only on them. */
interface AgentSelection extends Omit<Runner, "identity" | "runEpisode" | "findProblems"> {
  agentSettings: AgentSettings;
  findAgentProblems(): Promise<string[]>;
}

/** Returns the agent of each harness, except for `oracle` and `nop`. */
export function listAgentsForHarnesses(harnesses: readonly Harness[]): Agent[] {
  return harnesses.filter((harness) => !isOracleOrNopHarness(harness)).map(requireAgentForHarness);
}

/** Throws InputError for settings that one of `harnesses` cannot run with. */
export function selectAgentsForHarnesses({ settings, suite, arm, harnesses }: RunnerOptions): AgentSelection {
  const agentSettings = { agentKwargs: settings.agentKwarg, directModel: resolveDirectAccessModel(settings) };
  for (const harness of harnesses) {
    if (isOracleOrNopHarness(harness)) assertGatewayAgentSettings(agentSettings);
    else requireAgentForHarness(harness).assertSettings(agentSettings, harness);
  }
  const agents = listAgentsForHarnesses(harnesses);
  const [firstAgent] = agents;
  const referenceFile = firstAgent?.referenceFile;
  return {
    agentSettings,
    usesGateway: agents.length > 0 && !settings.directAccess,
    harnessApi:
      referenceFile && readFileSync(resolvePackagePath("recipe", "agent", "references", referenceFile), "utf8"),
    async findAgentProblems() {
      return (await Promise.all(agents.map((agent) => agent.findProblems?.(agentSettings) ?? []))).flat();
    },
    async getVersions() {
      // `findAgentProblems` reports a version that cannot be read.
      return {
        grader: suite.graderVersion,
        ...arm?.versions,
        ...(arm?.revision && { "arm revision": String(arm.revision) }),
        ...(await firstAgent?.getVersions?.().catch(() => null)),
      };
    },
    validateHarness(candidate, options) {
      // A candidate keeps its seed's agent, whatever files it adds.
      const agent = (agents.length === 1 && firstAgent) || requireAgentForHarness(candidate);
      return validateAgentHarness(agent, candidate, { ...options, ...agentSettings });
    },
  };
}

/** Throws InputError for a setting that only the gateway can enforce. */
function resolveDirectAccessModel({ directAccess, model, maxUsd, maxTokens, effort }: RunnerSettings): string | null {
  if (!directAccess) return null;
  if (!model) throw new InputError("--direct-access needs --model");
  if (maxUsd != null || maxTokens != null) {
    const flag = maxUsd != null ? "--max-usd" : "--max-tokens";
    throw new InputError(
      `${flag} cannot be enforced with --direct-access, whose calls are not metered: use --max-episodes`,
    );
  }
  if (effort != null) {
    throw new InputError(
      "--effort has no effect with --direct-access: use --agent-kwarg thinking=LEVEL, or --proposer-effort",
    );
  }
  return model;
}
