import { statfsSync } from "node:fs";
import { listProcessIds, readProcessStatus } from "../../util/procfs.ts";
import { computeSum } from "../../util/statistics.ts";
import {
  formatResourceLimitMessage,
  listWritableMountSources,
  measureDiskUsageBytes,
  resolveResourceLimits,
} from "../resource-limits.ts";
import type { ResourceLimits, SandboxSpec } from "../sandbox.ts";

const MIN_POLL_INTERVAL_MS = 100;
const MAX_POLL_INTERVAL_MS = 1000;
/** Growth in memory or disk usage above this resets the poll interval to its minimum. */
const SIGNIFICANT_GROWTH_BYTES = 16 * 1024 ** 2;

/** Kills process `pid`, or every process for -1, and reports `reason` to the agent. */
type KillProcess = (pid: number, reason: string) => void;

/**
 * Enforces a bubblewrap sandbox's resource limits by polling, because an unprivileged user has no
 * cgroups. Polling backs off while usage is stable, and stops while no process runs.
 */
export class ResourceWatchdog {
  /** While true, commands should be able to delete files but not to write any. */
  isDiskFull = false;
  readonly #limits: ResourceLimits;
  readonly #writableDirs: string[];
  readonly #procDir: string;
  readonly #killProcess: KillProcess;
  #timer: NodeJS.Timeout | undefined;
  #pollIntervalMs = MIN_POLL_INTERVAL_MS;
  #isStopped = false;
  #lastSample = { processCount: 0, memoryBytes: 0, freeBytes: 0 };
  /** An upper bound on disk usage: the last measurement plus every decrease in free space since. */
  #maxDiskUsageBytes = 0;
  #pendingDiskCheck: Promise<void> | null = null;

  constructor(spec: SandboxSpec, procDir: string, killProcess: KillProcess) {
    this.#limits = resolveResourceLimits(spec);
    this.#writableDirs = listWritableMountSources(spec);
    this.#procDir = procDir;
    this.#killProcess = killProcess;
    this.#lastSample.freeBytes = this.#readFreeDiskBytes();
  }

  /** Call before each command. */
  async resumeResourcePolling(): Promise<void> {
    if (this.#pollIntervalMs > MIN_POLL_INTERVAL_MS || !this.#timer) this.#scheduleResourcePoll(MIN_POLL_INTERVAL_MS);
    if (this.isDiskFull) await this.#enforceDiskLimit();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #scheduleResourcePoll(intervalMs: number): void {
    clearTimeout(this.#timer);
    this.#pollIntervalMs = intervalMs;
    if (!this.#isStopped) this.#timer = setTimeout(() => this.#pollAndEnforceResourceLimits(), intervalMs).unref();
  }

  #pollAndEnforceResourceLimits(): void {
    this.#timer = undefined;
    const { maxProcesses, diskBytes } = this.#limits;
    const pids = listProcessIds(this.#procDir).filter((pid) => pid !== 1);
    // RLIMIT_NPROC does not apply to root.
    const hasTooManyProcesses = pids.length > maxProcesses;
    if (hasTooManyProcesses) this.#killProcess(-1, `the sandbox had more than ${maxProcesses} processes`);
    const memoryBytes = hasTooManyProcesses ? 0 : this.#enforceMemoryLimit(pids);
    const freeBytes = this.#readFreeDiskBytes();
    const previous = this.#lastSample;
    this.#lastSample = { processCount: pids.length, memoryBytes, freeBytes };
    const writtenBytes = Math.max(0, previous.freeBytes - freeBytes);
    this.#maxDiskUsageBytes += writtenBytes;
    if (!this.isDiskFull && this.#maxDiskUsageBytes > diskBytes) void this.#enforceDiskLimit();
    if (pids.length === 0) return;
    const hasChanged =
      pids.length !== previous.processCount ||
      Math.max(writtenBytes, memoryBytes - previous.memoryBytes) > SIGNIFICANT_GROWTH_BYTES;
    this.#scheduleResourcePoll(
      hasChanged ? MIN_POLL_INTERVAL_MS : Math.min(2 * this.#pollIntervalMs, MAX_POLL_INTERVAL_MS),
    );
  }

  /** Kills the largest of `pids` until the rest fit the limit. Returns the usage before any kill. */
  #enforceMemoryLimit(pids: number[]): number {
    const limitBytes = this.#limits.memoryBytes;
    const processes = pids.flatMap((pid) => readProcessStatus(this.#procDir, pid) ?? []);
    const totalBytes = computeSum(processes.map(({ memoryBytes }) => memoryBytes));
    let remainingBytes = totalBytes;
    for (const { pid, memoryBytes } of processes.sort((a, b) => b.memoryBytes - a.memoryBytes)) {
      if (remainingBytes <= limitBytes) break;
      this.#killProcess(pid, formatResourceLimitMessage("memory", limitBytes));
      remainingBytes -= memoryBytes;
    }
    return totalBytes;
  }

  #readFreeDiskBytes(): number {
    try {
      const { bfree, bsize } = statfsSync(this.#writableDirs[0] ?? "");
      return bfree * bsize;
    } catch {
      return this.#lastSample.freeBytes;
    }
  }

  /** Measures disk usage, and kills every process when it first exceeds the limit. */
  #enforceDiskLimit(): Promise<void> {
    const { diskBytes } = this.#limits;
    this.#pendingDiskCheck ??= measureDiskUsageBytes(this.#writableDirs).then((usedBytes) => {
      const isFull = usedBytes > diskBytes;
      if (isFull && !this.isDiskFull) this.#killProcess(-1, formatResourceLimitMessage("disk", diskBytes));
      this.isDiskFull = isFull;
      this.#maxDiskUsageBytes = usedBytes;
      this.#pendingDiskCheck = null;
    });
    return this.#pendingDiskCheck;
  }
}
