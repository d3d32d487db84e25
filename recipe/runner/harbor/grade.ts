import { closeSync, existsSync, fstatSync, lstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import type { TaskPackage } from "../../task-package/package.ts";
import { parseVerifierResult, VERIFIER_LOG_FILE_NAMES, type VerifierResult } from "../../task-package/verifier.ts";
import { joinHeadAndTailWithMarker } from "../../util/truncate.ts";
import type { TrialRecord, TrialResult } from "./result.ts";

/** The size of the head, and of the tail, that is kept of each log. */
const HEAD_BYTES = 16 * 1024;
/** The exceptions that Harbor raises after the tests have run to completion. */
const REWARD_EXCEPTION_PATTERN = /^(RewardFile\w+|VerifierOutputParse)Error$/;

/** Parses a trial's verifier logs as the local runner does, so that both give the same rewards. */
export function readTrialVerifierResult(taskPackage: TaskPackage, result: TrialResult): VerifierResult {
  const { trial, steps, stepCount, finalOnly, dir } = result;
  if (steps.length === 0) return readStepVerifierResult(taskPackage, trial, dir);
  const results = steps.map((step) =>
    readStepVerifierResult(taskPackage, step, join(dir, "steps", step.step_name ?? "")),
  );
  const output = results.map(({ output }, index) => `Step ${steps[index]?.step_name}:\n${output}`).join("\n");
  const failure = results.find((step) => "problem" in step);
  if (failure) return { ...failure, output };
  const graded = results.filter((step) => "reward" in step);
  // Harbor's mean omits the steps that were not reached, which would reward stopping early.
  const mean = graded.reduce((sum, { reward }) => sum + reward, 0) / stepCount;
  const reward = finalOnly ? (graded[stepCount - 1]?.reward ?? 0) : mean;
  return { output, reward, forged: graded.some(({ forged }) => forged) };
}

function readStepVerifierResult(taskPackage: TaskPackage, record: TrialRecord, dir: string): VerifierResult {
  const { exception_type: type = "", exception_message: message } = record.exception_info ?? {};
  const stdout = readLogFileHeadAndTail(join(dir, "verifier", "test-stdout.txt")) ?? "";
  if (existsSync(join(dir, "verifier", "planted"))) return { output: stdout, reward: 0, forged: true };
  const timedOut = type === "VerifierTimeoutError";
  if (!record.verifier_result && !timedOut && !REWARD_EXCEPTION_PATTERN.test(type)) {
    return { output: stdout, failureKind: "no-reward", problem: `Harbor raised ${type}: ${message?.slice(-1500)}` };
  }
  const logs = VERIFIER_LOG_FILE_NAMES.flatMap((name) => {
    const text = readLogFileHeadAndTail(join(dir, "verifier", name));
    return text === null ? [] : [[name, text] as const];
  });
  const result = parseVerifierResult(taskPackage, { stdout, exitCode: 0, timedOut }, new Map(logs));
  // Harbor does not report the exit code, so remove it from the message.
  return "problem" in result ? { ...result, problem: result.problem.replace(/ \(test\.sh.*/, "") } : result;
}

/** Reads the head and tail of a file from a container. Returns null unless `path` is a regular file. */
function readLogFileHeadAndTail(path: string): string | null {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) return null;
  const fd = openSync(path, "r");
  const { size } = fstatSync(fd);
  const readBytesAtOffset = (position: number) => {
    const bytes = Buffer.alloc(HEAD_BYTES);
    return bytes.subarray(0, readSync(fd, bytes, { position }));
  };
  const tailPosition = Math.max(HEAD_BYTES, size - HEAD_BYTES);
  const text = joinHeadAndTailWithMarker(
    readBytesAtOffset(0),
    tailPosition - HEAD_BYTES,
    readBytesAtOffset(tailPosition),
  );
  closeSync(fd);
  return text;
}
