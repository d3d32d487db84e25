import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  type Stats,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { writeDirectoryFiles } from "../harness/directory.ts";
import { isBubblewrapProvidedPath, listSystemDirectories } from "../sandbox/bubblewrap/mounts.ts";
import { type BubblewrapSandbox, openBubblewrapSandbox } from "../sandbox/bubblewrap/sandbox.ts";
import { copyDirectoryEntries } from "../sandbox/directory-contents.ts";
import { resolveResourceLimits } from "../sandbox/resource-limits.ts";
import type { SandboxMount, SandboxSpec } from "../sandbox/sandbox.ts";
import type { EnvironmentOptions } from "../task/task.ts";
import { getErrorMessage } from "../util/errors.ts";
import { createScratchDirectory } from "../util/scratch-directory.ts";
import {
  copyTestsOrSolutionDirectory,
  DEFAULT_WORKDIR,
  getTaskResourceLimits,
  type PackageEnvironment,
  SHARED_LOG_DIRS,
  type VerifierSandbox,
} from "./environment.ts";
import type { TaskPackage } from "./package.ts";
import { allowsNetworkAccess, resolveTaskEnvVariables } from "./requirements.ts";

const MAX_SHARED_ENTRIES = 200;

/** Runs a package that has no image, using the host's programs. Its files are created in `dir`. */
export async function openBubblewrapEnvironment(
  taskPackage: TaskPackage,
  dir: string,
  { guide }: EnvironmentOptions,
): Promise<PackageEnvironment> {
  const { workdir = DEFAULT_WORKDIR } = taskPackage.config.environment;
  const agentRoot = join(realpathSync.native(dir), "root");
  for (const path of ["/tmp", "/root", "/logs/verifier", ...SHARED_LOG_DIRS]) {
    mkdirSync(agentRoot + path, { recursive: true });
  }
  const logDirStats = new Map(SHARED_LOG_DIRS.map((path) => [path, lstatSync(agentRoot + path)]));
  await copyDirectoryEntries(taskPackage.environment, agentRoot + workdir);
  const mounts: SandboxMount[] = [{ source: agentRoot, target: "/", writable: true }];
  if (guide.size > 0) {
    writeDirectoryFiles(join(dir, "guide"), guide);
    mounts.push({ source: join(dir, "guide"), target: "/guide", writable: false });
  }
  const spec: SandboxSpec = {
    mounts,
    workdir,
    env: resolveTaskEnvVariables(taskPackage, "environment"),
    network: allowsNetworkAccess(taskPackage),
    scratchDir: dir,
    resources: getTaskResourceLimits(taskPackage),
  };
  const sandbox = await openBubblewrapSandbox(spec);
  const { exec } = sandbox;
  return {
    workdir,
    createUserExec: () => exec,
    installReferenceSolution: () => copyTestsOrSolutionDirectory(taskPackage, "solution", agentRoot),
    async openVerifierSandbox() {
      const primary = (await sandbox.hasBackgroundProcesses()) ? sandbox : undefined;
      if (!primary && sandbox.isInitProcessProtected() && isSandboxRootLayoutIntact(agentRoot)) {
        await copyTestsOrSolutionDirectory(taskPackage, "tests", agentRoot);
        return { exec, hostRoot: agentRoot, close: async () => {} };
      }
      const verifierRoot = realpathSync.native(createScratchDirectory(dir, "verifier"));
      await copyTestsOrSolutionDirectory(taskPackage, "tests", verifierRoot);
      return openSeparateVerifierSandbox(spec, { agentRoot, verifierRoot, logDirStats, primary }).catch((error) => ({
        problem: getErrorMessage(error),
      }));
    },
    close: () => sandbox.close(),
  };
}

/** Whether the paths under `root` that determine what the verifier runs and where it writes are unmodified. */
function isSandboxRootLayoutIntact(root: string): boolean {
  const isAccessibleDirectory = (stat?: Stats) => stat?.isDirectory() && (stat.mode & 0o700) === 0o700;
  return (
    ["", "/logs", "/logs/verifier"].every((path) => isAccessibleDirectory(tryLstat(root + path))) &&
    readdirSync(`${root}/logs/verifier`).length === 0 &&
    !tryLstat(`${root}/tests`) &&
    // The root is writable, so the agent can replace a symlink such as /bin.
    listSystemDirectories().every(
      ({ path, target }) =>
        !target || (tryLstat(root + path)?.isSymbolicLink() && readlinkSync(root + path) === target),
    )
  );
}

interface SeparateVerifierOptions {
  agentRoot: string;
  verifierRoot: string;
  /** The stats of `SHARED_LOG_DIRS` when they were created. */
  logDirStats: Map<string, Stats>;
  /** The agent's sandbox, if services are running in it. */
  primary: BubblewrapSandbox | undefined;
}

/** Opens a second sandbox on `verifierRoot`, with the entries of `agentRoot` mounted into it. */
async function openSeparateVerifierSandbox(
  spec: SandboxSpec,
  { agentRoot, verifierRoot, logDirStats, primary }: SeparateVerifierOptions,
): Promise<VerifierSandbox> {
  mkdirSync(`${verifierRoot}/logs/verifier`, { recursive: true });
  chmodSync(agentRoot, 0o755);
  const topLevelPaths = readdirSync(agentRoot)
    .map((name) => `/${name}`)
    .filter((path) => !isBubblewrapProvidedPath(path) && !["/tests", "/logs"].includes(path));
  if (topLevelPaths.length > MAX_SHARED_ENTRIES) throw new Error(`there are over ${MAX_SHARED_ENTRIES} entries in /`);
  // A nested path could pass through a symlink, so a log directory is shared only if its inode is unchanged.
  const sharedStats = new Map([...logDirStats].filter(([path, { ino }]) => tryLstat(agentRoot + path)?.ino === ino));
  for (const path of topLevelPaths) {
    const stat = tryLstat(agentRoot + path);
    if (stat?.isSymbolicLink()) symlinkSync(readlinkSync(agentRoot + path), verifierRoot + path);
    else if (stat) sharedStats.set(path, stat);
  }
  const mounts = [
    { source: verifierRoot, target: "/", writable: true },
    ...sharedStats.keys().map((target) => ({ source: agentRoot + target, target, writable: true })),
  ];
  // Doubled, so that the verifier has free space even if the agent reached its limit.
  const resources = { ...spec.resources, diskBytes: 2 * resolveResourceLimits(spec).diskBytes };
  const sandbox = await openBubblewrapSandbox({ ...spec, mounts, resources }, primary);
  // Between the lstat and the mount, a service could have replaced a directory with a symlink to the host.
  for (const [path, { dev, ino }] of sharedStats) {
    const mountedStat = tryLstat(`/proc/${sandbox.pid}/root${path}`);
    if (mountedStat?.dev === dev && mountedStat.ino === ino) continue;
    await sandbox.close();
    throw new Error(`${path} was replaced while the verifier started`);
  }
  return { exec: sandbox.exec, hostRoot: verifierRoot, close: () => sandbox.close() };
}

/** Returns undefined on any error. */
function tryLstat(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
