import { chmodSync } from "node:fs";
import { join } from "node:path";
import { copyDirectoryEntries } from "../sandbox/directory-contents.ts";
import type { ExecFunction, ResourceLimits, Sandbox } from "../sandbox/sandbox.ts";
import type { TaskPackage } from "./package.ts";

export const DEFAULT_WORKDIR = "/app";

/** The log directories that the verifier shares with the agent. */
export const SHARED_LOG_DIRS = ["/logs/agent", "/logs/artifacts"];

export interface VerifierSandbox extends Sandbox {
  /** The host directory that is the sandbox's `/`, if there is one. */
  hostRoot?: string;
}

/** A task package running in one kind of sandbox. */
export interface PackageEnvironment {
  readonly workdir: string;
  /** Returns an `exec` that runs as `user`, or as the environment's default user. */
  createUserExec(user?: string): ExecFunction;
  /** Copies the reference solution to /solution. */
  installReferenceSolution(): Promise<void>;
  /**
   * Opens a sandbox with the agent's files and services, plus /tests and an empty /logs/verifier that
   * those services cannot access. Returns a `problem` for a failure that the agent may have caused.
   */
  openVerifierSandbox(signal: AbortSignal): Promise<VerifierSandbox | { problem: string }>;
  close(): Promise<void>;
}

export function getTaskResourceLimits({ config }: TaskPackage): Partial<ResourceLimits> {
  const { memory_mb, storage_mb } = config.environment;
  return {
    ...(memory_mb && { memoryBytes: memory_mb * 1024 ** 2 }),
    ...(storage_mb && { diskBytes: storage_mb * 1024 ** 2 }),
  };
}

/** Copies tests/ or solution/ into `parent`, and makes its script executable. */
export async function copyTestsOrSolutionDirectory(
  taskPackage: TaskPackage,
  name: "tests" | "solution",
  parent: string,
): Promise<void> {
  await copyDirectoryEntries(taskPackage[name], join(parent, name));
  chmodSync(join(parent, name, name === "tests" ? "test.sh" : "solve.sh"), 0o755);
}
