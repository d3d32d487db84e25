import { resolve } from "node:path";
import type { ContainerCreateOptions, MountSettings } from "dockerode";
import { computeHash } from "../../util/hash.ts";
import { resolveResourceLimits } from "../resource-limits.ts";
import type { SandboxMount, SandboxSpec } from "../sandbox.ts";
import { createDockerLabels, getDockerClient } from "./client.ts";

/** The exit code of a container whose driver has exited. */
export const ORPHANED_EXIT_CODE = 75;
/** As PID 1, this reaps orphans and cannot be killed from inside. Its input closes when the driver exits. */
const KEEP_ALIVE_SCRIPT = `trap : INT; while read -r; do :; done; exit ${ORPHANED_EXIT_CODE}`;

export interface DockerSandboxSpec extends SandboxSpec {
  image: string;
  /** The user that runs commands. Defaults to the image's. */
  user?: string;
  cpus?: number;
  /** An entrypoint may remain PID 1, in which case a command can kill the container. */
  hasEntrypoint?: boolean;
  /** A directory whose contents are copied over the container's root before it starts. */
  overlayDir?: string;
  /** Overrides the options that are derived from the other fields. */
  createOptions?: ContainerCreateOptions;
}

let engineCpuCount: number | undefined;

export async function buildContainerOptions(spec: DockerSandboxSpec): Promise<ContainerCreateOptions> {
  const { maxProcesses, memoryBytes } = resolveResourceLimits(spec);
  if (spec.cpus) engineCpuCount ??= (await (await getDockerClient()).info()).NCPU;
  const Labels = createDockerLabels(spec.scratchDir);
  return {
    Image: spec.image,
    Cmd: ["bash", "-c", KEEP_ALIVE_SCRIPT],
    Env: Object.entries(spec.env).map(([name, value]) => `${name}=${value}`),
    Labels,
    WorkingDir: spec.workdir,
    OpenStdin: true,
    StdinOnce: true,
    AttachStdin: true,
    ...spec.createOptions,
    HostConfig: {
      AutoRemove: true,
      Init: false,
      IpcMode: "shareable",
      LogConfig: { Type: "none", Config: {} },
      Mounts: spec.mounts.map((mount) => buildDockerMountSettings(mount, Labels)),
      NetworkMode: spec.network ? "bridge" : "none",
      // The engine rejects a request for more CPUs than it has.
      NanoCpus: Math.round(Math.min(spec.cpus ?? 0, engineCpuCount ?? 0) * 1e9),
      Memory: memoryBytes,
      // This limit counts threads too.
      PidsLimit: 4 * maxProcesses,
      // With host directories mounted, root must not be able to create devices or setuid programs in them.
      ...(spec.mounts.length > 0 && { CapDrop: ["ALL"], SecurityOpt: ["no-new-privileges"] }),
      ...spec.createOptions?.HostConfig,
    },
  };
}

function buildDockerMountSettings(mount: SandboxMount, Labels: Record<string, string>): MountSettings {
  const settings = { Target: mount.target, ReadOnly: !mount.writable };
  if (!mount.volume) return { ...settings, Type: "bind", Source: resolve(mount.source) };
  const DriverConfig = { Name: "local", Options: { type: "tmpfs", device: "tmpfs", o: "size=64m,mode=1777" } };
  const VolumeOptions = { NoCopy: true, Labels, DriverConfig };
  return { ...settings, Type: "volume", Source: getDockerVolumeName(mount), VolumeOptions };
}

export function getDockerVolumeName({ source }: SandboxMount): string {
  return `lorimer-${computeHash([source])}`;
}
