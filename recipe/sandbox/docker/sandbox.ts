import { readdirSync } from "node:fs";
import { type Duplex, Readable } from "node:stream";
import type { Container } from "dockerode";
import type { PackOptions } from "tar-fs";
import { z } from "zod";
import { getErrorMessage, VoidError } from "../../util/errors.ts";
import { buildBashCommandScript } from "../command-script.ts";
import {
  formatResourceLimitMessage,
  getMaxFileSizeKib,
  listWritableMountSources,
  measureDiskUsageBytes,
  resolveResourceLimits,
} from "../resource-limits.ts";
import { SANDBOX_UNUSABLE_RESULT, waitForCommandWithTimeout } from "../running-command.ts";
import { type ExecFunction, type ResourceLimits, type Sandbox, SIGKILL_EXIT_CODE } from "../sandbox.ts";
import {
  createDockerUnavailableError,
  getDockerClient,
  getDockerStatusCode,
  wasContainerStopRequested,
} from "./client.ts";
import {
  buildContainerOptions,
  type DockerSandboxSpec,
  getDockerVolumeName,
  ORPHANED_EXIT_CODE,
} from "./container-options.ts";
import { startContainerCommand } from "./exec.ts";

const MIN_DISK_CHECK_INTERVAL_MS = 2000;
const waitResponseSchema = z.object({ StatusCode: z.number() });

/** Creates and starts one container. Throws VoidError if it cannot be started. */
export async function openDockerSandbox(spec: DockerSandboxSpec): Promise<DockerSandbox> {
  let sandbox: DockerSandbox | undefined;
  try {
    const container = await (await getDockerClient()).createContainer(await buildContainerOptions(spec));
    sandbox = new DockerSandbox(spec, container);
    await sandbox.start();
    return sandbox;
  } catch (error) {
    await sandbox?.close();
    // An error response from the engine means that the image or the task's settings are invalid.
    const source = getDockerStatusCode(error) === undefined ? "sandbox" : "task";
    throw new VoidError(source, `${spec.image} did not start: ${getErrorMessage(error).trim()}`);
  }
}

export class DockerSandbox implements Sandbox {
  readonly spec: DockerSandboxSpec;
  readonly container: Container;
  readonly #limits: ResourceLimits;
  /** The container's standard input. The container exits when it closes. */
  #keepAliveStream: Duplex | undefined;
  /** Resolves when the container is removed, or with null if waiting for that fails. */
  #exitCode: Promise<number | null> = Promise.resolve(null);
  /** Resolves only when the engine confirms the removal. */
  readonly #confirmedRemoval = Promise.withResolvers<void>();
  #diskCheckTimer: NodeJS.Timeout | undefined;
  #isDiskFull = false;
  #wasStopRequested: Promise<boolean> | undefined;
  #closePromise: Promise<void> | undefined;

  constructor(spec: DockerSandboxSpec, container: Container) {
    this.spec = spec;
    this.container = container;
    this.#limits = resolveResourceLimits(spec);
  }

  async start(): Promise<void> {
    if (this.spec.overlayDir) await this.uploadDirectoryToContainer(this.spec.overlayDir);
    this.#keepAliveStream = (await this.container.attach({ hijack: true, stream: true, stdin: true })) as Duplex;
    this.#keepAliveStream.on("error", () => {}).resume();
    this.#exitCode = this.container
      .wait({ condition: "removed" })
      .then((response) => waitResponseSchema.parse(response).StatusCode)
      .catch(() => null);
    void this.#exitCode.then((exitCode) => exitCode !== null && this.#confirmedRemoval.resolve());
    await this.container.start();
    this.#scheduleDiskUsageCheck(MIN_DISK_CHECK_INTERVAL_MS);
  }

  exec: ExecFunction = (command, options) => this.createUserExec(this.spec.user)(command, options);

  /** Returns an `exec` that runs as `user`, or as the container's user if that is undefined. */
  createUserExec(user: string | undefined): ExecFunction {
    return async (commandText, options) => {
      options.signal.throwIfAborted();
      if (this.#isDiskFull) await this.#enforceDiskLimit();
      const script = buildBashCommandScript(commandText, this.spec.workdir, options, this.#isDiskFull);
      const request = { ...options, script, user, maxFileKib: getMaxFileSizeKib(this.#limits) };
      const command = await startContainerCommand(this.container, this.#confirmedRemoval.promise, request).catch(
        async (error) => {
          options.signal.throwIfAborted();
          if (!(await this.isContainerRunning())) return null;
          throw new VoidError("sandbox", `Docker did not start a command: ${getErrorMessage(error)}`);
        },
      );
      if (!command) return SANDBOX_UNUSABLE_RESULT;
      const result = await waitForCommandWithTimeout(command, options);
      if (result.exitCode < SANDBOX_UNUSABLE_RESULT.exitCode) return result;
      if (result.exitCode === SIGKILL_EXIT_CODE && this.#isDiskFull) {
        result.stderr += `Killed: ${formatResourceLimitMessage("disk", this.#limits.diskBytes)}\n`;
      }
      // This exit code may mean that the container was stopped from outside, in which case this throws.
      await this.isContainerRunning();
      return result;
    };
  }

  /** Returns false if a process inside stopped the container. Throws VoidError if anything else did. */
  async isContainerRunning(): Promise<boolean> {
    if (this.#closePromise) return false;
    try {
      if ((await this.container.inspect()).State.Running) return true;
    } catch (error) {
      if (getDockerStatusCode(error) !== 404) throw createDockerUnavailableError(error);
    }
    const exitCode = await this.#exitCode;
    if (exitCode !== null && exitCode !== SIGKILL_EXIT_CODE && exitCode !== ORPHANED_EXIT_CODE) return false;
    if (exitCode === SIGKILL_EXIT_CODE && this.spec.hasEntrypoint) {
      this.#wasStopRequested ??= wasContainerStopRequested(this.container.id);
      if (!(await this.#wasStopRequested)) return false;
    }
    throw new VoidError("sandbox", "the container was stopped from outside");
  }

  /** Whether anything runs other than the keep-alive loop of `buildContainerOptions`. */
  async hasBackgroundProcesses(): Promise<boolean> {
    const { Processes } = await this.container.top();
    return Processes.length !== 1 || !Processes[0].at(-1).includes("while read");
  }

  /**
   * Copies the contents of the host's `dir` over `target`, owned by root. Without `target` they are
   * copied to `/`, and made readable by every user regardless of the host's umask.
   */
  async uploadDirectoryToContainer(dir: string, target?: string): Promise<void> {
    const { pack } = await import("tar-fs");
    const options: PackOptions & { umask: number } = {
      entries: readdirSync(dir),
      umask: 0,
      readable: target === undefined,
      map: (header) => ({ ...header, uid: 0, gid: 0 }),
    };
    await this.container.putArchive(Readable.from(pack(dir, options)), { path: target ?? "/" });
  }

  close(): Promise<void> {
    clearTimeout(this.#diskCheckTimer);
    this.#closePromise ??= this.#removeContainer();
    return this.#closePromise;
  }

  async #removeContainer(): Promise<void> {
    const statusCode = await this.container.remove({ force: true, v: true }).then(() => null, getDockerStatusCode);
    this.#keepAliveStream?.destroy();
    // 409 means that the engine is already removing the container.
    if (statusCode === 409) await this.#exitCode;
    const docker = await getDockerClient();
    const volumes = this.spec.mounts.filter((mount) => mount.volume);
    // Removal fails for a volume that another container still uses.
    await Promise.allSettled(volumes.map((mount) => docker.getVolume(getDockerVolumeName(mount)).remove()));
  }

  /** Polls because most storage drivers have no quota. Measuring takes at most 5% of the time. */
  #scheduleDiskUsageCheck(delayMs: number): void {
    if (this.#closePromise) return;
    this.#diskCheckTimer = setTimeout(async () => {
      const startMs = performance.now();
      await this.#enforceDiskLimit();
      this.#scheduleDiskUsageCheck(Math.max(MIN_DISK_CHECK_INTERVAL_MS, 20 * (performance.now() - startMs)));
    }, delayMs).unref();
  }

  /** Measures disk usage, and kills every process when it first exceeds the limit. */
  async #enforceDiskLimit(): Promise<void> {
    try {
      const filters = { id: [this.container.id] };
      const [info] = await (await getDockerClient()).listContainers({ size: true, filters });
      const layerBytes = (info as { SizeRw?: number } | undefined)?.SizeRw ?? 0;
      const usedBytes = layerBytes + (await measureDiskUsageBytes(listWritableMountSources(this.spec)));
      const wasFull = this.#isDiskFull;
      this.#isDiskFull = usedBytes > this.#limits.diskBytes;
      if (!this.#isDiskFull || wasFull) return;
      // A container with mounts drops all capabilities, so root cannot signal another user's processes.
      const user = this.spec.mounts.length > 0 ? this.spec.user : "0";
      const request = { script: "kill -KILL -1", user, maxFileKib: 0 };
      await startContainerCommand(this.container, this.#confirmedRemoval.promise, request);
    } catch {
      // The next command detects a stopped container.
    }
  }
}
