import { readFile } from "node:fs/promises";
import type { ExecFunction } from "../sandbox/sandbox.ts";
import { VoidError } from "../util/errors.ts";
import { quoteShellArgument } from "../util/shell.ts";

/** The timeout of each command that sets up or cleans up an environment. */
export const SETUP_COMMAND_TIMEOUT_SEC = 600;

/** `hostPath` names a file on this machine, which an environment may transfer without loading it. */
type FileContent = string | Buffer | { hostPath: string };

/** Where an agent's commands run. Implemented on bubblewrap, Docker and Harbor. */
export interface TaskEnvironment {
  /** The directory in which commands start. */
  readonly workdir: string;
  /** Runs as the task's agent user. */
  exec: ExecFunction;
  /** For an agent's set-up; never exposed to a harness. Equal to `exec` in a sandbox that has one user. */
  execAsRoot: ExecFunction;
  /** Writes a world-readable file as root. The parent of `path` must exist. Throws VoidError on failure. */
  writeFile: (path: string, content: FileContent, signal: AbortSignal) => Promise<void>;
  /** Kills every process in the environment and releases its files. Never throws. */
  close(): Promise<void>;
}

/** Implements `execAsRoot` and `writeFile` for an environment that can only run commands. */
export function createRootExecAndWriteFile(
  execAsRoot: ExecFunction,
): Pick<TaskEnvironment, "execAsRoot" | "writeFile"> {
  return {
    execAsRoot,
    async writeFile(path, content, signal) {
      const bytes = typeof content === "object" && "hostPath" in content ? await readFile(content.hostPath) : content;
      const command = `umask 022; base64 -d >${quoteShellArgument(path)}`;
      const stdin = Buffer.from(bytes).toString("base64");
      await runSetupCommand(execAsRoot, command, { action: `write ${path}`, stdin, signal });
    },
  };
}

/** Returns the command's stdout. On a non-zero exit code, throws VoidError("task", "could not `action`: ..."). */
export async function runSetupCommand(
  exec: ExecFunction,
  command: string,
  { action, ...options }: { action: string; stdin?: string; signal: AbortSignal },
): Promise<string> {
  const { stdout, stderr, exitCode } = await exec(command, { ...options, timeoutSec: SETUP_COMMAND_TIMEOUT_SEC });
  if (exitCode === 0) return stdout;
  throw new VoidError("task", `could not ${action}: ${(stdout + stderr).trim().slice(-1000)}`);
}
