import { join } from "node:path";
import { readDirectoryFiles } from "../harness/directory.ts";
import { getDockerClient } from "../sandbox/docker/client.ts";
import { ensureBaseDockerImage } from "../sandbox/docker/image.ts";
import { openDockerSandbox } from "../sandbox/docker/sandbox.ts";
import { findSandboxProblems } from "../sandbox/preflight.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import { withTempDirectory } from "../sandbox/temp-directory.ts";
import { InputError, VoidError } from "../util/errors.ts";
import { quoteShellArgument } from "../util/shell.ts";
import { buildHomeEnv, writeHomeDirectory } from "./home-directory.ts";
import {
  type CommandResult,
  getFileFingerprint,
  parseToolVersion,
  resolveToolBinaries,
  resolveToolPath,
  type Toolchain,
  type ToolRequirements,
} from "./toolchain.ts";
import { SANDBOX_TOOLS_DIR, type VcsTool } from "./workspace.ts";

const PROBE_HOME_DIR = "/home/probe";
const HOST_BINARY_DIR = `${SANDBOX_TOOLS_DIR}/host`;
const signal = new AbortController().signal;

interface ContainerConfig {
  image: string;
  /** The image's id, because a tag can move, and the engine's kernel, which may not be the host's. */
  fingerprint: string;
  user: string;
  /** The host binaries to mount in HOST_BINARY_DIR. */
  hostPaths: Map<VcsTool, string>;
}

/** Uses the image's git, and mounts Linux builds of the other tools from the host. */
export async function createDockerToolchain(requirements: ToolRequirements): Promise<Toolchain> {
  if (requirements.binaryOverrides.git) {
    throw new InputError("--arm-binary: on Docker, git is the image's; set LORIMER_BASE_IMAGE");
  }
  const config = await resolveContainerConfig();
  let gitExecPath = "";
  const binaries = await resolveToolBinaries(requirements, async (tool) => {
    if (tool === "git") {
      const command = "git --exec-path; command -v git; git --version";
      const { output } = await withTempDirectory((dir) => runInTemporaryContainer(config, dir, command));
      const [execPath = "", path = ""] = output.split("\n");
      gitExecPath = execPath;
      return { path, version: parseToolVersion(tool, { source: `the git of ${config.image}`, output }, requirements) };
    }
    const hostPath = resolveToolPath(tool, requirements);
    const path = `${HOST_BINARY_DIR}/${tool}`;
    const probeConfig = { ...config, hostPaths: new Map([[tool, hostPath]]) };
    const { output } = await withTempDirectory((dir) => runInTemporaryContainer(probeConfig, dir, `${path} --version`));
    const version = parseToolVersion(tool, { source: `${hostPath}, run in ${config.image},`, output }, requirements);
    config.hostPaths.set(tool, hostPath);
    return { path, version };
  });
  return {
    kind: "docker",
    binaries,
    fingerprint: [config.fingerprint, ...config.hostPaths.values().map(getFileFingerprint)].join(),
    toSandboxPath: (path) => path,
    runToolGuideInstaller: (tool, args) =>
      withTempDirectory(async (dir) => {
        const argv = [`${HOST_BINARY_DIR}/${tool}`, ...args, `${PROBE_HOME_DIR}/guide`];
        const { ok, output } = await runInTemporaryContainer(config, dir, argv.map(quoteShellArgument).join(" "));
        if (!ok) throw new InputError(`${tool} could not install its guide: ${output}`);
        return readDirectoryFiles(join(dir, "home", "guide"));
      }),
    openSandbox: (spec) =>
      openToolchainContainer(config, { ...spec, env: { GIT_EXEC_PATH: gitExecPath, ...spec.env } }),
  };
}

async function resolveContainerConfig(): Promise<ContainerConfig> {
  const [problem] = await findSandboxProblems("docker");
  if (problem) throw new InputError(problem);
  const image = await ensureBaseDockerImage({ signal }).catch((error) => {
    throw error instanceof VoidError ? new InputError(error.message) : error;
  });
  const docker = await getDockerClient();
  const [{ SecurityOptions, KernelVersion }, { Id }] = await Promise.all([
    docker.info(),
    docker.getImage(image).inspect(),
  ]);
  // Mounted files must stay owned by this user, who is root inside a rootless engine's containers.
  const user = SecurityOptions?.includes("name=rootless") ? "0:0" : `${process.getuid?.()}:${process.getgid?.()}`;
  return { image, fingerprint: `${Id} ${KernelVersion}`, user, hostPaths: new Map() };
}

function openToolchainContainer({ image, user, hostPaths }: ContainerConfig, spec: SandboxSpec) {
  const mounts = [...hostPaths].map(([tool, source]) => ({
    source,
    target: `${HOST_BINARY_DIR}/${tool}`,
    writable: false,
  }));
  return openDockerSandbox({ ...spec, image, user, mounts: [...mounts, ...spec.mounts] });
}

/** Runs `command` in a new container, whose HOME is `scratchDir`/home on the host. */
async function runInTemporaryContainer(
  config: ContainerConfig,
  scratchDir: string,
  command: string,
): Promise<CommandResult> {
  const tools = [...config.hostPaths.keys()];
  const home = join(scratchDir, "home");
  writeHomeDirectory(home, tools);
  const container = await openToolchainContainer(config, {
    mounts: [{ source: home, target: PROBE_HOME_DIR, writable: true }],
    workdir: PROBE_HOME_DIR,
    env: buildHomeEnv(PROBE_HOME_DIR, tools),
    network: false,
    scratchDir,
  });
  const { stdout, stderr, exitCode } = await container
    .exec(command, { signal, timeoutSec: 120 })
    .finally(() => container.close());
  return { ok: exitCode === 0, output: (stdout + stderr).trim() };
}
