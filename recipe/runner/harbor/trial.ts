import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { addAbortListener } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Limits } from "../../episode/episode.ts";
import { buildHarborEnv, findHarborInstallation, resolveHarborPythonFile } from "../../harbor/installation.ts";
import type { HarborSettings } from "../../harbor/settings.ts";
import type { TaskPackage } from "../../task-package/package.ts";
import { BoundedOutputBuffer } from "../../util/bounded-output.ts";
import { VoidError } from "../../util/errors.ts";
import { createScratchDirectory } from "../../util/scratch-directory.ts";
import { toTimerDelayMs } from "../../util/timer.ts";
import { createHarborTrialName, removeTrialDockerResources } from "./cleanup.ts";
import { resolveTaskTomlEnvReferences } from "./package-requirements.ts";
import type { TrialPhaseHandler } from "./phases.ts";
import type { TrialResult, TrialSummary } from "./result.ts";
import { HarborRpcChannel, type RpcEvent } from "./rpc-channel.ts";

/** Lorimer's clock pauses for rate limits and Harbor's does not, so Harbor's timeout must never expire first. */
const AGENT_TIMEOUT_MULTIPLIER = 10_000;
const AGENT_SETUP_TIMEOUT_SEC = 1800;
/** Added to the task's own timeouts, for uploads and downloads. */
const TRANSFER_TIMEOUT_SEC = 1800;
/** Longer than any step's verifier timeout, which Harbor enforces. */
const STEP_VERIFIER_TIMEOUT_SEC = 4 * 3600;

/** One of Harbor's own agents, or the handler of a Lorimer agent. */
type TrialAgent = "oracle" | "nop" | TrialPhaseHandler;

export interface TrialOptions extends HarborSettings {
  taskPackage: TaskPackage;
  /** Harbor's files are left under this directory. */
  scratchDir: string;
  limits: Limits;
  signal: AbortSignal;
}

/** Runs one trial in a Harbor process. However it ends, that process and its containers are gone. */
export async function runHarborTrial(agent: TrialAgent, options: TrialOptions): Promise<TrialResult> {
  const { taskPackage, signal } = options;
  const { python } = await findHarborInstallation();
  signal.throwIfAborted();
  const name = createHarborTrialName();
  const dir = createScratchDirectory(options.scratchDir, "trial");
  mkdirSync(join(dir, "tmp"));
  // It leads a new process group, which it kills when its stdin closes.
  const harbor = spawn(python, [resolveHarborPythonFile("lorimer_trial.py")], {
    cwd: dir,
    env: { ...resolveTaskTomlEnvReferences(taskPackage.dir), ...buildHarborEnv(options), TMPDIR: join(dir, "tmp") },
    detached: true,
  });
  const exited = new Promise((resolve) => harbor.once("exit", resolve).once("error", resolve));
  using _listener = addAbortListener(signal, () => harbor.stdin.end());
  let summary: TrialSummary | undefined;
  try {
    const config = { trial_name: name, trials_dir: dir, ...buildHarborTrialConfig(agent, options) };
    summary = await runTrialEventLoop(harbor, config, agent, getGradingTimeoutSec(taskPackage));
    return { ...summary, dir: join(dir, name) };
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    harbor.stdin.end();
    await exited;
    killProcessGroup(harbor.pid);
    if (!summary || summary.trial.exception_info) await removeTrialDockerResources(options.environment, name);
  }
}

function buildHarborTrialConfig(
  agent: TrialAgent,
  { taskPackage, limits, environment, environmentKwargs }: TrialOptions,
): object {
  const config = { task: { path: taskPackage.dir }, environment: { type: environment, kwargs: environmentKwargs } };
  if (typeof agent === "string") return { ...config, agent: { name: agent, override_timeout_sec: limits.timeoutSec } };
  const mounts = agent.agent.getMounts?.().map((mount) => ({ type: "bind", ...mount, read_only: true }));
  return {
    ...config,
    agent: { import_path: "__main__:DriverAgent", override_setup_timeout_sec: AGENT_SETUP_TIMEOUT_SEC },
    agent_timeout_multiplier: AGENT_TIMEOUT_MULTIPLIER,
    environment: { ...config.environment, mounts: environment === "docker" ? mounts : null },
  };
}

/** Harbor sets no timeout on the commands that collect an agent's files, so this bounds the wait after each phase. */
function getGradingTimeoutSec({ config }: TaskPackage): number {
  const verifierTimeoutSec = config.steps.length > 0 ? STEP_VERIFIER_TIMEOUT_SEC : config.verifier.timeout_sec;
  return verifierTimeoutSec + config.environment.build_timeout_sec + TRANSFER_TIMEOUT_SEC;
}

async function runTrialEventLoop(
  harbor: ChildProcessWithoutNullStreams,
  config: object,
  agent: TrialAgent,
  gradingTimeoutSec: number,
): Promise<TrialSummary> {
  const stderr = new BoundedOutputBuffer(4000);
  harbor.stderr.on("data", (chunk) => stderr.appendOutputChunk(chunk));
  const channel = new HarborRpcChannel(harbor.stdout, harbor.stdin);
  channel.sendRpcMessage(config);
  let event = await channel.receiveTrialEvent();
  while (event) {
    if (event.kind === "result") return event;
    if (event.kind === "error") throw new VoidError("task", `Harbor: ${event.reason}`);
    if (event.kind !== "stop" && typeof agent !== "string") await agent.runAgentPhase(event, channel);
    channel.sendRpcMessage({ kind: "done" });
    const timeout = sleep(toTimerDelayMs(gradingTimeoutSec), createTimedOutTrialResult(event), { ref: false });
    event = await Promise.race([channel.receiveTrialEvent(), timeout]);
  }
  throw new VoidError("sandbox", `Harbor exited without a result: ${stderr.getBufferedOutputText().trim()}`);
}

function createTimedOutTrialResult(lastPhase: RpcEvent): RpcEvent {
  const now = new Date().toISOString();
  const trial = {
    exception_info: { exception_type: "no exception", exception_message: "it stopped responding" },
    agent_execution: lastPhase.kind === "run" ? { started_at: now, finished_at: now } : null,
  };
  return { kind: "result", trial, steps: [], stepCount: 0, finalOnly: false };
}

/** Harbor's process kills its own group, unless it was killed first. */
function killProcessGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The group has no process left.
  }
}
