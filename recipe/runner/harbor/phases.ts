import type { Agent } from "../../agent/agent.ts";
import type { AgentRun } from "../../episode/episode.ts";
import type { Trajectory } from "../../episode/trajectory.ts";
import { addUsage, sumInputAndOutputTokens } from "../../model/usage.ts";
import type { TaskEnvironment } from "../../task/environment.ts";
import type { Task } from "../../task/task.ts";
import { VoidError } from "../../util/errors.ts";
import { EMPTY_AGENT_RUN, type RunAgentOptions, runAgent } from "../run-agent.ts";
import { connectHarborEnvironment, uploadGuideToEnvironment } from "./environment.ts";
import type { HarborRpcChannel, RpcEvent } from "./rpc-channel.ts";

/** Runs an Agent in a trial's phases. A task with steps has one `run` phase for each, and they share one allowance. */
export class TrialPhaseHandler {
  readonly agent: Agent;
  /** The sum of the `run` phases so far. */
  totalRun = EMPTY_AGENT_RUN;
  readonly #task: Task;
  readonly #options: Omit<RunAgentOptions, "instruction">;
  #environment: TaskEnvironment | undefined;
  #imageHasTests = false;

  constructor(agent: Agent, task: Task, options: Omit<RunAgentOptions, "instruction">) {
    this.agent = agent;
    this.#task = task;
    this.#options = options;
  }

  async runAgentPhase(phase: Extract<RpcEvent, { kind: "setup" | "run" }>, channel: HarborRpcChannel): Promise<void> {
    const options = this.#options;
    const { harness, limits, signal } = options;
    const [environment, testsCheck] = await Promise.all([
      this.#environment ?? connectHarborEnvironment(channel, signal),
      phase.kind === "setup" ? channel.exec("test -e /tests") : null,
    ]);
    this.#environment = environment;
    if (phase.kind === "setup") {
      this.#imageHasTests = testsCheck?.exitCode === 0;
      await uploadGuideToEnvironment(environment, harness, signal);
      return this.agent.setUp?.(environment, options);
    }
    const { usage } = this.totalRun;
    const run = await runAgent(this.agent, environment, {
      ...options,
      // An exported task's instruction includes the arm's policy, which an agent gets separately.
      instruction: this.#task.dir ? phase.instruction : this.#task.instruction,
      limits: {
        ...limits,
        timeoutSec: limits.timeoutSec ?? phase.timeoutSec ?? null,
        turns: limits.turns - usage.calls,
        tokens: limits.tokens - sumInputAndOutputTokens(usage),
      },
    }).catch((error): AgentRun => {
      // After the first step, a broken container is the agent's fault.
      const isEnvironmentError = error instanceof VoidError && ["task", "sandbox"].includes(error.source);
      if (!isEnvironmentError || this.totalRun === EMPTY_AGENT_RUN) throw error;
      return { ...EMPTY_AGENT_RUN, outcome: "crash", error: error.message };
    });
    this.totalRun = mergeAgentRuns(this.totalRun, run);
    // Remove any rewards and tests that the agent planted.
    await channel.exec(`rm -rf /logs/verifier/{*,.[!.]*} ${this.#imageHasTests ? "" : "/tests"}`, { asRoot: true });
  }
}

/** The first run that did not finish decides the outcome. */
function mergeAgentRuns(first: AgentRun, second: AgentRun): AgentRun {
  const { outcome, error } = first.outcome === "finished" ? second : first;
  return {
    outcome,
    error,
    usage: addUsage(first.usage, second.usage),
    seconds: first.seconds + second.seconds,
    commands: first.commands + second.commands,
    trajectory:
      first.trajectory && second.trajectory
        ? concatTrajectories(first.trajectory, second.trajectory)
        : (second.trajectory ?? first.trajectory),
  };
}

function concatTrajectories(first: Trajectory, second: Trajectory): Trajectory {
  const offsetTrajectoryStepId = (id: string | number) => Number(id) + first.steps.length;
  const renumberedSteps = second.steps.map((step) => {
    const promptSteps = step.extra?.prompt_steps;
    return {
      ...step,
      step_id: offsetTrajectoryStepId(step.step_id),
      ...(typeof promptSteps === "string" && {
        extra: { ...step.extra, prompt_steps: promptSteps.replace(/\d+/g, (id) => `${offsetTrajectoryStepId(id)}`) },
      }),
    };
  });
  const firstMetrics: Record<string, number> = first.final_metrics ?? {};
  const totals = Object.entries(second.final_metrics ?? {}).map(([name, value]) => [
    name,
    value + (firstMetrics[name] ?? 0),
  ]);
  return { ...first, steps: [...first.steps, ...renumberedSteps], final_metrics: Object.fromEntries(totals) };
}
