import { VoidError } from "../../util/errors.ts";
import { computeHash } from "../../util/hash.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { runCommandInProcessGroup } from "../../util/process-tree.ts";
import { hashDirectoryEntries, listDirectoryEntries } from "../directory-contents.ts";
import { createDockerUnavailableError, getDockerClient, getDockerStatusCode } from "./client.ts";

const DEFAULT_TIMEOUT_SEC = 600;

interface ImageOptions {
  timeoutSec?: number;
  signal: AbortSignal;
}

const pendingJobs = new Map<string, { finished: Promise<void>; signal: AbortSignal }>();

/** Builds the Dockerfile in `dir`, unless the same contents were built before. Returns the tag. */
export function buildDockerImage(dir: string, options: ImageOptions): Promise<string> {
  const tag = `lorimer-task:${computeHash([hashDirectoryEntries(listDirectoryEntries(dir))])}`;
  return ensureDockerImage(tag, ["build", "--tag", tag, "--", dir], options);
}

/** Pulls image `name`, unless the engine has it. */
export function pullDockerImage(name: string, options: ImageOptions): Promise<string> {
  return ensureDockerImage(name, ["pull", "--quiet", "--", name], options);
}

/** Pulls or builds the image for tasks that specify none, and returns its name. */
export function ensureBaseDockerImage(options: ImageOptions): Promise<string> {
  const name = process.env.LORIMER_BASE_IMAGE;
  return name
    ? pullDockerImage(name, options)
    : buildDockerImage(resolvePackagePath("recipe/sandbox/docker/base-image"), options);
}

/** Concurrent callers share one job for each `name`. If its first caller aborts, another restarts it. */
async function ensureDockerImage(name: string, dockerArguments: string[], options: ImageOptions): Promise<string> {
  const job = pendingJobs.getOrInsertComputed(name, () => ({
    finished: buildOrPullImageIfMissing(name, dockerArguments, options).finally(() => pendingJobs.delete(name)),
    signal: options.signal,
  }));
  try {
    await job.finished;
    return name;
  } catch (error) {
    options.signal.throwIfAborted();
    if (job.signal.aborted) return ensureDockerImage(name, dockerArguments, options);
    throw error;
  }
}

/** Uses the `docker` CLI, which unlike the engine's API supports BuildKit, .dockerignore and registry logins. */
async function buildOrPullImageIfMissing(
  name: string,
  dockerArguments: string[],
  options: ImageOptions,
): Promise<void> {
  if (await hasLocalDockerImage(name)) return;
  const { timeoutSec = DEFAULT_TIMEOUT_SEC, signal } = options;
  const result = await runCommandInProcessGroup({ argv: ["docker", ...dockerArguments], timeoutSec, signal });
  if (await hasLocalDockerImage(name)) return;
  const cause = result.timedOut
    ? `timed out after ${timeoutSec} s (environment.build_timeout_sec)`
    : result.output.trimEnd().slice(-2000) || `exit code ${result.exitCode}`;
  throw new VoidError("task", `docker ${dockerArguments[0]} ${dockerArguments.at(-1)} failed: ${cause}`);
}

async function hasLocalDockerImage(name: string): Promise<boolean> {
  try {
    await (await getDockerClient()).getImage(name).inspect();
    return true;
  } catch (error) {
    if (getDockerStatusCode(error) !== undefined) return false;
    throw createDockerUnavailableError(error);
  }
}
