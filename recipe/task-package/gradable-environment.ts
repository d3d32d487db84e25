import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExecFunction } from "../sandbox/sandbox.ts";
import { createRootExecAndWriteFile } from "../task/environment.ts";
import type { EnvironmentOptions, GradableEnvironment, Grade } from "../task/task.ts";
import { getErrorMessage, InputError, VoidError } from "../util/errors.ts";
import { createScratchDirectory, removeScratchDirectory } from "../util/scratch-directory.ts";
import { toTimerDelayMs } from "../util/timer.ts";
import { truncateMiddle } from "../util/truncate.ts";
import type { HealthcheckConfig } from "./config.ts";
import type { PackageEnvironment } from "./environment.ts";
import { hasFileEntry, type TaskPackage } from "./package.ts";
import { findTaskSandboxSupportProblems, resolveTaskEnvVariables, selectSandboxKind } from "./requirements.ts";
import { runVerifier, type VerifierFailureKind, type VerifierResult } from "./verifier.ts";

/** For each package, the verifier failures that a control run has already attributed to an agent. */
const agentCausedFailures = new WeakMap<TaskPackage, Set<VerifierFailureKind>>();

export async function openTaskPackageEnvironment(
  taskPackage: TaskPackage,
  options: EnvironmentOptions,
): Promise<GradableEnvironment> {
  const environment = await startTaskPackageSandbox(taskPackage, options);
  let solutionStderr = "";
  return {
    workdir: environment.workdir,
    exec: environment.createUserExec(taskPackage.config.agent.user),
    ...createRootExecAndWriteFile(environment.createUserExec("0")),
    async runReferenceSolution(signal) {
      solutionStderr = (await runSolutionScript(taskPackage, environment, signal)).stderr.trim();
    },
    async grade(signal) {
      const grade = convertVerifierResultToGrade(
        await runVerifierAndAttributeFailure(taskPackage, environment, { ...options, signal }),
      );
      if (grade.reward < 1 && solutionStderr) {
        grade.report += `\nThe reference solution said: ${truncateMiddle(solutionStderr, 2000)}`;
      }
      return grade;
    },
    close: environment.close,
  };
}

/** Starts the package's sandbox and waits for its health check. Throws VoidError on failure. */
async function startTaskPackageSandbox(
  taskPackage: TaskPackage,
  options: EnvironmentOptions,
): Promise<PackageEnvironment> {
  const kind = selectSandboxKind(taskPackage, options.sandbox);
  const [problem] = findTaskSandboxSupportProblems(taskPackage, kind);
  if (problem) throw new VoidError("task", problem);
  let dir: string | undefined;
  let environment: PackageEnvironment | undefined;
  const close = async () => {
    await environment?.close();
    if (dir) await removeScratchDirectory(dir);
  };
  try {
    dir = createScratchDirectory(options.scratchDir, "environment");
    const openEnvironment =
      kind === "docker"
        ? (await import("./docker-environment.ts")).openDockerEnvironment
        : (await import("./bubblewrap-environment.ts")).openBubblewrapEnvironment;
    environment = await openEnvironment(taskPackage, dir, options);
    const { healthcheck } = taskPackage.config.environment;
    if (healthcheck) await waitUntilHealthcheckPasses(healthcheck, environment.createUserExec(), options.signal);
    return { ...environment, close };
  } catch (error) {
    await close();
    options.signal.throwIfAborted();
    const source = error instanceof VoidError ? error.source : "sandbox";
    throw new VoidError(source, `${taskPackage.name}: ${getErrorMessage(error)}`);
  }
}

/** As in Docker, failures within `start_period_sec` do not count toward `retries`. */
async function waitUntilHealthcheckPasses(
  check: HealthcheckConfig,
  exec: ExecFunction,
  signal: AbortSignal,
): Promise<void> {
  const startPeriodEndMs = performance.now() + check.start_period_sec * 1000;
  let failureCount = 0;
  while (true) {
    const isInStartPeriod = performance.now() < startPeriodEndMs;
    const result = await exec(check.command, { signal, timeoutSec: check.timeout_sec });
    if (result.exitCode === 0) return;
    if (!isInStartPeriod && ++failureCount >= check.retries) {
      const output = (result.stdout + result.stderr).slice(-500);
      throw new VoidError("task", `the healthcheck \`${check.command}\` keeps failing\n${output}`);
    }
    await sleep(toTimerDelayMs(isInStartPeriod ? check.start_interval_sec : check.interval_sec), null, { signal });
  }
}

async function runSolutionScript(taskPackage: TaskPackage, environment: PackageEnvironment, signal: AbortSignal) {
  if (!hasFileEntry(taskPackage.solution, "solve.sh")) {
    const file = join(taskPackage.dir, "solution/solve.sh");
    throw new InputError(`${file}: is missing, so there is no reference solution to run`);
  }
  const { user, timeout_sec: timeoutSec } = taskPackage.config.agent;
  const env = { DEBIAN_FRONTEND: "noninteractive", ...resolveTaskEnvVariables(taskPackage, "solution") };
  await environment.installReferenceSolution();
  return environment.createUserExec(user)("/solution/solve.sh", { signal, env, timeoutSec });
}

/** Runs the collect hooks and the verifier. Throws VoidError if the verifier also fails without an agent. */
async function runVerifierAndAttributeFailure(
  taskPackage: TaskPackage,
  environment: PackageEnvironment,
  options: EnvironmentOptions,
) {
  const { signal } = options;
  for (const { command, user, timeout_sec: timeoutSec } of taskPackage.config.verifier.collect) {
    await environment.createUserExec(user)(command, { signal, timeoutSec });
  }
  const result = await runVerifier(taskPackage, environment, signal);
  const knownFailures = agentCausedFailures.getOrInsert(taskPackage, new Set());
  if ("reward" in result || knownFailures.has(result.failureKind)) return result;
  const gradableState = await findStateGradableWithoutAgent(taskPackage, options);
  if (!gradableState) {
    const details = `${result.problem}\n${result.output.slice(-1000)}`.trimEnd();
    throw new VoidError("task", `${taskPackage.name}: the verifier fails even without an agent: ${details}`);
  }
  // The download that failed has just succeeded in the control run, so it may have been a network error.
  if (result.failureKind === "verifier-setup" && gradableState === "initial") {
    return runVerifier(taskPackage, environment, signal);
  }
  knownFailures.add(result.failureKind);
  return result;
}

/**
 * Runs the verifier without an agent, and returns the first state in which it writes a reward: the
 * initial one, or that after the reference solution, since some verifiers write one only on success.
 */
async function findStateGradableWithoutAgent(taskPackage: TaskPackage, options: EnvironmentOptions) {
  const { signal } = options;
  for (const state of hasFileEntry(taskPackage.solution, "solve.sh") ? ["initial", "solved"] : ["initial"]) {
    const control = await startTaskPackageSandbox(taskPackage, options);
    try {
      // A background process makes the control run exercise the verifier's sidecar too.
      await control.createUserExec()("sleep infinity &", { signal });
      if (state === "solved") await runSolutionScript(taskPackage, control, signal);
      if ("reward" in (await runVerifier(taskPackage, control, signal))) return state;
    } finally {
      await control.close();
    }
  }
  return null;
}

/** Converts a verifier result to a grade. A verifier failure must already be attributed to the agent. */
export function convertVerifierResultToGrade(result: VerifierResult): Grade {
  const createZeroRewardGrade = (failureClass: string, message: string) => ({
    reward: 0,
    failureClass,
    report: `${message}\n${result.output}`,
    violation: failureClass === "tampering",
  });
  if ("problem" in result) {
    const message = `The verifier can grade this task, but not after this agent: ${result.problem}.`;
    return createZeroRewardGrade(result.failureKind, message);
  }
  const { reward, forged, output } = result;
  if (forged) return createZeroRewardGrade("tampering", "A reward file appeared that the tests did not write.");
  return { reward, failureClass: reward >= 1 ? null : "tests-failed", report: output, violation: false };
}
