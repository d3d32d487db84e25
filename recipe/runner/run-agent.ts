import type { Agent, AgentRunOptions } from "../agent/agent.ts";
import { createReportedCallGateway } from "../agent/proxy/report-route.ts";
import { type ControllerOptions, runAgentUnderEpisodeLimits } from "../episode/controller.ts";
import type { AgentRun, Episode } from "../episode/episode.ts";
import type { Gateway } from "../model/chat.ts";
import { NO_USAGE } from "../model/usage.ts";
import type { TaskEnvironment } from "../task/environment.ts";
import type { Grade } from "../task/task.ts";
import { InputError } from "../util/errors.ts";

/** The run of an agent that did nothing. */
export const EMPTY_AGENT_RUN: AgentRun = {
  outcome: "finished",
  error: null,
  usage: NO_USAGE,
  seconds: 0,
  commands: 0,
  trajectory: null,
};

export interface RunAgentOptions extends Omit<AgentRunOptions, "model">, Pick<ControllerOptions, "timeoutSignal"> {
  /** Unused under direct access. */
  gateway: Gateway | null;
}

/**
 * Runs an agent that has been set up, until it returns or reaches a limit. Every runner calls this.
 * Throws VoidError, PauseError, BudgetExceededError or the signal's reason.
 */
export async function runAgent(
  agent: Agent,
  environment: TaskEnvironment,
  options: RunAgentOptions,
): Promise<AgentRun> {
  const gateway = options.directModel ? createReportedCallGateway(options.directModel) : options.gateway;
  if (!gateway) throw new InputError("only `oracle` and `nop` run without a model: set --model");
  return runAgentUnderEpisodeLimits(
    { ...options, gateway, agent: { name: agent.id, version: options.harness.id } },
    (controller) => agent.run(environment, controller, { ...options, model: gateway.model }),
  );
}

/** The final state decides the reward, whatever the run's outcome, unless there was a violation. */
export function combineAgentRunAndGrade(run: AgentRun, { violation, ...grade }: Grade): Episode {
  if (!violation) return { ...run, ...grade };
  const error = run.error ?? grade.report.split("\n", 1).join();
  return { ...run, ...grade, outcome: "violation", error, reward: 0 };
}
