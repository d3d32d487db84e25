import pLimit from "p-limit";
import { BoundedOutputBuffer } from "../../util/bounded-output.ts";
import { getErrorMessage, VoidError } from "../../util/errors.ts";
import { listGroupAndDescendantPids } from "../../util/procfs.ts";
import { buildBashCommandScript } from "../command-script.ts";
import { getMaxFileSizeKib, resolveResourceLimits } from "../resource-limits.ts";
import { type RunningCommand, SANDBOX_UNUSABLE_RESULT, waitForCommandWithTimeout } from "../running-command.ts";
import {
  type ExecFunction,
  type Sandbox,
  type SandboxExecOptions,
  type SandboxSpec,
  SIGKILL_EXIT_CODE,
} from "../sandbox.ts";
import { InitProcessClient } from "./init-process.ts";
import { getExecuteOnlyBashFd } from "./launcher.ts";
import { buildBubblewrapMountArguments, SANDBOX_PATH } from "./mounts.ts";
import { isSlirp4netnsAvailable, startSlirp4netns } from "./network.ts";
import { PipeReader } from "./pipe-reader.ts";
import { ResourceWatchdog } from "./watchdog.ts";

/** The output of a command that exits within this time is read synchronously, which is cheaper than streaming. */
const STREAMING_DELAY_MS = 20;

const BASE_ENV = {
  PATH: SANDBOX_PATH,
  HOME: "/root",
  USER: "root",
  SHELL: "/bin/bash",
  LANG: "C.UTF-8",
  // The sandbox has one user, and tar run as root would try to chown files to others.
  TAR_OPTIONS: "--no-same-owner",
};

const NEW_NAMESPACE_ARGUMENTS = [
  ...["--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL", "--hostname", "sandbox"],
  // As PID 1, init.sh cannot be killed from inside.
  "--as-pid-1",
];

/**
 * The kernel lets no process inspect one that has a capability which it lacks itself. CAP_WAKE_ALARM
 * grants nothing inside a user namespace.
 */
const SIDECAR_ARGUMENTS = ["--pidns", "6", "--cap-drop", "ALL", "--cap-add", "CAP_WAKE_ALARM"];

/**
 * Starts a sandbox that uses the host's programs. Throws VoidError if it cannot be started.
 *
 * With `primary`, the sandbox is a sidecar: it has its own mounts, shares the PID and network
 * namespaces of `primary`, and exits with it. Processes in `primary` cannot inspect it.
 */
export async function openBubblewrapSandbox(
  spec: SandboxSpec,
  primary?: BubblewrapSandbox,
): Promise<BubblewrapSandbox> {
  let sandbox: BubblewrapSandbox | undefined;
  try {
    const usesNetworkHelper = spec.network && isSlirp4netnsAvailable();
    const options = [
      primary ? SIDECAR_ARGUMENTS : NEW_NAMESPACE_ARGUMENTS,
      !primary && spec.network && !usesNetworkHelper ? ["--share-net"] : [],
      ["--die-with-parent", "--new-session", "--chdir", "/", "--clearenv"],
      ...Object.entries({ ...BASE_ENV, ...spec.env }).map((entry) => ["--setenv", ...entry]),
      buildBubblewrapMountArguments(spec, usesNetworkHelper),
    ].flat();
    const limits = resolveResourceLimits(spec);
    // The kernel's process limit is above the watchdog's, so that a fork bomb is killed and not only stalled.
    const initArguments = [2 * limits.maxProcesses, getMaxFileSizeKib(limits)];
    const init = await InitProcessClient.start({ options, joinPid: primary?.pid }, initArguments);
    sandbox = new BubblewrapSandbox(spec, init, primary);
    if (usesNetworkHelper && !primary) await sandbox.enableOutboundNetwork();
    return sandbox;
  } catch (error) {
    await sandbox?.close();
    throw new VoidError("sandbox", `bubblewrap did not start: ${getErrorMessage(error)}`);
  }
}

export class BubblewrapSandbox implements Sandbox {
  /** Of the init process, in the host's PID namespace. */
  readonly pid: number;
  readonly #workdir: string;
  readonly #procDir: string;
  readonly #init: InitProcessClient;
  /** The init process that is PID 1, which no command can stop. For a sidecar it is the primary's. */
  readonly #namespaceInit: InitProcessClient;
  readonly #watchdog: ResourceWatchdog;
  readonly #runExclusive = pLimit(1);
  /** One for each running command. */
  readonly #stderrBuffers = new Set<BoundedOutputBuffer>();
  #stopNetworkHelper: (() => void) | undefined;
  #closePromise: Promise<void> | undefined;

  constructor(spec: SandboxSpec, init: InitProcessClient, primary?: BubblewrapSandbox) {
    this.pid = init.pid;
    this.#workdir = spec.workdir;
    this.#procDir = `/proc/${init.pid}/root/proc`;
    this.#init = init;
    this.#namespaceInit = primary ? primary.#init : init;
    this.#watchdog = new ResourceWatchdog(spec, this.#procDir, (pid, reason) => {
      for (const stderr of this.#stderrBuffers) stderr.appendOutputChunk(Buffer.from(`Killed: ${reason}\n`));
      this.#namespaceInit.killProcesses([pid]);
    });
  }

  async enableOutboundNetwork(): Promise<void> {
    this.#stopNetworkHelper = await startSlirp4netns(this.pid);
  }

  exec: ExecFunction = async (commandText, options) => {
    options.signal.throwIfAborted();
    const command = await this.#runExclusive(() => this.#startSandboxCommand(commandText, options));
    const result = command ? await waitForCommandWithTimeout(command, options) : SANDBOX_UNUSABLE_RESULT;
    options.signal.throwIfAborted();
    if (!command || result.exitCode === SIGKILL_EXIT_CODE) await this.#assertNotKilledExternally();
    return result;
  };

  /** Whether a command, or any process that one started, is still running. */
  async hasBackgroundProcesses(): Promise<boolean> {
    const isBusy = await this.#runExclusive(() => this.#stderrBuffers.size > 0 || this.#init.hasBackgroundProcesses());
    if (isBusy === null) await this.#assertNotKilledExternally();
    return isBusy === true;
  }

  /** Whether no command can have tampered with the init process, which starts the next command. */
  isInitProcessProtected(): boolean {
    return this.#init.isAlive && getExecuteOnlyBashFd() !== null;
  }

  close(): Promise<void> {
    this.#watchdog.stop();
    this.#stopNetworkHelper?.();
    this.#closePromise ??= this.#init.stop();
    return this.#closePromise;
  }

  async #assertNotKilledExternally(): Promise<void> {
    if (await this.#namespaceInit.wasKilledExternally()) {
      throw new VoidError("sandbox", "the sandbox was killed from outside");
    }
  }

  async #startSandboxCommand(commandText: string, options: SandboxExecOptions): Promise<RunningCommand | null> {
    await this.#watchdog.resumeResourcePolling();
    if (this.#closePromise || !this.#init.isAlive) return null;
    const script = buildBashCommandScript(commandText, this.#workdir, options, this.#watchdog.isDiskFull);
    const groupId = await this.#init.startSandboxCommand(script, options.stdin ?? "");
    if (groupId === null) return null;
    return {
      finished: this.#readCommandResult(options),
      kill: () => this.#namespaceInit.killProcesses([-groupId, ...listGroupAndDescendantPids(this.#procDir, groupId)]),
    };
  }

  /** Reads the pipes of the command that init.sh has just started. They are opened before the first `await`. */
  async #readCommandResult({ maxOutputBytes }: SandboxExecOptions): RunningCommand["finished"] {
    const stdout = new BoundedOutputBuffer(maxOutputBytes);
    const stderr = new BoundedOutputBuffer(maxOutputBytes);
    const exitStatus = new BoundedOutputBuffer(16);
    const openInitProcessPipe = (fd: number, sink: BoundedOutputBuffer) =>
      new PipeReader(`/proc/${this.pid}/fd/${fd}`, sink);
    const pipes: PipeReader[] = [];
    const streamingTimer = setTimeout(() => pipes.map((pipe) => pipe.readPipeUntilClosed()), STREAMING_DELAY_MS);
    this.#stderrBuffers.add(stderr);
    try {
      pipes.push(openInitProcessPipe(5, stdout));
      pipes.push(openInitProcessPipe(6, stderr));
      await openInitProcessPipe(7, exitStatus).readPipeUntilClosed();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code?.match(/^E[MN]FILE$/)) {
        throw new VoidError("sandbox", "too many open files: raise `ulimit -n` or lower --workers");
      }
      // Any other error means that the sandbox has exited, which is reported as a killed command.
    } finally {
      clearTimeout(streamingTimer);
      for (const pipe of pipes) pipe.flushAndDetachOutputBuffer();
      this.#stderrBuffers.delete(stderr);
    }
    const exitCode = Number(exitStatus.getBufferedOutputText() || SIGKILL_EXIT_CODE);
    return { stdout: stdout.getBufferedOutputText(), stderr: stderr.getBufferedOutputText(), exitCode };
  }
}
