export type SandboxKind = "bubblewrap" | "docker";

export interface SandboxExecOptions {
  signal: AbortSignal;
  /** On expiry the command's processes are killed and the result has `timedOut`. */
  timeoutSec?: number;
  /** Defaults to empty input. */
  stdin?: string;
  cwd?: string;
  env?: Record<string, string>;
  /** The limit for each stream. It is applied while reading, and keeps the head and the tail. */
  maxOutputBytes?: number;
}

/** Exit codes as a shell reports them. */
export const TIMEOUT_EXIT_CODE = 124;
export const SIGKILL_EXIT_CODE = 137;

export interface SandboxExecResult {
  stdout: string;
  stderr: string;
  exitCode: number;
  timedOut: boolean;
}

/**
 * Runs a bash command and resolves when it exits, even if a background child keeps its pipes open.
 * Nothing that the command does causes a rejection. An infrastructure failure throws VoidError, and
 * an abort kills the command and throws the signal's reason.
 */
export type ExecFunction = (command: string, options: SandboxExecOptions) => Promise<SandboxExecResult>;

export interface SandboxMount {
  source: string;
  target: string;
  writable: boolean;
  /**
   * Docker only. Makes `source` the name of a small tmpfs volume, which is shared by the containers
   * that mount it and removed when the last of them closes. Unix sockets work across it.
   */
  volume?: boolean;
}

/** Limits on the total usage of one sandbox. Exceeding one kills processes. */
export interface ResourceLimits {
  maxProcesses: number;
  memoryBytes: number;
  diskBytes: number;
}

export const DEFAULT_RESOURCE_LIMITS: ResourceLimits = {
  maxProcesses: 1024,
  memoryBytes: 4 * 1024 ** 3,
  diskBytes: 2 * 1024 ** 3,
};

export interface SandboxSpec {
  /**
   * Applied in order, so a later mount may be nested in an earlier one. Unless a mount's target is
   * `/`, bubblewrap's root is read-only, with /tmp and /root on tmpfs.
   */
  mounts: SandboxMount[];
  workdir: string;
  /** Added to a clean environment. Nothing is inherited from the driver. */
  env: Record<string, string>;
  network: boolean;
  /** The driver's scratch directory. Containers are labelled with it, for cleanup after a crash. */
  scratchDir: string;
  resources?: Partial<ResourceLimits>;
}

/** Runs commands in isolation. Files and background processes persist until `close`. */
export interface Sandbox {
  exec: ExecFunction;
  /** Kills every process and waits for them to exit. Idempotent; never throws. */
  close(): Promise<void>;
}
