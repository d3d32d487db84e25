import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { writeDirectoryFiles } from "../harness/directory.ts";
import { copyDirectoryEntries } from "../sandbox/directory-contents.ts";
import { getDockerClient } from "../sandbox/docker/client.ts";
import { buildDockerImage, ensureBaseDockerImage, pullDockerImage } from "../sandbox/docker/image.ts";
import { type DockerSandbox, openDockerSandbox } from "../sandbox/docker/sandbox.ts";
import { openDockerSidecar } from "../sandbox/docker/sidecar.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { EnvironmentOptions } from "../task/task.ts";
import { getErrorMessage } from "../util/errors.ts";
import { createScratchDirectory } from "../util/scratch-directory.ts";
import {
  copyTestsOrSolutionDirectory,
  DEFAULT_WORKDIR,
  getTaskResourceLimits,
  type PackageEnvironment,
  SHARED_LOG_DIRS,
} from "./environment.ts";
import { hasFileEntry, type TaskPackage } from "./package.ts";
import { allowsNetworkAccess, declaresDockerImage, resolveTaskEnvVariables } from "./requirements.ts";

/** Above the sandbox default, because tasks with an image install whole toolchains. */
const DEFAULT_DISK_BYTES = 10 * 1024 ** 3;

/** Runs a package in a container. Files are uploaded from `dir`, not mounted, so the engine may be remote. */
export async function openDockerEnvironment(
  taskPackage: TaskPackage,
  dir: string,
  options: EnvironmentOptions,
): Promise<PackageEnvironment> {
  const sandbox = await openAgentContainer(taskPackage, dir, options);
  const imageTestsArchive = await sandbox.container.getArchive({ path: "/tests" }).then(buffer, () => null);
  return {
    workdir: sandbox.spec.workdir,
    createUserExec: (user) => sandbox.createUserExec(user),
    async installReferenceSolution() {
      const overlayDir = createContainerOverlayDirectory(dir, []);
      await copyTestsOrSolutionDirectory(taskPackage, "solution", overlayDir);
      await sandbox.uploadDirectoryToContainer(overlayDir);
    },
    async openVerifierSandbox(signal) {
      const overlayDir = createContainerOverlayDirectory(dir, ["/logs/verifier"]);
      await copyTestsOrSolutionDirectory(taskPackage, "tests", overlayDir);
      const options = { user: taskPackage.config.verifier.user, overlayDir, signal };
      try {
        return (await sandbox.hasBackgroundProcesses())
          ? await openDockerSidecar(sandbox, {
              ...options,
              privateDirs: ["/tests", "/logs"],
              sharedSubdirs: SHARED_LOG_DIRS,
            })
          : await prepareVerifierInAgentContainer(sandbox, imageTestsArchive, options);
      } catch (error) {
        signal.throwIfAborted();
        // This throws for an engine failure. Otherwise the agent has made the container unusable.
        await sandbox.isContainerRunning();
        return { problem: getErrorMessage(error) };
      }
    },
    close: () => sandbox.close(),
  };
}

async function openAgentContainer(
  taskPackage: TaskPackage,
  dir: string,
  { guide, scratchDir, signal }: EnvironmentOptions,
): Promise<DockerSandbox> {
  const settings = taskPackage.config.environment;
  const image = await ensureTaskDockerImage(taskPackage, signal);
  const { Config } = await (await getDockerClient()).getImage(image).inspect();
  const workdir = settings.workdir ?? (declaresDockerImage(taskPackage) ? Config.WorkingDir || "/" : DEFAULT_WORKDIR);
  const overlayDir = createContainerOverlayDirectory(dir, [...SHARED_LOG_DIRS, "/logs/verifier"]);
  if (guide.size > 0) writeDirectoryFiles(join(overlayDir, "guide"), guide);
  const sandbox = await openDockerSandbox({
    image,
    overlayDir,
    mounts: [],
    workdir,
    env: resolveTaskEnvVariables(taskPackage, "environment"),
    network: allowsNetworkAccess(taskPackage),
    scratchDir,
    cpus: settings.cpus,
    hasEntrypoint: Boolean(Config.Entrypoint?.length),
    resources: { diskBytes: DEFAULT_DISK_BYTES, ...getTaskResourceLimits(taskPackage) },
  });
  try {
    if (!hasFileEntry(taskPackage.environment, "Dockerfile") && taskPackage.environment.length > 0) {
      await copyDirectoryEntries(taskPackage.environment, join(dir, "workdir"));
      await sandbox.uploadDirectoryToContainer(join(dir, "workdir"), workdir);
    }
    return sandbox;
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

/** `docker_image` takes precedence over the Dockerfile, as in Harbor. */
function ensureTaskDockerImage(taskPackage: TaskPackage, signal: AbortSignal): Promise<string> {
  const { docker_image, build_timeout_sec: timeoutSec } = taskPackage.config.environment;
  if (docker_image) return pullDockerImage(docker_image, { timeoutSec, signal });
  if (!declaresDockerImage(taskPackage)) return ensureBaseDockerImage({ signal });
  return buildDockerImage(join(taskPackage.dir, "environment"), { timeoutSec, signal });
}

/** Creates a directory in `parent` to copy over a container's root, with world-writable `subdirs`. */
function createContainerOverlayDirectory(parent: string, subdirs: string[]): string {
  const overlayDir = createScratchDirectory(parent, "overlay");
  for (const subdir of subdirs) {
    mkdirSync(join(overlayDir, subdir), { recursive: true });
    chmodSync(join(overlayDir, subdir), 0o777);
  }
  return overlayDir;
}

/**
 * Without background processes, the verifier can reuse the agent's container. `imageTestsArchive` is
 * /tests from before the agent started, or null if the image has no such directory.
 */
async function prepareVerifierInAgentContainer(
  sandbox: DockerSandbox,
  imageTestsArchive: Buffer | null,
  { user, overlayDir, signal }: { user: string | undefined; overlayDir: string; signal: AbortSignal },
): Promise<Sandbox> {
  const runAsRoot = (command: string) => sandbox.createUserExec("0")(command, { signal, timeoutSec: 60 });
  // A process that keeps forking and exiting can be missing from any one process listing.
  await runAsRoot("kill -KILL -1");
  const { exitCode } = await runAsRoot("rm -rf /tests /logs/verifier; [[ ! -e /tests && ! -e /logs/verifier ]]");
  if (exitCode !== 0) throw new Error("cannot remove /tests and /logs/verifier");
  if (imageTestsArchive) await sandbox.container.putArchive(imageTestsArchive, { path: "/" });
  await sandbox.uploadDirectoryToContainer(overlayDir);
  return { exec: sandbox.createUserExec(user), close: async () => {} };
}
