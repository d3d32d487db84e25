import { addAbortListener } from "node:events";
import { toTimerDelayMs } from "../util/timer.ts";
import { type SandboxExecOptions, type SandboxExecResult, TIMEOUT_EXIT_CODE } from "./sandbox.ts";

export interface RunningCommand {
  /** Resolves when the command has exited, without waiting for its background children. */
  finished: Promise<Omit<SandboxExecResult, "timedOut">>;
  kill(): void;
}

/** The result of every command after the agent has made its sandbox unusable. */
export const SANDBOX_UNUSABLE_RESULT: SandboxExecResult = {
  stdout: "",
  stderr: "an earlier command left the sandbox unable to start any more\n",
  exitCode: 126,
  timedOut: false,
};

/** Waits for `command`, and kills it on timeout or abort, as `ExecFunction` specifies. */
export async function waitForCommandWithTimeout(
  command: RunningCommand,
  { signal, timeoutSec = Number.POSITIVE_INFINITY }: SandboxExecOptions,
): Promise<SandboxExecResult> {
  let timedOut = false;
  using _timer = setTimeout(() => {
    timedOut = true;
    command.kill();
  }, toTimerDelayMs(timeoutSec));
  // The listener also runs if `signal` is already aborted.
  using _abortListener = addAbortListener(signal, command.kill);
  const result = await command.finished;
  signal.throwIfAborted();
  return { ...result, exitCode: timedOut ? TIMEOUT_EXIT_CODE : result.exitCode, timedOut };
}
