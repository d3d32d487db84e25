import { join } from "node:path";
import { convertRejectionToProblems } from "../../agent/agent.ts";
import { resolveDirectModelCredentials } from "../../agent/installed/direct-access.ts";
import { requireAgentForHarness } from "../../agent/registry.ts";
import type { Arm } from "../../arm/arm.ts";
import type { AgentRun, Episode } from "../../episode/episode.ts";
import { buildHarborEnv } from "../../harbor/installation.ts";
import type { HarborSettings } from "../../harbor/settings.ts";
import { NOP } from "../../harness/harness.ts";
import { isOracleOrNopHarness } from "../../harness/load.ts";
import type { Grade, Task } from "../../task/task.ts";
import { convertVerifierResultToGrade } from "../../task-package/gradable-environment.ts";
import { readTaskPackage } from "../../task-package/package.ts";
import { VoidError } from "../../util/errors.ts";
import { createSecretRedactor, findSecretEnvVariables } from "../../util/redaction.ts";
import { createScratchDirectory, removeScratchDirectory } from "../../util/scratch-directory.ts";
import { combineAgentRunAndGrade, EMPTY_AGENT_RUN, type RunAgentOptions } from "../run-agent.ts";
import { exportVcTaskAsHarborPackage } from "./export.ts";
import { readTrialVerifierResult } from "./grade.ts";
import { resolveTaskTomlEnvReferences } from "./package-requirements.ts";
import { TrialPhaseHandler } from "./phases.ts";
import { assertHarborBackendReady } from "./preflight.ts";
import type { TrialResult } from "./result.ts";
import { runHarborTrial, type TrialOptions } from "./trial.ts";

type HarborEpisodeOptions = Omit<RunAgentOptions, "instruction"> & HarborSettings & { arm: Arm | null };

export async function runHarborEpisode(task: Task, episodeOptions: HarborEpisodeOptions): Promise<Episode> {
  const { harness, arm } = episodeOptions;
  const scratchDir = createScratchDirectory(episodeOptions.scratchDir, "harbor");
  try {
    const taskPackage = readTaskPackage(
      task.dir ?? (await exportVcTaskAsHarborPackage(task, arm, join(scratchDir, "task"))),
    );
    const options = { ...episodeOptions, scratchDir, taskPackage };
    if (isOracleOrNopHarness(harness)) {
      const result = await runHarborTrial(harness.id === NOP.id ? "nop" : "oracle", options);
      return combineAgentRunAndGrade(convertBuiltInTrialToAgentRun(result), await gradeHarborTrial(result, options));
    }
    const handler = new TrialPhaseHandler(requireAgentForHarness(harness), task, options);
    const result = await runHarborTrial(handler, options);
    return combineAgentRunAndGrade(handler.totalRun, await gradeHarborTrial(result, options));
  } finally {
    await removeScratchDirectory(scratchDir);
  }
}

/** Describes the run of Harbor's own `oracle` or `nop`. */
function convertBuiltInTrialToAgentRun({ trial, steps }: TrialResult): AgentRun {
  const records = [trial, ...steps];
  const seconds = records.reduce((sum, { agent_execution: span }) => {
    return span ? sum + (Date.parse(span.finished_at) - Date.parse(span.started_at)) / 1000 : sum;
  }, 0);
  const error = records
    .map(({ exception_info }) => exception_info?.exception_message ?? "")
    .find((message) => /^(Agent execution|Command) timed out/.test(message));
  return { ...EMPTY_AGENT_RUN, seconds, ...(error && { outcome: "timeout", error }) };
}

/**
 * An agent can break its container or its verifier, and must not earn a retry that way. So whatever
 * Harbor raised, a trial that reached the agent is void only if the task cannot be graded without
 * an agent either: in its initial state or, as some verifiers write only a pass, after its solution.
 */
async function gradeHarborTrial(result: TrialResult, options: HarborEpisodeOptions & TrialOptions): Promise<Grade> {
  const { taskPackage, directModel } = options;
  // A verifier can print Harbor's variables, and credentials that an agent with direct access saved.
  const redact = createSecretRedactor({
    ...findSecretEnvVariables({ ...resolveTaskTomlEnvReferences(taskPackage.dir), ...buildHarborEnv(options) }),
    ...(directModel && resolveDirectModelCredentials(directModel).secrets),
  });
  const verification = readTrialVerifierResult(taskPackage, result);
  if ("problem" in verification) {
    const hasAgentStarted = [result.trial, ...result.steps].some((record) => record.agent_execution);
    const isControlTrialGradable = async (control: "nop" | "oracle") =>
      "reward" in readTrialVerifierResult(taskPackage, await runHarborTrial(control, options));
    if (!hasAgentStarted || !((await isControlTrialGradable("nop")) || (await isControlTrialGradable("oracle")))) {
      const backendProblems = await convertRejectionToProblems(assertHarborBackendReady(options));
      const message = `${taskPackage.name}: ${verification.problem}\n${verification.output.slice(-1000)}`.trimEnd();
      throw new VoidError(backendProblems.length > 0 ? "sandbox" : "task", redact(message));
    }
  }
  const grade = convertVerifierResultToGrade(verification);
  return { ...grade, report: redact(grade.report) };
}
