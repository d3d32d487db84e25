import type { EpisodeController } from "../../episode/controller.ts";
import type { Termination } from "../../episode/episode.ts";
import { encodeJsonResponse } from "../../model/provider.ts";
import type { SandboxExecResult } from "../../sandbox/sandbox.ts";
import { VoidError } from "../../util/errors.ts";
import type { Redact } from "../../util/redaction.ts";
import { type RelayOptions, runCommandWithHttpRelay } from "./relay.ts";

const START_TIMEOUT_SEC = 600;

interface AgentProcessOptions extends Omit<RelayOptions, "signal"> {
  name: string;
  /** Applied to the process's output. */
  redact?: Redact;
}

/**
 * Runs an agent that is a process. It must POST to /ready before it loads the harness, which
 * starts the clock. If it exits before that, the episode is void.
 */
export async function runAgentProcess(
  controller: EpisodeController,
  { name, redact = (text) => text, ...relayOptions }: AgentProcessOptions,
): Promise<Termination> {
  const createAgentStartupError = (reason: string) => new VoidError("task", `${name} did not start: ${reason}`);
  const startup = new AbortController();
  using startTimer = setTimeout(
    () => startup.abort(createAgentStartupError(`no request to /ready in ${START_TIMEOUT_SEC} s`)),
    START_TIMEOUT_SEC * 1000,
  );
  let isReady = false;
  const result = await runCommandWithHttpRelay({
    ...relayOptions,
    signal: AbortSignal.any([controller.signal, startup.signal]),
    routes: {
      ...relayOptions.routes,
      async "/ready"() {
        isReady = true;
        clearTimeout(startTimer);
        controller.startAgentClock();
        return encodeJsonResponse(200, {});
      },
    },
  });
  const stderr = redact(result.stderr);
  if (!isReady) throw createAgentStartupError(stderr.slice(-2000));
  controller.appendAgentLog(redact(result.stdout).slice(-20_000));
  const termination = convertExitToTermination({ ...result, stderr });
  // Stop the clock before the caller's cleanup.
  controller.endEpisodeWithOutcome(termination);
  return termination;
}

/** Keeps the end of `stderr`, where a traceback names its exception. */
export function convertExitToTermination({ exitCode, stderr }: SandboxExecResult): Termination {
  if (exitCode === 0) return { outcome: "finished", error: null };
  return { outcome: "crash", error: stderr.trim().slice(-4000) || `exit status ${exitCode}` };
}
