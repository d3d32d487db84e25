import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { getErrorMessage, VoidError } from "../../util/errors.ts";

export interface GitOptions {
  /** Must not be a directory that an agent could write to, because Git obeys its configuration. */
  gitDir: string;
  env?: Record<string, string>;
}

const GIT_TIMEOUT_MS = 60_000;
/** The listing of a small configuration file can be gigabytes long. */
const MAX_OUTPUT_BYTES = 4 << 20;

/** Spawns the host's Git, isolated from the user's configuration and environment. */
export async function spawnIsolatedGit(
  args: readonly string[],
  { gitDir, env }: GitOptions,
): Promise<ChildProcessWithoutNullStreams> {
  const child = spawn("git", args, {
    timeout: GIT_TIMEOUT_MS,
    killSignal: "SIGKILL",
    // In its own process group, because a Git that Ctrl-C killed would be graded as a corrupt repository.
    detached: true,
    env: {
      PATH: process.env.PATH,
      LC_ALL: "C",
      GIT_DIR: gitDir,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_ALLOC_LIMIT: "64m",
      ...env,
    },
  });
  // Ignores EPIPE: if Git stops reading, its output and exit status report the failure.
  child.stdin.on("error", () => {});
  await once(child, "spawn").catch((error) => {
    throw new VoidError("task", `cannot start git, which must be on PATH: ${getErrorMessage(error)}`);
  });
  return child;
}

/** Git exited with an error. The message contains its standard error. */
export class GitError extends Error {}

export async function runGit(args: readonly string[], options: GitOptions & { stdin?: string }): Promise<string> {
  const child = await spawnIsolatedGit(args, options);
  child.stdin.end(options.stdin);
  let outputBytes = 0;
  child.stdout.on("data", (chunk: Buffer) => {
    outputBytes += chunk.length;
    if (outputBytes > MAX_OUTPUT_BYTES) child.kill("SIGKILL");
  });
  const [stdout, stderr, [status]] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (status !== 0) throw new GitError(`git ${args[0]}: ${stderr.trim() || "did not finish"}`);
  return stdout.toString();
}
