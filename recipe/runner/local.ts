import { setMaxListeners } from "node:events";
import { requireAgentForHarness } from "../agent/registry.ts";
import { DEFAULT_TIMEOUT_SEC } from "../episode/controller.ts";
import type { AgentRun } from "../episode/episode.ts";
import { extractGuideFiles, NOP, ORACLE } from "../harness/harness.ts";
import type { GradableEnvironment, Task } from "../task/task.ts";
import { InputError } from "../util/errors.ts";
import { toTimerDelayMs } from "../util/timer.ts";
import { listAgentsForHarnesses, selectAgentsForHarnesses } from "./agent-selection.ts";
import { combineAgentRunAndGrade, EMPTY_AGENT_RUN, type RunAgentOptions, runAgent } from "./run-agent.ts";
import { getEpisodeLimits, type Runner, type RunnerOptions } from "./runner.ts";

/** Runs episodes in the task's own bubblewrap or Docker sandbox. */
export function createLocalRunner(options: RunnerOptions): Runner {
  const { settings, arm, harnesses } = options;
  const unsupportedAgent = listAgentsForHarnesses(harnesses).find((agent) => agent.getMounts?.().length);
  if (unsupportedAgent) {
    throw new InputError(
      `a ${unsupportedAgent.name} harness needs --runner harbor: --runner lorimer cannot mount an agent's directories`,
    );
  }
  const { agentSettings, findAgentProblems, ...shared } = selectAgentsForHarnesses(options);
  const limits = getEpisodeLimits(settings);
  const sandbox = settings.sandbox ?? null;
  const hasKwargs = Object.keys(settings.agentKwarg).length > 0;
  return {
    ...shared,
    limits,
    identity: {
      runner: hasKwargs ? JSON.stringify(["lorimer", settings.agentKwarg]) : "lorimer",
      limits: JSON.stringify(limits),
    },
    async findProblems(tasks: readonly Task[], signal) {
      return (
        await Promise.all([findAgentProblems(), ...tasks.map((task) => task.findProblems({ arm, sandbox, signal }))])
      ).flat();
    },
    async runEpisode(harness, task: Task, episodeOptions) {
      const { scratchDir, signal } = episodeOptions;
      signal.throwIfAborted();
      // Any number of episodes may share `signal`.
      setMaxListeners(0, signal);
      const timeoutSec = limits.timeoutSec ?? task.agentTimeoutSec ?? DEFAULT_TIMEOUT_SEC;
      const environment = await task.openEnvironment({
        arm,
        guide: extractGuideFiles(harness),
        sandbox,
        scratchDir,
        signal,
      });
      try {
        const run = await runHarnessInEnvironment(environment, {
          ...episodeOptions,
          ...agentSettings,
          harness,
          arm,
          instruction: task.instruction,
          limits: { ...limits, timeoutSec },
        });
        return combineAgentRunAndGrade(run, await environment.grade(signal));
      } finally {
        await environment.close();
      }
    },
  };
}

async function runHarnessInEnvironment(
  environment: GradableEnvironment,
  options: RunAgentOptions & { limits: { timeoutSec: number } },
): Promise<AgentRun> {
  const { harness, limits, signal } = options;
  if (harness.id === NOP.id) return EMPTY_AGENT_RUN;
  if (harness.id === ORACLE.id) return runOracleSolution(environment, limits.timeoutSec, signal);
  const agent = requireAgentForHarness(harness);
  await agent.setUp?.(environment, options);
  return runAgent(agent, environment, options);
}

async function runOracleSolution(
  environment: GradableEnvironment,
  timeoutSec: number,
  signal: AbortSignal,
): Promise<AgentRun> {
  const startedAt = performance.now();
  const timeoutSignal = AbortSignal.timeout(toTimerDelayMs(timeoutSec));
  try {
    await environment.runReferenceSolution(AbortSignal.any([signal, timeoutSignal]));
    return { ...EMPTY_AGENT_RUN, seconds: (performance.now() - startedAt) / 1000 };
  } catch (error) {
    if (signal.aborted || !timeoutSignal.aborted) throw error;
    return {
      ...EMPTY_AGENT_RUN,
      outcome: "timeout",
      error: `the reference solution timed out after ${timeoutSec} s`,
      seconds: timeoutSec,
    };
  }
}
