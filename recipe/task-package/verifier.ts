import { readFileSync } from "node:fs";
import type { SandboxExecResult } from "../sandbox/sandbox.ts";
import { redactUntrustedText } from "../util/redaction.ts";
import type { PackageEnvironment } from "./environment.ts";
import type { TaskPackage } from "./package.ts";
import { resolveTaskEnvVariables } from "./requirements.ts";
import { parseRewardFiles } from "./reward.ts";
import { readVerifierLogs } from "./verifier-logs.ts";

const MAX_REPORT_BYTES = 32 * 1024;
export const VERIFIER_LOG_FILE_NAMES = ["reward.json", "reward.txt", "ctrf.json"];

const INSTALL_FAILURE_PATTERN =
  /\b(uvx?|pytest|pip3?): (command )?not found|No module named '?pytest|Temporary failure resolving|Could not resolve host|Failed to (fetch|download)|Unable to locate package|Could not find a version that satisfies/;
const TEST_RUN_PATTERN = /test session starts|\b\d+ (passed|failed|errors?)\b|^Ran \d+ tests?/m;

/** Why a verifier run produced no usable reward. */
export type VerifierFailureKind = "no-reward" | "verifier-timeout" | "verifier-setup";

interface VerifierFailure {
  failureKind: VerifierFailureKind;
  problem: string;
}

export type VerifierResult = { output: string } & ({ reward: number; forged: boolean } | VerifierFailure);

/** Runs tests/test.sh on the current state of `environment`. */
export async function runVerifier(
  taskPackage: TaskPackage,
  environment: PackageEnvironment,
  signal: AbortSignal,
): Promise<VerifierResult> {
  const sandbox = await environment.openVerifierSandbox(signal);
  if ("problem" in sandbox) {
    return { output: "", failureKind: "no-reward", problem: `it could not start: ${sandbox.problem}` };
  }
  try {
    const env = resolveTaskEnvVariables(taskPackage, "verifier");
    const timeoutSec = taskPackage.config.verifier.timeout_sec;
    const options = { signal, env, timeoutSec, maxOutputBytes: MAX_REPORT_BYTES };
    const execResult = await sandbox.exec("exec /tests/test.sh 2>&1", options);
    const secrets = Object.entries({ ...resolveTaskEnvVariables(taskPackage, "environment"), ...env })
      .filter(([name]) => /KEY|SECRET|TOKEN|PASSWORD/i.test(name))
      .map(([, value]) => value);
    const stdout = redactUntrustedText(execResult.stdout + execResult.stderr, secrets);
    const logs = await readVerifierLogs(sandbox, VERIFIER_LOG_FILE_NAMES, signal);
    return parseVerifierResult(taskPackage, { ...execResult, stdout }, logs);
  } finally {
    await sandbox.close();
  }
}

export function parseVerifierResult(
  taskPackage: TaskPackage,
  execResult: Omit<SandboxExecResult, "stderr">,
  logs: Map<string, string>,
): VerifierResult {
  const output = execResult.stdout;
  if (execResult.timedOut) {
    const problem = `it ran for over ${taskPackage.config.verifier.timeout_sec} s (verifier.timeout_sec)`;
    return { output, failureKind: "verifier-timeout", problem };
  }
  const text = logs.get("reward.txt");
  const parsed = parseRewardFiles({ json: logs.get("reward.json"), text });
  if ("problem" in parsed) {
    const problem = `${parsed.problem} (test.sh exited with ${execResult.exitCode})`;
    return { output, failureKind: "no-reward", problem };
  }
  const didTestsRun = logs.has("ctrf.json") || TEST_RUN_PATTERN.test(output);
  if (parsed.reward === 0 && !didTestsRun && INSTALL_FAILURE_PATTERN.test(output)) {
    return { output, failureKind: "verifier-setup", problem: "it could not install its own tools" };
  }
  // Agent code that a test runs can write a reward.json, which would override reward.txt.
  const parsedText = parseRewardFiles({ text });
  const isJsonRewardHigher = "reward" in parsedText && parsedText.reward < parsed.reward;
  return { output, reward: parsed.reward, forged: isJsonRewardHigher && !doTestsReferenceRewardJson(taskPackage) };
}

/** Whether any test file appears to write reward.json, directly or through rewardkit. */
function doTestsReferenceRewardJson({ tests }: TaskPackage): boolean {
  return tests.some(
    ({ kind, source, size }) =>
      kind === "file" && size < 1024 * 1024 && /reward\S{0,8}\.json|rewardkit/.test(readFileSync(source, "latin1")),
  );
}
